//! One call to a provider: what it is given, and what is left of it once its instance is gone.

mod audit;
mod rehearsal;
mod report;
mod sanitize;
mod secrets;
mod tap;

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bulkhead_model::{Diagnostic, Mismatch, Value, codes};
use bulkhead_provider::Call;
use bulkhead_provider::policy::{Grants, Intent, Limit};
use bulkhead_provider::sensitivity::Secrets;

pub(crate) use self::rehearsal::Rehearsal;
pub(crate) use self::report::Report;
pub(crate) use self::tap::HostFunction;
use crate::codec::Codec;
use crate::operation_kind::OperationKind;
use crate::scope::ConfigScope;

/// The description of one call to a provider.
pub(crate) struct Operation {
    scope: Arc<ConfigScope>,
    call: Call,
    kind: OperationKind,
    /// The timeout that the resource asks for. It can only shorten the policy's.
    resource_timeout: Option<Duration>,
    /// The values that the guest is given, whose sensitive parts must not be printed.
    inputs: Vec<Value>,
    /// The sensitive parts of the inputs, which are collected when something is first printed.
    input_secrets: OnceLock<Secrets>,
    /// The names of the policy's secret variables that are in the inputs, which are found when they are first needed.
    input_variables: OnceLock<BTreeSet<String>>,
    /// The codec for the objects in checkpoints. Exactly the operations that may write have one.
    write_codec: Option<Codec>,
    /// The rehearsal, if this is a write that runs only as far as its first change.
    rehearsal: Option<Arc<Rehearsal>>,
}

/// How long an operation may take.
pub(crate) struct TimeLimit {
    pub(crate) duration: Duration,
    /// The key under `limits` in the policy that sets the duration, or `None` if the resource has set a shorter
    /// timeout.
    pub(crate) policy_key: Option<&'static str>,
}

impl Operation {
    /// Describes an operation that may not write. `inputs` are the values whose sensitive parts must be redacted.
    pub(crate) fn new(scope: &Arc<ConfigScope>, call: &Call, kind: OperationKind, inputs: Vec<Value>) -> Self {
        Self {
            scope: scope.clone(),
            call: call.clone(),
            kind,
            resource_timeout: None,
            inputs,
            input_secrets: OnceLock::new(),
            input_variables: OnceLock::new(),
            write_codec: None,
            rehearsal: None,
        }
    }

    /// Sets the timeout that the resource asks for.
    pub(crate) fn with_resource_timeout(self, resource_timeout: Option<Duration>) -> Self {
        Self { resource_timeout, ..self }
    }

    /// Lets the operation write files and record checkpoints, whose objects `codec` decodes.
    pub(crate) fn into_write(self, codec: Codec) -> Self {
        Self { write_codec: Some(codec), ..self }
    }

    /// Turns a write into its `rehearsal`, if there is one.
    pub(crate) fn rehearsed_as(self, rehearsal: Option<Arc<Rehearsal>>) -> Self {
        if rehearsal.is_some() { Self { kind: OperationKind::Rehearse, rehearsal, ..self } } else { self }
    }

    /// Returns a copy for work that cannot borrow this operation. The copy has the same scope, call, kind and inputs,
    /// so it sanitizes text in the same way. A change that it would make ends the same rehearsal.
    /// It has no timeout and no codec.
    pub(crate) fn detached_copy(&self) -> Self {
        Self { rehearsal: self.rehearsal.clone(), ..Self::new(&self.scope, &self.call, self.kind, self.inputs.clone()) }
    }

    pub(crate) fn scope(&self) -> &Arc<ConfigScope> {
        &self.scope
    }

    pub(crate) fn grants(&self) -> &Grants {
        self.scope.grants()
    }

    pub(crate) fn call(&self) -> &Call {
        &self.call
    }

    pub(crate) fn kind(&self) -> OperationKind {
        self.kind
    }

    /// Returns whether this is a create, an update or a delete, or the rehearsal of one.
    pub(crate) fn is_write(&self) -> bool {
        self.write_codec.is_some()
    }

    /// Returns what the policy is to judge this operation's requests as. A rehearsal is judged as the write that it
    /// stands for, and ends before it would send a change.
    pub(crate) fn intent(&self) -> Intent {
        match self.kind {
            OperationKind::Create | OperationKind::Update | OperationKind::Delete | OperationKind::Rehearse => {
                Intent::Change
            }
            _ => Intent::Read,
        }
    }

    /// Returns whether this operation really makes changes, which no operation of a plan does.
    pub(crate) fn is_applying(&self) -> bool {
        self.intent() == Intent::Change && self.rehearsal.is_none()
    }

    /// Returns the rehearsal, if it is a dry run.
    pub(crate) fn dry_run(&self) -> Option<&Arc<Rehearsal>> {
        self.rehearsal.as_ref().filter(|rehearsal| rehearsal.is_dry_run())
    }

    /// If this is a dry run and `name` has a placeholder for an unknown value in it, ends the dry run and never
    /// returns.
    pub(crate) async fn end_dry_run_at_placeholder(&self, name: &str) {
        if let Some(dry_run) = self.dry_run()
            && crate::placeholder::is_in(name)
        {
            dry_run.finish().await
        }
    }

    /// Returns the codec for the objects in checkpoints, or `None` if this operation is not a write.
    pub(crate) fn write_codec(&self) -> Option<&Codec> {
        self.write_codec.as_ref()
    }

    pub(crate) fn rehearsal(&self) -> Option<&Arc<Rehearsal>> {
        self.rehearsal.as_ref()
    }

    /// Returns whether any part of this top-level `attribute` is sensitive in any of the inputs.
    pub(crate) fn is_input_sensitive(&self, attribute: &str) -> bool {
        self.inputs.iter().any(|input| input.is_sensitive() || input.field(attribute).has_sensitive())
    }

    /// Returns the caller's idempotency token, or else a random one that stays the same for this operation.
    pub(crate) fn idempotency_token(&mut self) -> &str {
        self.call.token.get_or_insert_with(|| uuid::Uuid::new_v4().to_string().into())
    }

    /// Returns the shorter of the policy's time limit and the resource's own.
    pub(crate) fn time_limit(&self) -> TimeLimit {
        let limits = &self.grants().limits;
        let from_policy = if self.is_write() && self.rehearsal.is_none() {
            TimeLimit { duration: limits.write_timeout, policy_key: Some("write_timeout") }
        } else {
            TimeLimit { duration: limits.read_timeout, policy_key: Some("read_timeout") }
        };
        match self.resource_timeout {
            Some(duration) if duration < from_policy.duration => TimeLimit { duration, policy_key: None },
            _ => from_policy,
        }
    }

    /// Returns the error for an answer that breaks the provider contract, or that is too large.
    pub(crate) fn invalid_answer(&self, mismatch: impl Into<Mismatch>) -> Diagnostic {
        let mismatch = mismatch.into();
        if mismatch.is_too_large() {
            return self.grants().limit_exceeded(Limit::Value, "the provider's answer, once decoded,");
        }
        let provider = &self.grants().name;
        let summary = format!("the provider {provider:?} gave an invalid answer to {}: {mismatch}", self.kind);
        let error =
            Diagnostic::error(self.sanitize(&summary)).hint("this is a bug in the provider").code(codes::CONTRACT);
        // The guest chooses the keys in the path, so the path is kept only if it is safe to print as it is.
        let path_text = mismatch.path.to_string();
        if self.sanitize(&path_text) == path_text { error.path(mismatch.path) } else { error }
    }
}
