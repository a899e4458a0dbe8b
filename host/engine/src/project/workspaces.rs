//! The workspaces of a project's backend, and which of them a command may use.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use bulkhead_model::{Diagnostic, Value, codes, shell_word};
use bulkhead_net::process_env;
use bulkhead_packages::replace_file;
use bulkhead_state::{Backend, BackendKind, BackendSetup, SeenStates, Workspace};

use super::Project;

/// A backend with all its settings, from which the state of any of its workspaces can be opened.
#[derive(Clone)]
pub(crate) struct BackendChoice {
    pub(super) kind: &'static BackendKind,
    pub(super) settings: Value,
}

impl BackendChoice {
    /// Returns the backend of a project that has no `backend` block.
    pub(crate) fn default_local() -> Result<Self, Diagnostic> {
        Ok(Self { kind: BackendKind::named("local")?, settings: Value::NULL })
    }
}

impl Project {
    /// Opens one workspace of a backend, and checks that the policy allows the files that it uses.
    pub(crate) fn open_backend(&self, choice: &BackendChoice, workspace: &Workspace) -> Result<Backend, Diagnostic> {
        let env = process_env();
        let backend =
            choice.kind.open(BackendSetup { settings: &choice.settings, project: &self.dir, workspace, env: &env })?;
        for file in backend.files() {
            self.rules().check(&self.dir, &file)?;
        }
        Ok(backend)
    }

    /// Does the same, and makes the backend compare its state with the one that this directory has last seen.
    pub(crate) fn open_watched_backend(
        &self,
        choice: &BackendChoice,
        workspace: &Workspace,
    ) -> Result<(Backend, Arc<SeenStates>), Diagnostic> {
        let backend = self.open_backend(choice, workspace)?;
        let seen_file = self.seen_file(workspace);
        self.rules().check(&self.dir, &seen_file)?;
        let seen_states =
            Arc::new(SeenStates::new(seen_file, self.location_of(&backend), self.data_dir.is_initialised()));
        Ok((backend.with_seen_states(seen_states.clone()), seen_states))
    }

    /// Opens another workspace of the project's own backend.
    pub(crate) fn backend_of(&self, workspace: &Workspace) -> Result<Backend, Diagnostic> {
        let (backend, _) = self.open_watched_backend(&self.backend_choice, workspace)?;
        Ok(backend)
    }

    /// Returns the file with this directory's note of a workspace's state.
    pub(crate) fn seen_file(&self, workspace: &Workspace) -> PathBuf {
        self.data_dir.seen_states_dir().join(format!("{workspace}.json"))
    }

    /// Makes later commands in this directory use `workspace`, under Bulkhead, OpenTofu and Terraform alike.
    ///
    /// Under an operator's policy only `TF_WORKSPACE` selects one, so this does nothing.
    pub fn select_workspace(&self, workspace: &Workspace) -> Result<(), Diagnostic> {
        if self.is_untrusted() {
            return Ok(());
        }
        let file = Workspace::file(&self.dir);
        let written =
            fs::create_dir_all(self.data_dir.path()).and_then(|()| replace_file(&file, workspace.as_str().as_bytes()));
        written.map_err(|error| Diagnostic::error(format!("cannot write {}: {error}", file.display())).code(codes::IO))
    }

    /// Fails if the selected workspace does not exist although another has a state. Its name is then most likely a
    /// typing error, and an apply would create every object a second time.
    pub(crate) async fn check_workspace_exists(&self) -> Result<(), Diagnostic> {
        if self.workspace.is_default() || self.is_workspace_checked.load(Ordering::Relaxed) {
            return Ok(());
        }
        if !self.backend.exists().await? {
            // If the workspace has been lost, this says so, which is more to the point.
            self.backend.read().await?;
            let workspaces = self.backend.workspaces().await?;
            for other in &workspaces {
                // A state that cannot be read may well have objects.
                if !self.open_backend(&self.backend_choice, other)?.read().await.is_ok_and(|state| state.is_empty()) {
                    return Err(unknown_workspace_error(&self.workspace, &workspaces));
                }
            }
        }
        self.is_workspace_checked.store(true, Ordering::Relaxed);
        Ok(())
    }
}

/// Returns the error for a `workspace` that is not among those that exist.
pub(crate) fn unknown_workspace_error(workspace: &Workspace, existing: &[Workspace]) -> Diagnostic {
    let error = Diagnostic::error(format!("there is no workspace `{workspace}`")).code(codes::NOT_FOUND);
    let similar = error.clone().suggest(workspace.as_str(), existing.iter().map(Workspace::as_str)).hint;
    let how_to_create = format!("to create it, run `bulkhead workspace new {}`", shell_word(workspace.as_str()));
    let advice = similar.unwrap_or_else(|| "`bulkhead workspace list` shows those that exist".to_owned());
    error.hint(format!("{advice}\n{how_to_create}"))
}
