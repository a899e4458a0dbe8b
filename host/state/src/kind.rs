//! The kinds of backend, and how one is opened from its settings.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Value};
use bulkhead_net::Env;

use crate::store::Store;
use crate::{Backend, Workspace, local};

static KINDS: &[BackendKind] =
    &[local::KIND, crate::pg::KIND, crate::azurerm::KIND, crate::http::KIND, crate::s3::KIND];

/// What the label of a `backend` block names.
pub struct BackendKind {
    pub(crate) name: &'static str,
    /// The block's attributes, as a provider's schema would give them.
    pub(crate) schema: fn() -> serde_json::Value,
    /// Checks the settings. It does not touch the network.
    pub(crate) open: fn(&BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic>,
}

/// All that decides where a state is.
#[derive(Clone, Copy)]
pub struct BackendSetup<'a> {
    /// A value of the kind's [schema](BackendKind::schema), or null for no settings.
    pub settings: &'a Value,
    /// Where relative paths start, and recovery copies go.
    pub project: &'a Path,
    /// Which of the backend's states is meant.
    pub workspace: &'a Workspace,
    /// The variables that settings and credentials fall back on.
    pub env: &'a Env,
}

impl BackendKind {
    /// The kind with this name.
    pub fn named(name: &str) -> Result<&'static Self, Diagnostic> {
        KINDS.iter().find(|kind| kind.name == name).ok_or_else(|| {
            let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
            Diagnostic::error(format!("the `{}` backend is not supported", name.escape_debug()))
                .hint(format!("the backends are: {}", names.join(", ")))
                .suggest(name, names)
        })
    }

    /// The settings that it takes.
    pub fn schema(&self) -> Block {
        serde_json::from_value((self.schema)()).expect("a test loads every kind's schema")
    }

    /// Checks the settings. Nothing is sent anywhere yet.
    pub fn open(&self, setup: BackendSetup<'_>) -> Result<Backend, Diagnostic> {
        let settings = &self.fall_back_on_env(&setup)?;
        Ok(Backend {
            store: (self.open)(&BackendSetup { settings, ..setup })?,
            project: setup.project.into(),
            seen: None,
        })
    }

    /// The settings, with those that are unset filled from the variables that the schema names for them.
    fn fall_back_on_env(&self, setup: &BackendSetup<'_>) -> Result<Value, Diagnostic> {
        let (schema, mut filled) = (self.schema(), Vec::new());
        for (name, attribute) in schema.attributes() {
            let given = setup.settings.field(name);
            let value = match attribute.variables_in(setup.env).next() {
                Some((variable, text)) if given.is_null() || given.as_str() == Some("") => {
                    attribute.parse_variable(variable, text)?
                }
                _ => given.clone(),
            };
            filled.push((name.clone(), value));
        }
        Ok(Value::object(filled))
    }
}

impl BackendSetup<'_> {
    /// A string setting. As in Terraform, an empty one is not set.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.settings.field(name).as_str().filter(|text| !text.is_empty())
    }

    /// A setting that is a whole number from zero up.
    pub(crate) fn count(&self, name: &str) -> Result<Option<u32>, Diagnostic> {
        let Some(number) = self.settings.field(name).as_number() else { return Ok(None) };
        let count = number.to_i64().and_then(|count| count.try_into().ok());
        count
            .map(Some)
            .ok_or_else(|| Diagnostic::error(format!("`{name}` must be a whole number from 0 to {}", u32::MAX)))
    }
}

#[test]
fn every_schema_loads() {
    KINDS.iter().for_each(|kind| assert!(!kind.schema().attributes().is_empty(), "{}", kind.name));
}
