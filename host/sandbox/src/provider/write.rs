//! Create, update and delete, and what is known of an object when one of them goes wrong.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, Value, check, codes, plan};
use bulkhead_provider::{Call, Object, Outcome, Stage, Written};

use super::Configured;
use crate::bindings::resources::{self, State};
use crate::codec::Codec;
use crate::operation::{Operation, Rehearsal, Report};

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Create,
    Update,
    Delete,
}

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
        let (mut operation, codec) =
            match self.prepare_write(call, "create", type_name, None, &[&planned.value, config]) {
                Ok(prepared) => prepared,
                Err(error) => return Written::new(Outcome::Gone, call.with_subject(error)),
            };
        if rehearsal.is_some() {
            operation.name = "rehearse";
            operation.rehearsal = rehearsal;
        }
        let (name, config, planned) = (codec.type_name(), codec.value(config), codec.object(planned));
        let ran = self.provider.code.run(operation, |guest, store| {
            Box::pin(async move { guest.call_create(store, &name, &config, &planned).await })
        });
        classify_write(Kind::Create, &codec, ran.await)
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
        let (operation, codec) =
            match self.prepare_write(call, "update", type_name, Some(prior), &[&planned.value, config, &prior.value]) {
                Ok(prepared) => prepared,
                Err(error) => return Written::new(Outcome::Unknown, call.with_subject(error)),
            };
        if !plan::needs_provider(&codec.schema().block, &prior.value, &planned.value) {
            return Written::new(Outcome::Complete(planned.clone()), Diagnostics::default());
        }
        let (name, config) = (codec.type_name(), codec.value(config));
        let (prior, planned) = (codec.object(prior), codec.object(planned));
        let ran = self.provider.code.run(operation, |guest, store| {
            Box::pin(async move { guest.call_update(store, &name, &config, &prior, &planned).await })
        });
        classify_write(Kind::Update, &codec, ran.await)
    }

    /// Deletes an object.
    pub async fn delete(&self, call: &Call, type_name: &str, prior: &Object) -> Written {
        let (operation, codec) = match self.prepare_write(call, "delete", type_name, Some(prior), &[&prior.value]) {
            Ok(prepared) => prepared,
            Err(error) => return Written::new(Outcome::Unknown, call.with_subject(error)),
        };
        let (name, prior) = (codec.type_name(), codec.object(prior));
        let ran = self
            .provider
            .code
            .run(operation, |guest, store| Box::pin(async move { guest.call_delete(store, &name, &prior).await }));
        classify_write(Kind::Delete, &codec, ran.await)
    }

    /// `inputs[0]` is the object that answers are compared with.
    fn prepare_write(
        &self,
        call: &Call,
        name: &'static str,
        type_name: &str,
        prior: Option<&Object>,
        inputs: &[&Value],
    ) -> Result<(Operation, Codec), Diagnostic> {
        let codec = self.codec(call, type_name, inputs[0], prior)?;
        let operation = self.prepare(call, name, &codec, inputs)?;
        Ok((Operation { write: Some(codec.clone()), ..operation }, codec))
    }
}

fn classify_write(
    kind: Kind,
    codec: &Codec,
    (answer, report): (Result<resources::Outcome, Diagnostic>, Report),
) -> Written {
    let (state, mut diagnostics) = match answer {
        Ok(outcome) => (outcome.state, report.diagnostics(outcome.diagnostics, codec.known())),
        Err(error) => (State::Unknown, error.into()),
    };
    let failed = diagnostics.has_errors();
    let outcome = match state {
        State::Gone if kind == Kind::Delete && !failed => Outcome::Gone,
        State::Present(object) if failed || kind == Kind::Delete => Outcome::Partial(codec.salvage(object)),
        State::Present(object) => {
            let kept = |object: Object| check::keeps_plan(&codec.mark(codec.known()), &object.value).map(|()| object);
            codec.finished(object.clone()).and_then(kept).map_or_else(
                |mismatch| {
                    diagnostics.push(report.violation(mismatch));
                    Outcome::Partial(codec.salvage(object))
                },
                Outcome::Complete,
            )
        }
        State::Gone | State::Unknown => {
            let is_unannounced = codec.schema().announces_create && report.checkpoint.is_none();
            last_known(kind, is_unannounced || (matches!(state, State::Gone) && failed), &report, &diagnostics)
        }
    };
    let succeeded = matches!((&outcome, kind), (Outcome::Complete(_), _) | (Outcome::Gone, Kind::Delete));
    if !succeeded && !diagnostics.has_errors() {
        diagnostics.push(report.violation("it neither succeeded nor gave an error"));
    }
    if kind == Kind::Create && outcome == Outcome::Unknown {
        let warning = Diagnostic::warning("the create failed after a request was sent, so the object may exist");
        diagnostics.push(warning.hint("look for it, and import or delete it if it does").code(codes::OUTCOME_UNKNOWN));
    }
    Written::new(outcome, report.conclude(diagnostics))
}

/// What the last checkpoint, and the host's own view of the traffic, say about a failed write.
fn last_known(kind: Kind, made_nothing: bool, report: &Report, diagnostics: &Diagnostics) -> Outcome {
    // None of these says anything about the object, only about the wait for it to settle.
    let ends_a_wait = |error: &Diagnostic| {
        error.is_interrupt()
            || matches!(
                error.code,
                Some(codes::JOURNAL | codes::DEADLINE | codes::TIMEOUT | codes::CONNECT | codes::IO)
            )
    };
    let was_only_waiting = diagnostics.iter().any(ends_a_wait);
    match report.checkpoint.clone() {
        Some((Stage::Complete, object)) if was_only_waiting && kind != Kind::Delete => Outcome::Complete(object),
        Some((Stage::Exists | Stage::Complete, object)) => Outcome::Partial(object),
        _ if kind != Kind::Create => Outcome::Unknown,
        _ if made_nothing || !report.has_written => Outcome::Gone,
        Some((Stage::Intended, object)) => Outcome::Intended(object),
        None => Outcome::Unknown,
    }
}
