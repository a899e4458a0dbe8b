//! Rehearses a create: runs it during a plan as far as its first change, to learn whether it is bound to fail.
//!
//! A create checks that its name is free before it changes anything, and the host checks its grants. A
//! plan can have both answers for the price of a read, before an old object is deleted to make room.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Value, codes};
use bulkhead_provider::{Call, Object, PlannedWrite};

use super::Configured;
use crate::operation::Rehearsal;

impl Configured {
    /// Returns the errors that a create gives before it changes anything, and a warning if it would overwrite a file.
    ///
    /// Whatever is still unknown in `config` and `planned` is given to the provider as null.
    pub(super) async fn rehearse_create(
        &self,
        call: &Call,
        type_name: &str,
        config: &Value,
        planned: &Object,
    ) -> Diagnostics {
        // A Go provider promises nothing about its create, and has no agreed words for a name that is taken.
        if self.provider.schema.is_go_provider {
            return self.check_grants(call, type_name, PlannedWrite::Create { config, planned }).await;
        }
        let schema = self.provider.schema.resources.get(type_name);
        let rehearsal = Arc::new(Rehearsal::of_create(schema.is_some_and(|schema| schema.announces_create)));
        let call = call.clone().journal(rehearsal.clone());
        let config = config.unknown_as_null();
        let planned = Object::new(planned.value.unknown_as_null(), planned.private.clone());
        tokio::select! {
            biased;
            () = self.scope.host().interrupt().stopped() => call.with_subject(Diagnostic::interrupted()),
            written = self.create_or_rehearse(&call, type_name, &config, &planned, Some(rehearsal.clone())) => {
                written.diagnostics.into_iter().filter(predicts_failure).map(classify_taken_name).collect()
            }
            () = rehearsal.finished() => call.with_subject(rehearsal.take_warnings()),
        }
    }
}

/// Returns whether a diagnostic of a rehearsal is an error that the real create would give too.
///
/// A create that sends nothing runs to its end. Its answer then does not match the plan, in which nulls have replaced
/// the unknown values, so an error about the provider contract says nothing about the real create.
fn predicts_failure(diagnostic: &Diagnostic) -> bool {
    diagnostic.is_error() && diagnostic.code != Some(codes::CONTRACT)
}

/// Gives a code to an error that says that the new object's name is taken.
///
/// A provider cannot set a code itself, so the provider contract has it use these words instead.
fn classify_taken_name(error: Diagnostic) -> Diagnostic {
    if error.code != Some(codes::DENIED) && error.summary.contains("already exists") {
        error.code(codes::ALREADY_EXISTS)
    } else {
        error
    }
}
