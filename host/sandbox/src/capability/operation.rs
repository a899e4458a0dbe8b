//! The `operation` interface: the provider's configuration, checkpoints, and talking to the user.

use bulkhead_model::{Diagnostic, Step, codes};
use bulkhead_provider::Stage;
use bulkhead_provider::policy::Limit;
use tokio::time::Instant;

use super::short;
use crate::bindings::{operation as wit, types};
use crate::codec::to_wire;
use crate::error::{Fault, HostError};
use crate::store::StoreData;

/// Characters of a progress line that are shown.
const PROGRESS_WIDTH: usize = 120;
/// What a checkpoint costs beyond its bytes, so that empty ones are not free: a block of the disk.
const CHECKPOINT_COST: usize = 4096;

impl wit::Host for StoreData {
    fn provider_config(&mut self) -> wasmtime::Result<types::Value> {
        Ok(to_wire(self.scope().sealed_config()))
    }

    fn reveal(&mut self, secret: String) -> wasmtime::Result<Result<String, types::Error>> {
        let secret = short("a pointer", secret)?;
        let revealed = self.scope().given(&secret).and_then(|(text, path)| {
            // A grant names an attribute, and so covers every element of it.
            let names = path.steps().iter().filter_map(|step| match step {
                Step::Attribute(name) => Some(&**name),
                Step::Key(_) | Step::Index(_) => None,
            });
            let (attribute, grants) = (names.collect::<Vec<_>>().join("."), self.scope().grants());
            if !grants.allow.reveal.contains(&attribute) {
                let denial = HostError::denied(format!("the policy does not let the provider read `{attribute}`"));
                return Err(denial.hint(grants.allowing("reveal", &attribute)));
            }
            Ok(text.to_owned())
        });
        self.operation.tell_tap("operation.reveal", &secret, revealed.as_ref().and(Ok("revealed")).or(Err("refused")));
        self.answer(revealed)
    }

    fn is_sensitive(&mut self, attribute: String) -> wasmtime::Result<bool> {
        Ok(self.operation.inputs.iter().any(|input| input.is_sensitive() || input.field(&attribute).has_sensitive()))
    }

    fn discards_data(&mut self, reason: String) -> wasmtime::Result<()> {
        self.output.spend(reason.len())?;
        self.discards_data = Some(self.operation.clean(&reason).replace('\n', " "));
        Ok(())
    }

    async fn checkpoint(&mut self, stage: wit::Stage, object: types::Object) -> wasmtime::Result<()> {
        let operation = &self.operation;
        let Some(codec) = &operation.write else {
            return Err(Fault::from(operation.violation("only create, update and delete have checkpoints")).into());
        };
        // A journal keeps every checkpoint. There is room for each stage of the largest object.
        let cost = object.value.json.len() + object.private.len() + CHECKPOINT_COST;
        self.checkpointed = self.checkpointed.saturating_add(cost as u64);
        if self.checkpointed / 4 > operation.scope.grants().limits.value {
            return Err(Fault::Exceeded(Limit::Value, "a quarter of what the provider put in checkpoints").into());
        }
        let object = codec.unfinished(object).map_err(|mismatch| Fault::from(operation.violation(mismatch)))?;
        let stage = match stage {
            wit::Stage::Intended => Stage::Intended,
            wit::Stage::Exists => Stage::Exists,
            wit::Stage::Complete => Stage::Complete,
        };
        if stage == Stage::Intended {
            self.may_start()?;
        }
        // What is known to exist stays known, whatever the guest goes on to intend.
        if stage == Stage::Intended && self.checkpoint.as_ref().is_some_and(|(reached, _)| *reached > stage) {
            return Ok(());
        }
        let (journal, activity) = (self.operation.call.journal.clone(), self.activity.clone());
        let (_, object) = self.checkpoint.insert((stage, object));
        let record = async {
            let Some(journal) = journal else { return Ok(()) };
            let (what, recording) =
                ("the journal".into(), activity.in_journal_turn(async { journal.record(stage, object).await }));
            let recorded = match stage {
                // An intention changes nothing, so it neither earns grace nor means that an object may exist.
                Stage::Intended => activity.wait(what, recording).await,
                Stage::Exists | Stage::Complete => activity.wait_for_write(what, recording).await,
            };
            recorded.map_err(|cause| HostError::new(codes::JOURNAL, cause))
        };
        let (target, gist) = (|| format!("{stage:?}").to_lowercase(), |(): &()| "recorded".into());
        let recorded = self.operation.tapped(&activity, ("operation.checkpoint", false), target, record, gist).await;
        let failure = |cause| Diagnostic::error(format!("cannot record a checkpoint: {cause}")).code(codes::JOURNAL);
        Ok(recorded.map_err(|cause| Fault::from(failure(cause)))?)
    }

    fn idempotency_token(&mut self) -> wasmtime::Result<String> {
        Ok(self.operation.call.token.get_or_insert_with(|| uuid::Uuid::new_v4().to_string().into()).to_string())
    }

    fn time_left(&mut self) -> wasmtime::Result<u64> {
        Ok(self.activity.deadline().saturating_duration_since(Instant::now()).as_nanos() as u64)
    }

    fn progress(&mut self, line: String) -> wasmtime::Result<()> {
        self.output.spend(line.len())?;
        let line = self.operation.clean(&line).replace(['\n', '\t'], " ");
        self.activity.set_progress(line.chars().take(PROGRESS_WIDTH).collect());
        Ok(())
    }

    fn log(&mut self, level: wit::Level, message: String) -> wasmtime::Result<()> {
        self.output.spend(message.len())?;
        let line = || self.operation.for_log(&message);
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
