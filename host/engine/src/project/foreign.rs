//! The state that a run of Terraform or OpenTofu will use, found without reading its configuration.
//!
//! Both use what their `init` has remembered, and refuse to run if the configuration says otherwise.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_config::Module;
use bulkhead_model::file_names::is_configuration;
use bulkhead_model::{Diagnostic, Diagnostics, printable};
use bulkhead_provider::Policy;
use bulkhead_state::{Backend, BackendSetup, Workspace};

use super::remembered::{Chosen, DataDir, Settings};
use super::settings::Declared;
use super::{check_operator_chose, environment, saved_plan};

/// A backend and a workspace, as another tool has chosen them.
#[derive(PartialEq)]
pub struct ForeignState {
    dir: PathBuf,
    backend: Chosen,
    workspace: Workspace,
}

impl ForeignState {
    /// The state of a run in `dir` whose variables `env` looks up, and which may apply a saved `plan`.
    pub fn find(dir: &Path, env: impl Fn(&str) -> Option<OsString>, plan: Option<&Path>) -> Result<Self, Diagnostic> {
        let file = Workspace::file_under(dir, &env);
        let workspace = Workspace::selected_under(dir, &env)?;
        let backend = match plan.map(|plan| saved_plan::backend(&dir.join(plan))).transpose()? {
            // Versions differ in which of the two they would use.
            Some((_, planned)) if planned != workspace.as_str() => {
                let summary = format!("the plan is for the workspace `{planned}`, not `{}`", workspace.as_str());
                return Err(Diagnostic::error(printable(&summary)).hint("select it, or set TF_WORKSPACE"));
            }
            Some((backend, _)) => backend,
            None => DataDir::beside(file).terraforms_backend()?.unwrap_or_else(|| local(Settings::new())),
        };
        Ok(Self { dir: dir.into(), backend, workspace })
    }

    /// The file that `-state` names.
    pub fn file(dir: &Path, path: &str) -> Self {
        let backend = local(Settings::from_iter([("path".into(), path.into())]));
        Self { dir: dir.into(), backend, workspace: Workspace::default() }
    }

    /// The kind of its backend, such as `s3`.
    pub fn kind(&self) -> &str {
        &self.backend.kind
    }

    /// Whether the tool has to hold the lock itself: Azure takes no write without the lease's id, an
    /// `http` server may ask for the lock's, and a tool sends neither for a lock that it did not take.
    pub fn needs_own_lock(&self) -> bool {
        matches!(self.kind(), "azurerm" | "http")
    }

    /// Whether a lock that the tool has taken stays when it dies.
    pub fn lock_outlives_holder(&self) -> bool {
        !matches!(self.kind(), "local" | "pg")
    }

    /// Whether the tool locks a state that is missing in order to create it, even under `-lock=false`.
    pub fn locks_to_create(&self) -> bool {
        self.kind() == "s3" && self.workspace != Workspace::default()
    }

    /// Whether the tool has to make the first state itself. To lock this one, Bulkhead would store an
    /// empty state in the clear, which OpenTofu refuses if it is set to encrypt. A wrong yes does no harm.
    pub fn needs_own_first_state(&self) -> bool {
        let names_a_key = |path: PathBuf| {
            is_configuration(&path.to_string_lossy())
                && path.is_file()
                && fs::read_to_string(path).is_ok_and(|text| text.contains("key_provider"))
        };
        let mut files = fs::read_dir(&self.dir).into_iter().flatten().flatten().map(|entry| entry.path());
        (self.kind() == "pg" || self.locks_to_create())
            && (environment().get("TF_ENCRYPTION").is_some_and(|text| !text.is_empty()) || files.any(names_a_key))
    }

    /// Whether nothing shows that `other` is another state.
    pub fn may_be(&self, other: &Self) -> bool {
        let differs = |name| match (self.backend.config.get(name), other.backend.config.get(name)) {
            (Some(ours), Some(theirs)) => ours != theirs,
            _ => false,
        };
        self.kind() == other.kind()
            && self.workspace == other.workspace
            && !["storage_account_name", "container_name", "key", "address"].into_iter().any(differs)
    }

    /// Checks the settings, against an operator's `policy` too. Nothing is sent anywhere yet.
    pub fn open(&self, policy: Option<&Policy>) -> Result<Backend, Diagnostics> {
        let module = Module::default();
        let declared = Declared::without_block(&module, self.kind())?;
        let env = &environment();
        if let Some(policy) = policy {
            check_operator_chose(&self.workspace, env)?;
            declared.check_policy(&self.backend.config, policy)?;
        }
        let settings = &declared.to_value(&self.backend.config)?;
        Ok(declared.kind.open(BackendSetup { settings, project: &self.dir, workspace: &self.workspace, env })?)
    }
}

fn local(config: Settings) -> Chosen {
    Chosen { kind: "local".into(), config }
}
