//! The `lock` interface, by which the operations of one provider exclude each other.

use std::sync::Arc;

use bulkhead_model::codes;
use wasmtime::component::Resource;

use super::short;
use crate::bindings::{lock as wit, types};
use crate::error::HostError;
use crate::locks::{Claim, LockRequest};
use crate::store::StoreData;

impl wit::Host for StoreData {
    async fn acquire(
        &mut self,
        name: String,
        mode: wit::Mode,
    ) -> wasmtime::Result<Result<Resource<Claim>, types::Error>> {
        self.may_start()?;
        let name: Arc<str> = short("a lock name", name)?.into();
        let (plugin, owner) = (self.scope().plugin.clone(), self.activity.id);
        let is_exclusive = mode == wit::Mode::Exclusive;
        let request = LockRequest { name: name.clone(), owner, is_exclusive, may_hold_others: !self.table.is_empty() };
        let (claim, granted) = match plugin.locks.claim(request, plugin.host.locks.count()) {
            Ok(claimed) => claimed,
            Err(names) => {
                let message =
                    format!("waiting for the lock {name:?} would never end: the locks {names:?} form a cycle");
                return self.answer(Err(HostError::new(codes::DEADLOCK, message)));
            }
        };
        let what = self.operation.clean(&format!("the lock {name:?}"));
        let gone = |_| HostError::new(codes::IO, "the wait for the lock was given up");
        let wait = async { self.activity.wait(what, granted).await.map_err(gone) };
        let (target, gist) = (|| name.to_string(), |(): &()| "held".into());
        match self.operation.tapped(&self.activity, ("lock.acquire", false), target, wait, gist).await {
            Ok(()) => Ok(Ok(self.table.push(claim)?)),
            Err(error) => self.answer(Err(error)),
        }
    }
}

impl wit::HostGuard for StoreData {
    fn release(&mut self, guard: Resource<Claim>) -> wasmtime::Result<()> {
        self.discard(guard)
    }

    fn drop(&mut self, this: Resource<Claim>) -> wasmtime::Result<()> {
        self.discard(this)
    }
}
