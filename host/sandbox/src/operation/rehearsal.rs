//! The stand-in for the journal during a *rehearsal*: a create that runs during a plan, as far as its first change.

use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::{Journal, Object, Stage};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A journal that ends a create at the point where it would change something.
pub(crate) struct Rehearsal {
    /// Whether requests are known to change nothing. For a resource type with `announces_create`, that is so until
    /// its first checkpoint.
    is_read_only: AtomicBool,
    finished: CancellationToken,
    warnings: Mutex<Diagnostics>,
}

impl Rehearsal {
    /// Starts a rehearsal. `announces_create` is the schema's promise that the create changes nothing before its
    /// first checkpoint.
    pub(crate) fn new(announces_create: bool) -> Self {
        Self {
            is_read_only: AtomicBool::new(announces_create),
            finished: CancellationToken::new(),
            warnings: Mutex::default(),
        }
    }

    /// Ends the rehearsal. The returned future never completes, so the guest never runs again.
    pub(crate) async fn finish<T>(&self) -> T {
        self.finished.cancel();
        std::future::pending().await
    }

    /// Waits until the create has reached its first change.
    pub(crate) async fn finished(&self) {
        self.finished.cancelled().await;
    }

    /// Records a warning about something that the real create will do.
    pub(crate) fn warn(&self, warning: Diagnostic) {
        self.warnings.lock().push(warning);
    }

    pub(crate) fn take_warnings(&self) -> Diagnostics {
        std::mem::take(&mut *self.warnings.lock())
    }
}

impl Journal for Rehearsal {
    fn record<'a>(&'a self, stage: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        self.is_read_only.store(false, Ordering::Relaxed);
        Box::pin(async move {
            match stage {
                Stage::Intended => Ok(()),
                Stage::Exists | Stage::Complete => self.finish().await,
            }
        })
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async {
            if self.is_read_only.load(Ordering::Relaxed) {
                return Ok(());
            }
            self.finish().await
        })
    }
}
