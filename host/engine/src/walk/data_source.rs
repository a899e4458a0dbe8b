//! Reads a data source, from its provider or else from another project's backend.

use bulkhead_model::{Diagnostic, Diagnostics, Value};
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
            Err(diagnostics) => Answer { value: None, diagnostics },
        }
    }

    async fn read_remote_state(&self, config: &Value) -> Result<Value, Diagnostics> {
        let engine = &self.inputs.engine;
        let backend = engine.project.open_remote_state(config)?;
        let state = engine.unless_stopped(backend.read_outputs()).await?.map_err(Diagnostic::from)?;
        Ok(remote_state_value(config, &backend, state)?)
    }
}
