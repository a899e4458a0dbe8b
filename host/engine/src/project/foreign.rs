//! Finds the state that a run of Terraform or OpenTofu will use, without reading the configuration. `bulkhead exec`
//! locks that state while it runs *the tool*, which is either of the two.
//!
//! Both tools use what their `init` has remembered, and refuse to run if the configuration says otherwise.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_config::Module;
use bulkhead_model::file_names::is_configuration;
use bulkhead_model::{Diagnostic, Diagnostics, printable};
use bulkhead_net::process_env;
use bulkhead_provider::Policy;
use bulkhead_state::{Backend, BackendSetup, Workspace};

use super::data_dir::{BackendConfig, DataDir, Settings};
use super::settings::DeclaredBackend;
use super::{check_operator_chose_workspace, terraform_plan};

/// The settings that are compared to tell one state from another.
const IDENTIFYING_SETTINGS: [&str; 4] = ["storage_account_name", "container_name", "key", "address"];

/// A backend and a workspace, as Terraform or OpenTofu has chosen them.
#[derive(PartialEq)]
pub struct ForeignState {
    dir: PathBuf,
    backend: BackendConfig,
    workspace: Workspace,
}

impl ForeignState {
    /// Finds the state of a run in `dir`. `env` looks up the run's environment variables, and `plan` is the saved plan
    /// that it applies, if there is one.
    pub fn find(dir: &Path, env: impl Fn(&str) -> Option<OsString>, plan: Option<&Path>) -> Result<Self, Diagnostic> {
        let workspace_file = Workspace::file_with_env(dir, &env);
        let workspace = Workspace::selected_with_env(dir, &env)?;
        let backend = match plan {
            Some(plan) => backend_of_plan(&dir.join(plan), &workspace)?,
            None => {
                let remembered = DataDir::containing(workspace_file).backend_of_terraform_run()?;
                remembered.unwrap_or_else(|| local_backend(Settings::new()))
            }
        };
        Ok(Self { dir: dir.into(), backend, workspace })
    }

    /// Returns the state in the file that `-state` names.
    pub fn file(dir: &Path, path: &str) -> Self {
        let backend = local_backend(Settings::from_iter([("path".into(), path.into())]));
        Self { dir: dir.into(), backend, workspace: Workspace::default() }
    }

    /// Returns the kind of the state's backend, such as `s3`.
    pub fn kind(&self) -> &str {
        &self.backend.kind
    }

    /// Returns whether the tool has to hold the lock itself. Azure takes no write without the lease's id, an `http`
    /// server may ask for the lock's id, and a tool sends neither for a lock that it did not take.
    pub fn tool_must_lock(&self) -> bool {
        matches!(self.kind(), "azurerm" | "http")
    }

    /// Returns whether a lock that the tool has taken stays when the tool dies.
    pub fn lock_outlives_holder(&self) -> bool {
        !matches!(self.kind(), "local" | "pg")
    }

    /// Returns whether the tool locks a missing state in order to create it, even under `-lock=false`.
    pub fn locks_to_create(&self) -> bool {
        self.kind() == "s3" && self.workspace != Workspace::default()
    }

    /// Returns whether the tool has to create the first state itself. To lock this state, Bulkhead would store an empty
    /// state in the clear, which OpenTofu refuses if it is set to encrypt. Wrongly returning true does no harm.
    pub fn tool_must_create_state(&self) -> bool {
        let lock_stores_state = self.kind() == "pg" || self.locks_to_create();
        lock_stores_state && self.may_be_encrypted()
    }

    /// Returns whether the environment or any configuration file seems to set up OpenTofu's encryption.
    fn may_be_encrypted(&self) -> bool {
        if process_env().get("TF_ENCRYPTION").is_some_and(|text| !text.is_empty()) {
            return true;
        }
        let Ok(entries) = fs::read_dir(&self.dir) else { return false };
        entries.flatten().any(|entry| {
            let path = entry.path();
            is_configuration(&path.to_string_lossy())
                && path.is_file()
                && fs::read_to_string(path).is_ok_and(|text| text.contains("key_provider"))
        })
    }

    /// Returns whether `other` may be the same state, because nothing shows that it is a different one.
    pub fn may_be(&self, other: &Self) -> bool {
        let differs = |name| match (self.backend.config.get(name), other.backend.config.get(name)) {
            (Some(value), Some(other_value)) => value != other_value,
            _ => false,
        };
        self.kind() == other.kind()
            && self.workspace == other.workspace
            && !IDENTIFYING_SETTINGS.into_iter().any(differs)
    }

    /// Checks the settings, also against an operator's `policy`, and returns the backend. Nothing is sent anywhere yet.
    pub fn open(&self, policy: Option<&Policy>) -> Result<Backend, Diagnostics> {
        let module = Module::default();
        let declared = DeclaredBackend::without_block(&module, self.kind())?;
        let env = &process_env();
        if let Some(policy) = policy {
            check_operator_chose_workspace(&self.workspace, env)?;
            declared.check_policy(&self.backend.config, policy)?;
        }
        let settings = &declared.to_value(&self.backend.config)?;
        Ok(declared.kind.open(BackendSetup { settings, project: &self.dir, workspace: &self.workspace, env })?)
    }
}

/// Returns the backend that a saved plan was made for. The plan must be for the selected `workspace`, since versions of
/// the tools differ in which of the two workspaces they would use.
fn backend_of_plan(path: &Path, workspace: &Workspace) -> Result<BackendConfig, Diagnostic> {
    let (backend, plan_workspace) = terraform_plan::read_backend(path)?;
    if plan_workspace != workspace.as_str() {
        let summary = format!("the plan is for the workspace `{plan_workspace}`, not `{}`", workspace.as_str());
        return Err(Diagnostic::error(printable(&summary)).hint("select it, or set TF_WORKSPACE"));
    }
    Ok(backend)
}

fn local_backend(config: Settings) -> BackendConfig {
    BackendConfig { kind: "local".into(), config }
}
