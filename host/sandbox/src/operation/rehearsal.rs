//! The stand-in for the journal during a *rehearsal*: a write that runs during a plan, as far as its first change.
//!
//! A *dry run* is a rehearsal that only checks the write's grants. It sends no request unless that is known to be
//! harmless.

use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::{Journal, Object, Stage};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// A journal that ends a write at the point where it would change something.
pub(crate) struct Rehearsal {
    /// Whether requests are known to change nothing. For a resource type with `announces_create`, that is so until
    /// its first checkpoint.
    is_read_only: AtomicBool,
    has_reached_file: AtomicBool,
    purpose: Purpose,
    finished: CancellationToken,
    warnings: Mutex<Diagnostics>,
}

/// What a rehearsal is meant to find out.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// Whether a create is bound to fail.
    PredictFailure,
    /// Whether the policy grants a create.
    CheckCreate,
    /// Whether the policy grants an update or a delete.
    CheckChange,
}

impl Rehearsal {
    /// Starts the rehearsal of a create. `announces_create` is the schema's promise that the create changes nothing
    /// before its first checkpoint.
    pub(crate) fn of_create(announces_create: bool) -> Self {
        Self::new(Purpose::PredictFailure, announces_create)
    }

    /// Starts a dry run.
    pub(crate) fn dry_run(is_create: bool) -> Self {
        Self::new(if is_create { Purpose::CheckCreate } else { Purpose::CheckChange }, false)
    }

    fn new(purpose: Purpose, is_read_only: bool) -> Self {
        Self {
            is_read_only: AtomicBool::new(is_read_only),
            has_reached_file: AtomicBool::new(false),
            purpose,
            finished: CancellationToken::new(),
            warnings: Mutex::default(),
        }
    }

    pub(crate) fn is_dry_run(&self) -> bool {
        self.purpose != Purpose::PredictFailure
    }

    /// Returns whether the write is a create, whose object does not exist yet.
    pub(crate) fn is_of_create(&self) -> bool {
        self.purpose != Purpose::CheckChange
    }

    /// Notes that the write has asked to change a file.
    pub(crate) fn note_file_change(&self) {
        self.has_reached_file.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_reached_file(&self) -> bool {
        self.has_reached_file.load(Ordering::Relaxed)
    }

    /// Ends the rehearsal. The returned future never completes, so the guest never runs again.
    pub(crate) async fn finish<T>(&self) -> T {
        self.finished.cancel();
        std::future::pending().await
    }

    /// Waits until the write has reached its first change.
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
