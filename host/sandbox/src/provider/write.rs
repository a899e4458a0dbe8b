//! Create, update and delete, and what is known of an object when one of them goes wrong.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Mismatch, Value, check, codes, plan};
use bulkhead_provider::{Call, Object, Outcome, Stage, Written};

use super::{Configured, Guest};
use crate::bindings::resources::{self, State};
use crate::bindings::types;
use crate::codec::Codec;
use crate::go::Change;
use crate::operation::{Operation, Rehearsal, Report};
use crate::operation_kind::OperationKind;

impl Configured {
    /// Creates the object that was `planned` from `config`.
    pub async fn create(&self, call: &Call, type_name: &str, config: &Value, planned: &Object) -> Written {
        self.create_or_rehearse(call, type_name, config, planned, None).await
    }

    /// Runs a create, which ends before its first change if it is a `rehearsal`.
    pub(super) async fn create_or_rehearse(
        &self,
        call: &Call,
        type_name: &str,
        config: &Value,
        planned: &Object,
        rehearsal: Option<Arc<Rehearsal>>,
    ) -> Written {
        let inputs = [&planned.value, config];
        let (operation, codec) = match self.prepare_write(call, OperationKind::Create, type_name, None, &inputs) {
            Ok(prepared) => prepared,
            Err(error) => return Written::new(Outcome::Gone, call.with_subject(error)),
        };

        let operation = operation.rehearsed_as(rehearsal);
        let (result, report) = match &self.guest {
            Guest::Go(workers) => {
                Box::pin(workers.apply(operation, &codec, Change { config, prior: &Value::NULL, new: planned })).await
            }
            Guest::Wit(compiled) => {
                let type_name = type_name.to_owned();
                let wire_config = codec.encode_value(config);
                let wire_planned = codec.encode_object(planned);
                let run = compiled.run(operation, |guest, store| {
                    Box::pin(async move { guest.call_create(store, &type_name, &wire_config, &wire_planned).await })
                });
                run.await
            }
        };
        classify_write(OperationKind::Create, &codec, result, &report)
    }

    /// Changes `prior` in place, to the object that was `planned` from `config`.
    pub async fn update(
        &self,
        call: &Call,
        type_name: &str,
        config: &Value,
        prior: &Object,
        planned: &Object,
    ) -> Written {
        self.update_or_rehearse(call, type_name, config, prior, planned, None).await
    }

    /// Runs an update, which ends before its first change if it is a `rehearsal`.
    pub(super) async fn update_or_rehearse(
        &self,
        call: &Call,
        type_name: &str,
        config: &Value,
        prior: &Object,
        planned: &Object,
        rehearsal: Option<Arc<Rehearsal>>,
    ) -> Written {
        let inputs = [&planned.value, config, &prior.value];
        let (operation, codec) = match self.prepare_write(call, OperationKind::Update, type_name, Some(prior), &inputs)
        {
            Ok(prepared) => prepared,
            Err(error) => return Written::new(Outcome::Unknown, call.with_subject(error)),
        };
        if !plan::needs_provider(&codec.schema().block, &prior.value, &planned.value) {
            return Written::new(Outcome::Complete(planned.clone()), Diagnostics::default());
        }
        let operation = operation.rehearsed_as(rehearsal);
        let (result, report) = match &self.guest {
            Guest::Go(workers) => {
                Box::pin(workers.apply(operation, &codec, Change { config, prior: &prior.value, new: planned })).await
            }
            Guest::Wit(compiled) => {
                let type_name = type_name.to_owned();
                let wire_config = codec.encode_value(config);
                let wire_prior = codec.encode_object(prior);
                let wire_planned = codec.encode_object(planned);
                let run = compiled.run(operation, |guest, store| {
                    Box::pin(async move {
                        guest.call_update(store, &type_name, &wire_config, &wire_prior, &wire_planned).await
                    })
                });
                run.await
            }
        };
        classify_write(OperationKind::Update, &codec, result, &report)
    }

    /// Deletes an object.
    pub async fn delete(&self, call: &Call, type_name: &str, prior: &Object) -> Written {
        self.delete_or_rehearse(call, type_name, prior, None).await
    }

    /// Runs a delete, which ends before its first change if it is a `rehearsal`.
    pub(super) async fn delete_or_rehearse(
        &self,
        call: &Call,
        type_name: &str,
        prior: &Object,
        rehearsal: Option<Arc<Rehearsal>>,
    ) -> Written {
        let inputs = [&prior.value];
        let (operation, codec) = match self.prepare_write(call, OperationKind::Delete, type_name, Some(prior), &inputs)
        {
            Ok(prepared) => prepared,
            Err(error) => return Written::new(Outcome::Unknown, call.with_subject(error)),
        };
        let operation = operation.rehearsed_as(rehearsal);
        let (result, report) = match &self.guest {
            Guest::Go(workers) => {
                // The plan may have come from a caller that does not check deletes, and the provider may refuse one.
                let (private, diagnostics) = Box::pin(self.plan_delete_in_go(workers, call, type_name, prior)).await;
                if diagnostics.has_errors() {
                    return Written::new(Outcome::Unknown, diagnostics);
                }
                let nothing = Object::new(Value::NULL, private);
                let change = Change { config: &Value::NULL, prior: &prior.value, new: &nothing };
                Box::pin(workers.apply(operation, &codec, change)).await
            }
            Guest::Wit(compiled) => {
                let type_name = type_name.to_owned();
                let wire_prior = codec.encode_object(prior);
                let run = compiled.run(operation, |guest, store| {
                    Box::pin(async move { guest.call_delete(store, &type_name, &wire_prior).await })
                });
                run.await
            }
        };
        classify_write(OperationKind::Delete, &codec, result, &report)
    }

    /// Prepares a create, update or delete. The first of the `inputs` is the object that answers are compared with.
    fn prepare_write(
        &self,
        call: &Call,
        kind: OperationKind,
        type_name: &str,
        prior: Option<&Object>,
        inputs: &[&Value],
    ) -> Result<(Operation, Codec), Diagnostic> {
        let codec = self.managed_codec(call, type_name, inputs[0], prior)?;
        let operation = self.prepare_operation(call, kind, &codec, inputs)?;
        Ok((operation.into_write(codec.clone()), codec))
    }
}

/// Decides what is known of the object after a write, whose `kind` is create, update or delete.
fn classify_write(
    kind: OperationKind,
    codec: &Codec,
    result: Result<resources::Outcome, Diagnostic>,
    report: &Report,
) -> Written {
    let (state, mut diagnostics) = match result {
        Ok(outcome) => (outcome.state, report.convert_diagnostics(outcome.diagnostics, codec.baseline())),
        Err(error) => (State::Unknown, error.into()),
    };
    // A Go provider that was told to stop reports only that its context was cancelled.
    if let Some(reason) = &report.stop_reason
        && diagnostics.has_errors()
    {
        diagnostics = reason.clone().into();
    }
    let is_delete = kind == OperationKind::Delete;
    let has_failed = diagnostics.has_errors();
    let outcome = match state {
        State::Gone if is_delete && !has_failed => Outcome::Gone,
        State::Present(object) if has_failed || is_delete => Outcome::Partial(codec.decode_lossy(object)),
        State::Present(object) => match decode_as_planned(codec, object.clone(), report) {
            Ok(complete) => Outcome::Complete(complete),
            Err(mismatch) => {
                diagnostics.push(report.invalid_answer(mismatch));
                Outcome::Partial(codec.decode_lossy(object))
            }
        },
        State::Gone | State::Unknown => {
            // A type with `announces_create` promises to change nothing before its first checkpoint.
            let never_announced = codec.schema().announces_create && report.last_checkpoint.is_none();
            let reported_gone = matches!(state, State::Gone) && has_failed;
            outcome_from_checkpoint(kind, never_announced || reported_gone, report, &diagnostics)
        }
    };

    let has_succeeded = match outcome {
        Outcome::Complete(_) => true,
        Outcome::Gone => is_delete,
        Outcome::Partial(_) | Outcome::Intended(_) | Outcome::Unknown => false,
    };
    if !has_succeeded && !diagnostics.has_errors() {
        diagnostics.push(report.invalid_answer("it neither succeeded nor gave an error"));
    }
    if kind == OperationKind::Create && outcome == Outcome::Unknown {
        let warning = Diagnostic::warning("the create failed after a request was sent, so the object may exist")
            .hint("check whether the object exists, and if it does, import it or delete it")
            .code(codes::OUTCOME_UNKNOWN);
        diagnostics.push(warning);
    }
    Written::new(outcome, report.finish_diagnostics(diagnostics))
}

/// Decodes the object that a create or an update returned, and checks that it matches the plan.
fn decode_as_planned(codec: &Codec, object: types::Object, report: &Report) -> Result<Object, Mismatch> {
    let object = codec.decode_complete(object)?;
    if !report.may_differ_from_plan {
        check::result_matches_plan(&codec.mark_sensitive(codec.baseline()), &object.value)?;
    }
    Ok(object)
}

/// Infers the outcome of a write that returned no object, from its last checkpoint and from what the host has sent.
///
/// `created_nothing` says whether the provider's schema or its answer rules out that a create made an object.
fn outcome_from_checkpoint(
    kind: OperationKind,
    created_nothing: bool,
    report: &Report,
    diagnostics: &Diagnostics,
) -> Outcome {
    let was_only_waiting = diagnostics.iter().any(only_ends_a_wait);
    match report.last_checkpoint.clone() {
        Some((Stage::Complete, object)) if was_only_waiting && kind != OperationKind::Delete => {
            Outcome::Complete(object)
        }
        Some((Stage::Exists | Stage::Complete, object)) => Outcome::Partial(object),
        _ if kind != OperationKind::Create => Outcome::Unknown,
        _ if created_nothing || !report.has_written => Outcome::Gone,
        Some((Stage::Intended, object)) => Outcome::Intended(object),
        None => Outcome::Unknown,
    }
}

/// Returns whether `error` says nothing about the object itself, and only cut short the wait for it to become ready.
fn only_ends_a_wait(error: &Diagnostic) -> bool {
    error.is_interrupt()
        || matches!(error.code, Some(codes::JOURNAL | codes::DEADLINE | codes::TIMEOUT | codes::CONNECT | codes::IO))
}
