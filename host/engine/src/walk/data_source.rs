//! Reads a data source, from its provider or else from another project's backend.

use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_provider::sensitivity::{Redactor, Secrets};
use bulkhead_provider::{Answer, Call, Configured};

use super::Walk;
use crate::graph::ResourceBlock;
use crate::project::remote_state_value;

impl Walk {
    /// Reads the data source of `block`, whose configuration is wholly known.
    pub(crate) async fn read_data(
        &self,
        provider: &dyn Configured,
        call: &Call,
        block: &ResourceBlock,
        config: &Value,
    ) -> Answer<Value> {
        if !block.is_remote_state() {
            return provider.read_data(call, &block.addr.type_name, config).await;
        }
        match self.read_remote_state(config).await {
            Ok(value) => Answer { value: Some(value), diagnostics: Diagnostics::default() },
            Err(diagnostics) => Answer { value: None, diagnostics: without_secrets_of(config, diagnostics) },
        }
    }

    async fn read_remote_state(&self, config: &Value) -> Result<Value, Diagnostics> {
        let engine = &self.inputs.engine;
        let backend = engine.project.open_remote_state(config)?;
        let state = engine.unless_stopped(backend.read_outputs()).await?.map_err(Diagnostic::from)?;
        Ok(remote_state_value(config, &backend, state)?)
    }
}

/// Hides the sensitive parts of `config` in `diagnostics`. A backend's errors name its location, which is made of them.
fn without_secrets_of(config: &Value, diagnostics: Diagnostics) -> Diagnostics {
    let redactor = Redactor::new(config, None);
    let redact = |text: &str| redactor.redact(text, usize::MAX, &Secrets::default(), None, None);
    let without_secrets = |mut diagnostic: Diagnostic| {
        diagnostic.summary = redact(&diagnostic.summary);
        diagnostic.detail = diagnostic.detail.as_deref().map(redact);
        diagnostic.hint = diagnostic.hint.as_deref().map(redact);
        diagnostic
    };
    diagnostics.into_iter().map(without_secrets).collect()
}
