//! The `lock` interface, by which the operations of one provider exclude each other.

use std::sync::Arc;

use bulkhead_model::codes;
use wasmtime::component::Resource;

use super::check_name_length;
use crate::bindings::lock as wit;
use crate::error::HostError;
use crate::locks::{LockGuard, LockRequest};
use crate::operation::HostFunction;
use crate::store::{HostCallResult, StoreData};

impl wit::Host for StoreData {
    async fn acquire(&mut self, name: String, mode: wit::Mode) -> HostCallResult<Resource<LockGuard>> {
        self.check_not_interrupted()?;
        check_name_length("a lock name", &name)?;
        let name: Arc<str> = name.into();
        let request = LockRequest {
            name: name.clone(),
            owner: self.activity.id(),
            is_exclusive: mode == wit::Mode::Exclusive,
            may_hold_others: !self.table.is_empty(),
        };
        let provider = self.scope().provider();
        let (guard, granted) = match provider.locks().request(request, provider.host().lock_gauge().increment()) {
            Ok(queued) => queued,
            Err(cycle) => {
                let message =
                    format!("waiting for the lock {name:?} would never end: the locks {cycle:?} form a cycle");
                return self.return_to_guest(Err(HostError::new(codes::DEADLOCK, message)));
            }
        };

        let description = self.operation.sanitize(&format!("the lock {name:?}"));
        let wait = async {
            let received = self.activity.wait(description, granted).await;
            received.map_err(|_| HostError::new(codes::IO, "the wait for the lock was cancelled"))
        };
        let function = HostFunction { name: "lock.acquire", is_change: false };
        match self.operation.with_tap(&self.activity, function, || name.to_string(), wait, |()| "held".into()).await {
            Ok(()) => Ok(Ok(self.table.push(guard)?)),
            Err(error) => self.return_to_guest(Err(error)),
        }
    }
}

impl wit::HostGuard for StoreData {
    fn release(&mut self, guard: Resource<LockGuard>) -> wasmtime::Result<()> {
        self.drop_resource(guard)
    }

    fn drop(&mut self, guard: Resource<LockGuard>) -> wasmtime::Result<()> {
        self.drop_resource(guard)
    }
}
