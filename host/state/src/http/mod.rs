//! The `http` backend: a state at a URL, with a lock that the server keeps until it is told to end it.
//!
//! The protocol has no place for a journal, so every change is a write of the whole state.

mod claim;
mod held;
mod locking;
mod server;
mod settings;

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bytes::Bytes;

use self::held::HttpLock;
use self::locking::LockRoutes;
use self::server::{Route, Server};
pub(crate) use self::settings::schema;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{BackendSetup, LockInfo, StateError};

pub(crate) fn open(setup: &BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic> {
    Ok(Arc::new(settings::build_store(setup)?))
}

#[derive(Clone)]
struct HttpStore {
    server: Arc<Server>,
    /// The route by which the state is written. The state is read from the same URL.
    update_route: Route,
    /// The routes of the lock, or `None` if there is no `lock_address`.
    lock_routes: Option<LockRoutes>,
}

impl HttpStore {
    /// Returns the stored state's text, which is empty if there is no state.
    async fn get_state(&self) -> Result<Bytes, StateError> {
        self.server.get_state(&self.update_route.url).await
    }
}

impl Store for HttpStore {
    fn location(&self) -> String {
        self.server.location.clone()
    }

    fn has_journal(&self) -> bool {
        false
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let state = self.get_state().await?;
            Ok(StoreContents { state: state.into(), ..StoreContents::default() })
        })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        Box::pin(async move {
            let lock: Box<dyn HeldLock> = Box::new(HttpLock::acquire(self, info).await?);
            Ok(lock)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let Some(lock_routes) = &self.lock_routes else {
                let cause = "it has no `lock_address`".into();
                return Err(StateError::ForceUnlockFailed { location: self.location(), cause });
            };
            lock_routes.force_unlock(&self.server, id).await
        })
    }

    fn withdraw_lock_request<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, ()> {
        Box::pin(async move {
            let Some(lock_routes) = &self.lock_routes else { return Ok(()) };
            lock_routes.release_if_held(&self.server, info).await
        })
    }
}
