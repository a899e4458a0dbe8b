//! What `plan -lock=false` has in place of the lock: a view of the state through which nothing can be written.

use bulkhead_model::Diagnostic;
use bytes::Bytes;

use crate::StateError;
use crate::store::{HeldLock, StoreContents, StoreFuture};

pub(crate) struct NoLock;

fn refusal() -> StateError {
    Diagnostic::error("nothing can be changed without the state lock").into()
}

fn refuse<'a, T>() -> StoreFuture<'a, T> {
    Box::pin(async { Err(refusal()) })
}

impl HeldLock for NoLock {
    fn check(&self) -> Result<(), StateError> {
        Err(refusal())
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        refuse()
    }

    fn write(&self, _state: Bytes) -> StoreFuture<'_, ()> {
        refuse()
    }

    fn append_to_journal(&self, _line: Bytes) -> StoreFuture<'_, ()> {
        refuse()
    }

    fn trim_journal(&self, _line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        refuse()
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}
