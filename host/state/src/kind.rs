//! The list of the kinds of backend, and how one is opened from its settings.

use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Value};

use crate::store::Store;
use crate::{Backend, BackendSetup, azurerm, http, local, pg, s3};

static KINDS: &[BackendKind] = &[
    BackendKind { name: "local", schema: local::schema, open_store: local::open },
    BackendKind { name: "pg", schema: pg::schema, open_store: pg::open },
    BackendKind { name: "azurerm", schema: azurerm::schema, open_store: azurerm::open },
    BackendKind { name: "http", schema: http::schema, open_store: http::open },
    BackendKind { name: "s3", schema: s3::schema, open_store: s3::open },
];

/// A kind of backend, which the label of a `backend` block names.
pub struct BackendKind {
    name: &'static str,
    /// Returns the block's attributes, in the JSON form of a provider's schema.
    schema: fn() -> serde_json::Value,
    /// Checks the settings and returns the store. It must not use the network.
    open_store: fn(&BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic>,
}

impl BackendKind {
    /// Returns the kind with this name, or an error that lists the kinds.
    pub fn named(name: &str) -> Result<&'static Self, Diagnostic> {
        if let Some(kind) = KINDS.iter().find(|kind| kind.name == name) {
            return Ok(kind);
        }
        let names: Vec<_> = KINDS.iter().map(|kind| kind.name).collect();
        Err(Diagnostic::error(format!("the `{}` backend is not supported", name.escape_debug()))
            .hint(format!("the backends are: {}", names.join(", ")))
            .suggest(name, names))
    }

    /// Returns the schema of the `backend` block.
    pub fn schema(&self) -> Block {
        serde_json::from_value((self.schema)()).expect("a test loads every kind's schema")
    }

    /// Checks the settings and returns the backend. Nothing is sent to a server yet.
    pub fn open(&self, setup: BackendSetup<'_>) -> Result<Backend, Diagnostic> {
        let settings = self.settings_with_env_defaults(&setup)?;
        let store = (self.open_store)(&BackendSetup { settings: &settings, ..setup })?;
        Ok(Backend::new(store, setup.project))
    }

    /// Returns the settings, with each unset one taken from the environment variable that the schema names for it.
    fn settings_with_env_defaults(&self, setup: &BackendSetup<'_>) -> Result<Value, Diagnostic> {
        let schema = self.schema();
        let mut settings = Vec::new();
        for (name, attribute) in schema.attributes() {
            let configured = setup.settings.field(name);
            let is_unset = configured.is_null() || configured.as_str() == Some("");
            let value = match attribute.variables_in(setup.env).next() {
                Some((variable, text)) if is_unset => attribute.parse_variable(variable, text)?,
                _ => configured.clone(),
            };
            settings.push((name.clone(), value));
        }
        Ok(Value::object(settings))
    }
}

#[test]
fn every_schema_loads() {
    for kind in KINDS {
        assert!(!kind.schema().attributes().is_empty(), "{}", kind.name);
    }
}
