//! `terraform_remote_state`, which gives a configuration the outputs of another project's state.
//!
//! The built-in provider declares its schema, but the engine reads it, since no provider may reach a backend.

use bulkhead_config::Module;
use bulkhead_model::{Diagnostic, Diagnostics, Fields, Value, codes, printable};
use bulkhead_state::{Backend, State, Workspace};

use super::data_dir::Settings;
use super::settings::{DeclaredBackend, to_settings};
use super::{BackendChoice, Project};

impl Project {
    /// Checks the arguments of a `terraform_remote_state` block against the policy, and opens the backend that they
    /// name.
    pub(crate) fn open_remote_state(&self, arguments: &Value) -> Result<Backend, Diagnostics> {
        // Whether the policy matches a setting would tell a change something about its value.
        if self.is_untrusted()
            && ["backend", "config", "workspace"].iter().any(|name| arguments.field(name).has_sensitive())
        {
            let error =
                Diagnostic::error("under an operator's policy, the place of a remote state cannot be sensitive");
            return Err(error
                .hint("give the backend its credentials through environment variables")
                .code(codes::DENIED)
                .into());
        }
        let arguments = arguments.without_sensitivity();
        let kind_name = arguments.field("backend").as_str().unwrap_or_default();
        let workspace: Workspace = match arguments.field("workspace").as_str().filter(|name| !name.is_empty()) {
            Some(name) => name.parse().map_err(|_| Diagnostic::error("`workspace` is not the name of a workspace"))?,
            None => Workspace::default(),
        };
        let no_block = Module::default();
        let declared = DeclaredBackend::without_block(&no_block, kind_name)?;
        let mut config: Settings = to_settings(&fields_of(&arguments, "config")?);
        config.retain(|_, value| !value.is_null());
        declared.check_settings(&config)?;

        let settings = declared.to_value(&config)?;
        let written = Value::object(config.keys().map(|name| (name.as_str(), settings.field(name).clone())));
        self.policy.check_remote_state(
            kind_name,
            &written,
            workspace.as_str(),
            &declared.public_settings(&settings),
        )?;
        Ok(self.open_backend(&BackendChoice { kind: declared.kind, settings }, &workspace)?)
    }
}

/// Returns the value of a `terraform_remote_state` block with these `arguments`, whose `backend` has this `state`.
pub(crate) fn remote_state_value(arguments: &Value, backend: &Backend, state: State) -> Result<Value, Diagnostic> {
    if state.lineage().is_empty() {
        return Err(Diagnostic::error(printable(&format!("there is no state in {}", backend.location())))
            .hint("check `config` and `workspace`, and apply that project first")
            .code(codes::NOT_FOUND));
    }
    let mut outputs = fields_of(arguments, "defaults")?;
    outputs.extend(state.outputs.into_iter().map(|(name, output)| (name, output.value)));
    let mut fields = arguments.fields().cloned().unwrap_or_default();
    fields.insert("outputs".into(), Value::object(outputs));
    Ok(Value::object(fields))
}

/// Returns the fields of the argument `name`, each of which is sensitive if the whole argument is.
fn fields_of(arguments: &Value, name: &str) -> Result<Fields, Diagnostic> {
    let argument = arguments.field(name);
    match argument.fields() {
        Some(fields) => Ok(fields
            .iter()
            .map(|(key, value)| (key.clone(), value.clone().sensitive_if(argument.is_sensitive())))
            .collect()),
        None if argument.is_null() => Ok(Fields::new()),
        None => Err(Diagnostic::error(format!("`{name}` must be an object"))),
    }
}
