//! The kinds of backend, and how one is opened from its settings.

use std::path::Path;
use std::sync::Arc;

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Value};
use bulkhead_net::Env;

use crate::store::Store;
use crate::{Backend, Workspace, local};

static KINDS: &[BackendKind] = &[local::KIND, crate::s3::KIND];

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
        Ok(Backend { store: (self.open)(&setup)?, project: setup.project.into() })
    }
}

impl BackendSetup<'_> {
    /// A string setting. As in Terraform, an empty one is not set.
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.settings.field(name).as_str().filter(|text| !text.is_empty())
    }
}

#[test]
fn every_schema_loads() {
    KINDS.iter().for_each(|kind| assert!(!kind.schema().attributes().is_empty(), "{}", kind.name));
}
