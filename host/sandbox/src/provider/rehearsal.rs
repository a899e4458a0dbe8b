//! Runs a create as far as its first change, to learn whether it is bound to fail.
//!
//! A create checks that its name is free before it changes anything, and the host checks its grants. A
//! plan can have both answers for the price of a read, before an old object is deleted to make room.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_provider::{Call, Journal, Object, Stage};
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Configured;

/// Stands in for the journal of a create, and ends the create where it would change something.
pub(crate) struct Rehearsal {
    /// Whether requests are known to be reads, as they are until a type with `announces_create` announces one.
    is_only_looking: AtomicBool,
    finished: CancellationToken,
    warnings: Mutex<Diagnostics>,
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

impl Configured {
    /// The errors that a create gives before it changes anything, and a warning if it would overwrite a file.
    ///
    /// Whatever is still unknown in `config` and `planned` is given to the provider as null.
    pub(super) async fn rehearse_create(
        &self,
        call: &Call,
        type_name: &str,
        config: &Value,
        planned: &Object,
    ) -> Diagnostics {
        let announces = self.provider.schema.resources.get(type_name).is_some_and(|schema| schema.announces_create);
        let rehearsal = Arc::new(Rehearsal {
            is_only_looking: AtomicBool::new(announces),
            finished: CancellationToken::new(),
            warnings: Mutex::default(),
        });
        let call = call.clone().journal(rehearsal.clone());
        let config = config.unknown_as_null();
        let planned = Object::new(planned.value.unknown_as_null(), planned.private.clone());
        tokio::select! {
            biased;
            () = self.scope.plugin.host.interrupt.stopped() => call.with_subject(Diagnostic::interrupted()),
            written = self.create_or_rehearse(&call, type_name, &config, &planned, Some(rehearsal.clone())) => {
                // A create that sends nothing runs to its end, and its answer does not fit the nulls.
                let is_failure = |it: &Diagnostic| it.is_error() && it.code != Some("contract");
                written.diagnostics.into_iter().filter(is_failure).collect()
            }
            () = rehearsal.finished.cancelled() => call.with_subject(std::mem::take(&mut *rehearsal.warnings.lock())),
        }
    }
}
