//! Runs a create as far as its first change, to learn whether it is bound to fail.
//!
//! A create checks that its name is free before it changes anything, and the host checks its grants. A
//! plan can have both answers for the price of a read, before an old object is deleted to make room.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use bulkhead_model::{Diagnostic, Diagnostics, Value, codes};
use bulkhead_provider::{Call, Object};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::Configured;
use crate::operation::Rehearsal;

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
                let is_failure = |it: &Diagnostic| it.is_error() && it.code != Some(codes::CONTRACT);
                written.diagnostics.into_iter().filter(is_failure).map(classify_taken_name).collect()
            }
            () = rehearsal.finished.cancelled() => call.with_subject(std::mem::take(&mut *rehearsal.warnings.lock())),
        }
    }
}

/// Gives a code to an error that says that the new object's name is taken.
///
/// A provider cannot set a code itself, so the provider contract has it use these words instead.
fn classify_taken_name(error: Diagnostic) -> Diagnostic {
    if error.code.is_none() && error.summary.contains("already exists") {
        error.code(codes::ALREADY_EXISTS)
    } else {
        error
    }
}
