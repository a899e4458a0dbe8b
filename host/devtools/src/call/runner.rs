//! Runs the operation that `plugin call` was asked for, after the operations that the engine would run to prepare it.
//!
//! Before a create, for example, it configures the provider, validates the configuration and plans.

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Path, Value};
use bulkhead_sandbox::{Action, Answer, Call, Configured, Object, Outcome, Planned, Provider, Written};
use serde_json::{Value as Json, json};

use super::json::{Input, object_output};
use crate::options::Export;

/// Runs one operation on one resource type or data source.
pub(super) struct OperationRunner<'a> {
    pub(super) provider: &'a Provider,
    pub(super) mode: Mode,
    pub(super) type_name: &'a str,
    /// The schema of the type.
    pub(super) block: &'a Block,
    pub(super) call: &'a Call,
    pub(super) input: Input,
    /// The warnings so far, and the errors of a create, update or delete, which has an output even if it fails.
    pub(super) diagnostics: Diagnostics,
}

/// A plan, with everything else that is needed to apply it.
struct PreparedChange {
    configured: Configured,
    config: Value,
    planned: Planned,
}

impl OperationRunner<'_> {
    /// Runs `operation`, and returns the output to print.
    pub(super) async fn run(&mut self, operation: Export) -> Result<Json, Diagnostics> {
        match operation {
            Export::Validate => self.validate().await,
            Export::Upgrade => self.upgrade().await,
            Export::Plan => self.plan().await,
            Export::Create => self.create().await,
            Export::Update => self.update().await,
            Export::Delete => self.delete().await,
            Export::Read => self.read().await,
            Export::Import => self.import().await,
            Export::ReadData => self.read_data().await,
        }
    }

    async fn validate(&mut self) -> Result<Json, Diagnostics> {
        self.validated_config().await?;
        Ok(json!({}))
    }

    async fn upgrade(&mut self) -> Result<Json, Diagnostics> {
        let version = self.input.schema_version()?;
        let stored = self.input.require("state")?.clone();
        let mut answer = None;
        if self.provider.schema().is_go_provider {
            let configured: &dyn bulkhead_provider::Configured = &self.configure_provider().await?;
            answer = configured.upgrade(self.call, self.type_name, version, &stored).await;
        }
        let answer = match answer {
            Some(answer) => answer,
            None => self.provider.upgrade(self.call, self.type_name, version, &stored).await,
        };
        let upgraded = self.take_value(answer)?;
        Ok(self.value_output(upgraded))
    }

    async fn plan(&mut self) -> Result<Json, Diagnostics> {
        let prior = match self.input.get("state") {
            Some(_) => Some(self.input.object(self.block)?),
            None => None,
        };
        let planned = self.prepare_change(prior.as_ref()).await?.planned;
        let mut output = object_output(Some(&planned.object), self.block);
        output["action"] = format!("{:?}", planned.action).to_lowercase().into();
        output["replace"] = planned.replace.iter().map(Path::to_pointer).collect();
        Ok(output)
    }

    async fn create(&mut self) -> Result<Json, Diagnostics> {
        let PreparedChange { configured, config, planned } = self.prepare_change(None).await?;
        let written = configured.create(self.call, self.type_name, &config, &planned.object).await;
        Ok(self.write_output(written))
    }

    async fn update(&mut self) -> Result<Json, Diagnostics> {
        let prior = self.input.object(self.block)?;
        let PreparedChange { configured, config, planned } = self.prepare_change(Some(&prior)).await?;
        refuse_replacement(&planned)?;
        let written = configured.update(self.call, self.type_name, &config, &prior, &planned.object).await;
        Ok(self.write_output(written))
    }

    async fn delete(&mut self) -> Result<Json, Diagnostics> {
        let prior = self.input.object(self.block)?;
        let configured = self.configure_provider().await?;
        let written = configured.delete(self.call, self.type_name, &prior).await;
        Ok(self.write_output(written))
    }

    async fn read(&mut self) -> Result<Json, Diagnostics> {
        let prior = self.input.object(self.block)?;
        let configured = self.configure_provider().await?;
        let answer = configured.read(self.call, self.type_name, &prior).await;
        let current = self.take_value(answer)?;
        Ok(object_output(current.as_ref(), self.block))
    }

    async fn import(&mut self) -> Result<Json, Diagnostics> {
        let configured = self.configure_provider().await?;
        let answer = configured.import(self.call, self.type_name, self.input.id()?).await;
        let imported = self.take_value(answer)?;
        Ok(object_output(Some(&imported), self.block))
    }

    async fn read_data(&mut self) -> Result<Json, Diagnostics> {
        let config = self.validated_config().await?;
        let configured = self.configure_provider().await?;
        let answer = configured.read_data(self.call, self.type_name, &config).await;
        let data = self.take_value(answer)?;
        Ok(self.value_output(data))
    }

    async fn configure_provider(&mut self) -> Result<Configured, Diagnostics> {
        let provider_config = self.input.block("provider", &self.provider.schema().provider)?;
        let call = Call::new(format_args!("provider {:?}", self.provider.name()));
        let answer = self.provider.configure(&call, &provider_config).await;
        self.take_value(answer)
    }

    /// Returns the `config` from the input, once the provider has validated it.
    async fn validated_config(&mut self) -> Result<Value, Diagnostics> {
        let config = self.input.block("config", self.block)?;
        let diagnostics = self.provider.validate(self.call, self.mode, self.type_name, &config).await;
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.diagnostics.extend(diagnostics);
        Ok(config)
    }

    /// Configures the provider, validates the configuration, and plans the change from `prior`.
    async fn prepare_change(&mut self, prior: Option<&Object>) -> Result<PreparedChange, Diagnostics> {
        let configured = self.configure_provider().await?;
        let config = self.validated_config().await?;
        let answer = configured.plan(self.call, self.type_name, prior, &config).await;
        let planned = self.take_value(answer)?;
        Ok(PreparedChange { configured, config, planned })
    }

    /// Returns the value of `answer` and keeps its warnings, or returns its diagnostics if it has no value.
    fn take_value<T>(&mut self, answer: Answer<T>) -> Result<T, Diagnostics> {
        let Some(value) = answer.value else { return Err(answer.diagnostics) };
        self.diagnostics.extend(answer.diagnostics);
        Ok(value)
    }

    /// Returns the output for a value that comes with no private data.
    fn value_output(&self, value: Value) -> Json {
        object_output(Some(&Object::new(value, Vec::new())), self.block)
    }

    /// Returns the output for a create, update or delete, and keeps its diagnostics.
    fn write_output(&mut self, written: Written) -> Json {
        self.diagnostics.extend(written.diagnostics);
        let (outcome, object) = match &written.outcome {
            Outcome::Complete(object) => ("complete", Some(object)),
            Outcome::Partial(object) => ("partial", Some(object)),
            Outcome::Intended(object) => ("intended", Some(object)),
            Outcome::Gone => ("gone", None),
            Outcome::Unknown => ("unknown", None),
        };
        let mut output = object_output(object, self.block);
        output["outcome"] = outcome.into();
        output
    }
}

/// Fails if the plan replaces the object. A provider's update may rely on never being called for such a change.
fn refuse_replacement(planned: &Planned) -> Result<(), Diagnostic> {
    if planned.action == Action::Replace
        && let Some(path) = planned.replace.first()
    {
        let error = Diagnostic::error(format!("`{path}` cannot be changed in place"));
        return Err(error.hint("call delete, and then create"));
    }
    Ok(())
}
