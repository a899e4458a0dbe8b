//! What a create is given instead of a journal when it is only rehearsed, which is to run it as far as its first change.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::{Journal, Object, Stage};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Stands in for the journal of a create, and ends the create where it would change something.
pub(crate) struct Rehearsal {
    /// Whether requests are known to be reads, as they are until a type with `announces_create` announces one.
    pub(crate) is_only_looking: AtomicBool,
    pub(crate) finished: CancellationToken,
    pub(crate) warnings: Mutex<Diagnostics>,
}

impl Rehearsal {
    /// Ends the rehearsal. The guest never runs again.
    pub(crate) async fn finish<T>(&self) -> T {
        self.finished.cancel();
        std::future::pending().await
    }

    /// Notes something that the real create will do, and that the user should know.
    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().push(warning);
    }
}

impl Journal for Rehearsal {
    fn record<'a>(&'a self, stage: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        self.is_only_looking.store(false, Relaxed);
        Box::pin(async move { if stage == Stage::Intended { Ok(()) } else { self.finish().await } })
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { if self.is_only_looking.load(Relaxed) { Ok(()) } else { self.finish().await } })
    }
}
