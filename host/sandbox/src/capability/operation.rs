//! The `operation` interface: the provider's configuration, checkpoints, and messages for the user.

use bulkhead_model::{Diagnostic, Step, codes};
use bulkhead_provider::audit::{Access, Outcome};
use bulkhead_provider::{Journal, Object, Stage};
use tokio::time::Instant;

use super::check_name_length;
use crate::activity::Activity;
use crate::bindings::{operation as wit, types};
use crate::codec::to_wire;
use crate::error::{Fault, HostError};
use crate::operation::{HostFunction, Operation};
use crate::store::{HostCallResult, StoreData};

/// The number of characters that are shown of a progress line.
const MAX_PROGRESS_CHARS: usize = 120;

impl wit::Host for StoreData {
    fn provider_config(&mut self) -> wasmtime::Result<types::Value> {
        Ok(to_wire(self.scope().sealed_config()))
    }

    fn reveal(&mut self, pointer: String) -> HostCallResult<String> {
        check_name_length("a pointer", &pointer)?;
        let result = reveal_secret(&self.operation, &pointer);
        let summary = if result.is_ok() { Ok("revealed") } else { Err("refused") };
        self.operation.notify_tap("operation.reveal", &pointer, summary);
        self.return_to_guest(result)
    }

    fn is_sensitive(&mut self, attribute: String) -> wasmtime::Result<bool> {
        Ok(self.operation.is_input_sensitive(&attribute))
    }

    fn discards_data(&mut self, reason: String) -> wasmtime::Result<()> {
        self.charge_log_line(reason.len())?;
        let reason = self.operation.sanitize(&reason).replace('\n', " ");
        self.set_discards_data(reason);
        Ok(())
    }

    async fn checkpoint(&mut self, stage: wit::Stage, object: types::Object) -> wasmtime::Result<()> {
        let object = self.decode_checkpoint(object)?;
        let stage = match stage {
            wit::Stage::Intended => Stage::Intended,
            wit::Stage::Exists => Stage::Exists,
            wit::Stage::Complete => Stage::Complete,
        };
        if stage == Stage::Intended {
            self.check_not_interrupted()?;
            // An object that is known to exist stays known, whatever the guest goes on to intend.
            if self.checkpoints.object_exists() {
                return Ok(());
            }
        }

        let object = self.checkpoints.set_latest(stage, object);
        let record = record_in_journal(self.operation.call().journal.as_deref(), &self.activity, stage, object);
        let function = HostFunction { name: "operation.checkpoint", is_change: false };
        let target = || format!("{stage:?}").to_lowercase();
        let result = self.operation.with_tap(&self.activity, function, target, record, |()| "recorded".into()).await;
        if let Err(cause) = result {
            let error = Diagnostic::error(format!("cannot record a checkpoint: {cause}")).code(codes::JOURNAL);
            return Err(Fault::from(error).into());
        }
        Ok(())
    }

    fn idempotency_token(&mut self) -> wasmtime::Result<String> {
        Ok(self.operation.idempotency_token().to_owned())
    }

    fn time_left(&mut self) -> wasmtime::Result<u64> {
        let time_left = self.activity.deadline().saturating_duration_since(Instant::now());
        Ok(time_left.as_nanos() as u64)
    }

    fn progress(&mut self, line: String) -> wasmtime::Result<()> {
        self.charge_log_line(line.len())?;
        let line = self.operation.sanitize(&line).replace(['\n', '\t'], " ");
        self.activity.set_progress(line.chars().take(MAX_PROGRESS_CHARS).collect());
        Ok(())
    }

    fn log(&mut self, level: wit::Level, message: String) -> wasmtime::Result<()> {
        self.charge_log_line(message.len())?;
        // The message is sanitized only if its level is enabled.
        let line = || self.operation.sanitize_for_log(&message);
        match level {
            wit::Level::Trace => tracing::trace!(target: "bulkhead::guest", "{}", line()),
            wit::Level::Debug => tracing::debug!(target: "bulkhead::guest", "{}", line()),
            wit::Level::Info => tracing::info!(target: "bulkhead::guest", "{}", line()),
            wit::Level::Warn => tracing::warn!(target: "bulkhead::guest", "{}", line()),
        }
        Ok(())
    }

    fn panic(&mut self, message: String) -> wasmtime::Result<()> {
        Err(Fault::Panic(message).into())
    }
}

impl StoreData {
    /// Decodes the `object` of a checkpoint. This ends the guest if its operation is not a write, if its checkpoints
    /// are too large, or if the object does not fit the schema.
    fn decode_checkpoint(&mut self, object: types::Object) -> Result<Object, Fault> {
        let operation = &self.operation;
        let Some(codec) = operation.write_codec() else {
            return Err(operation.invalid_answer("only create, update and delete have checkpoints").into());
        };
        let bytes = object.value.json.len() + object.private.len();
        self.checkpoints.charge(bytes, operation.grants().limits.value)?;
        codec.decode_partial(object).map_err(|mismatch| operation.invalid_answer(mismatch).into())
    }
}

/// Returns the text of the secret at `pointer`, if `allow.reveal` lists its attribute.
fn reveal_secret(operation: &Operation, pointer: &str) -> Result<String, HostError> {
    let scope = operation.scope();
    let (secret, path) = scope.config_string(pointer)?;
    // A grant names an attribute, and so covers every element of it.
    let mut names: Vec<&str> = Vec::new();
    for step in path.steps() {
        match step {
            Step::Attribute(name) => names.push(name),
            Step::Key(_) | Step::Index(_) => {}
        }
    }
    let attribute = names.join(".");
    let grants = scope.grants();
    let access = || Access::Reveal { attribute: operation.sanitize(&attribute) };
    if !grants.allow.reveal.contains(&attribute) {
        let summary = format!("the policy does not let the provider read `{attribute}`");
        let denial = grants.denial_for_item(summary, "reveal", &attribute).into();
        operation.audit_denial(&denial, access);
        return Err(denial);
    }
    operation.audit(access)?.finish(&Ok(()), |()| Outcome::Done);
    Ok(secret.to_owned())
}

/// Makes a checkpoint durable, if the call has a `journal`.
async fn record_in_journal(
    journal: Option<&dyn Journal>,
    activity: &Activity,
    stage: Stage,
    object: &Object,
) -> Result<(), HostError> {
    let Some(journal) = journal else { return Ok(()) };
    let description = "the journal".to_owned();
    // The async block delays the call of `record` until the lock is held.
    let record = activity.with_journal_lock(async { journal.record(stage, object).await });
    let result = match stage {
        // An intention changes nothing. So it gets no time after an interrupt, and does not mean that an object exists.
        Stage::Intended => activity.wait(description, record).await,
        Stage::Exists | Stage::Complete => activity.wait_for_write(description, record).await,
    };
    result.map_err(|cause| HostError::new(codes::JOURNAL, cause))
}
