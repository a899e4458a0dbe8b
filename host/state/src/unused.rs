//! A placeholder backend for a project that is only being validated, whose backend settings may not be complete yet.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::Diagnostic;

use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{Backend, LockInfo};

struct UnusedStore;

impl Backend {
    /// Returns a backend on which every read and every lock fails.
    pub fn unused(project: &Path) -> Self {
        Self::new(Arc::new(UnusedStore), project)
    }
}

fn refuse<'a, T>() -> StoreFuture<'a, T> {
    Box::pin(async { Err(Diagnostic::error("the project was loaded without its backend").into()) })
}

impl Store for UnusedStore {
    fn location(&self) -> String {
        "no backend".into()
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        refuse()
    }

    fn try_lock<'a>(&'a self, _info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        refuse()
    }

    fn force_unlock<'a>(&'a self, _id: &'a str) -> StoreFuture<'a, ()> {
        refuse()
    }
}
