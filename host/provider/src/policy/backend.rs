//! The `[backend.KIND]` tables of a policy, which restrict where a configuration may keep its state.

use bulkhead_model::{Diagnostic, Value, codes};
use serde_json::Value as Json;

use super::Policy;

#[doc(hidden)]
impl Policy {
    /// Checks a `backend` block. An operator's policy, and any other that names a backend, must have a
    /// `[backend.KIND]` table that holds exactly the settings of the block.
    pub fn check_backend(&self, kind: &str, settings: &Value) -> Result<(), Diagnostic> {
        if !self.is_operator_policy && self.file.backend.is_empty() {
            return Ok(());
        }
        let hint = format!("to permit it, give {} a [backend.{kind}] table with the same settings", self.source.name);
        let denial = |summary: String| Diagnostic::error(summary).hint(&hint).code(codes::DENIED);
        let Some(permitted) = self.file.backend.get(kind) else {
            return Err(denial(format!("the policy does not permit the backend {kind:?}")));
        };
        let configured_names = settings.fields().into_iter().flatten().map(|(name, _)| &**name);
        let permitted_names = permitted.keys().map(String::as_str);
        for name in configured_names.chain(permitted_names) {
            if !is_same_setting(settings.field(name), permitted.get(name)) {
                return Err(denial(format!("the backend's `{name}` is not the one that the policy permits")));
            }
        }
        Ok(())
    }

    /// Checks that the configuration may do without a `backend` block. Once a policy names a backend, leaving the
    /// block out is not a way around it.
    pub fn check_default_backend(&self) -> Result<(), Diagnostic> {
        if self.file.backend.is_empty() {
            return Ok(());
        }
        self.check_backend("local", &Value::NULL)
    }
}

/// Compares a setting of a `backend` block with the policy's. A setting that the policy leaves out equals null.
fn is_same_setting(configured: &Value, permitted: Option<&toml::Value>) -> bool {
    let permitted = match permitted {
        Some(value) => serde_json::to_value(value).unwrap_or(Json::Null),
        None => Json::Null,
    };
    configured.to_json(&configured.ty()) == permitted
}
