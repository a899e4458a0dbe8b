//! The inputs from which a backend is opened, and helpers that read its settings.

use std::path::Path;

use bulkhead_model::{Diagnostic, Value};
use bulkhead_net::Env;

use crate::Workspace;

/// The inputs that decide where a state is stored.
#[derive(Clone, Copy)]
pub struct BackendSetup<'a> {
    /// The arguments of the `backend` block as a value of its [schema](crate::BackendKind::schema), or null for none.
    pub settings: &'a Value,
    /// The project's directory. Relative paths start there, and `errored.tfstate` is written there.
    pub project: &'a Path,
    /// The workspace whose state is meant.
    pub workspace: &'a Workspace,
    /// The environment variables that settings and credentials fall back on.
    pub env: &'a Env,
}

impl<'a> BackendSetup<'a> {
    /// Returns a string setting. As in Terraform, an empty string counts as not set.
    pub(crate) fn string(&self, name: &str) -> Option<&'a str> {
        self.settings.field(name).as_str().filter(|text| !text.is_empty())
    }

    /// Returns a boolean setting.
    pub(crate) fn boolean(&self, name: &str) -> Option<bool> {
        self.settings.field(name).as_bool()
    }

    /// Returns a setting that must be a whole number from zero up.
    pub(crate) fn whole_number(&self, name: &str) -> Result<Option<u32>, Diagnostic> {
        self.whole_number_up_to(name, u32::MAX)
    }

    /// Returns a setting that must be a whole number from zero to `max`.
    pub(crate) fn whole_number_up_to(&self, name: &str, max: u32) -> Result<Option<u32>, Diagnostic> {
        let Some(number) = self.settings.field(name).as_number() else { return Ok(None) };
        match number.to_i64().map(u32::try_from) {
            Some(Ok(number)) if number <= max => Ok(Some(number)),
            _ => Err(Diagnostic::error(format!("`{name}` must be a whole number from 0 to {max}"))),
        }
    }

    /// Returns an environment variable. An empty variable counts as not set.
    pub(crate) fn env_var(&self, name: &str) -> Option<&'a str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}
