//! The commands that list, create and delete workspaces.

use std::fs;

use bulkhead_model::{Diagnostic, Diagnostics, Mode, codes, shell_word};
use bulkhead_state::{Backend, Lock, State, StateError, Workspace};

use crate::Engine;
use crate::edit::all_instances;
use crate::project::unknown_workspace_error;

impl Engine {
    /// Lists the backend's workspaces. The default one always exists, and comes first.
    pub async fn workspaces(&self) -> Result<Vec<Workspace>, Diagnostic> {
        Ok(self.unless_stopped(self.project.backend().workspaces()).await??)
    }

    /// Fails unless `workspace` exists.
    pub async fn require_workspace(&self, workspace: &Workspace) -> Result<(), Diagnostic> {
        let existing = self.workspaces().await?;
        if existing.contains(workspace) { Ok(()) } else { Err(unknown_workspace_error(workspace, &existing)) }
    }

    /// Creates a workspace with an empty state. On success, returns any warnings.
    ///
    /// If this directory has seen objects in a workspace of that name, it has been either deleted or lost. It is then
    /// created only if the user has asked for a new one `on_purpose`.
    pub async fn create_workspace(&self, workspace: &Workspace, on_purpose: bool) -> Result<Diagnostics, Diagnostics> {
        let backend = self.project.backend_of(workspace)?;
        self.unless_stopped(backend.prepare()).await?.map_err(Diagnostic::from)?;
        if self.workspaces().await?.contains(workspace) {
            let error =
                Diagnostic::error(format!("the workspace `{workspace}` already exists")).code(codes::ALREADY_EXISTS);
            return Err(error.hint("`bulkhead workspace select -or-create` works whether or not it exists").into());
        }
        if on_purpose {
            fs::remove_file(self.project.seen_file(workspace)).ok();
        } else if let Err(error @ StateError::Lost { .. }) = self.unless_stopped(backend.read()).await? {
            let hint = format!(
                "if it was deleted on purpose, run `bulkhead workspace new {}`",
                shell_word(workspace.as_str())
            );
            return Err(Diagnostic::from(error).hint(hint).into());
        }
        let mut lock = self.lock_workspace(&backend, workspace, "workspace-new").await?;
        let created = self.unless_aborted(lock.create_state()).await;
        self.conclude(lock, created).await
    }

    /// Deletes a workspace and its state. Unless `force` is set, the state must have no objects.
    pub async fn delete_workspace(&self, workspace: &Workspace, force: bool) -> Result<Diagnostics, Diagnostics> {
        if workspace.is_default() {
            return Err(Diagnostic::error("the default workspace cannot be deleted").into());
        }
        if workspace.as_str() == self.project.workspace() {
            let error = Diagnostic::error(format!("`{workspace}` is the selected workspace"));
            return Err(error.hint("select another one first, as with `bulkhead workspace select default`").into());
        }
        self.require_workspace(workspace).await?;
        let lock = self.lock_workspace(&self.project.backend_of(workspace)?, workspace, "workspace-delete").await?;
        let deleted = match check_has_no_objects(workspace, lock.state()) {
            Err(error) if !force => Err(error),
            _ => self.unless_aborted(lock.delete_workspace()).await,
        };
        if deleted.is_ok() {
            // The note would make a later workspace of this name look like one that has lost its state.
            fs::remove_file(self.project.seen_file(workspace)).ok();
        }
        self.conclude(lock, deleted).await
    }

    /// Locks a `workspace` that need not be the selected one, which is what the commands in a hint would act on.
    pub(crate) async fn lock_workspace(
        &self,
        backend: &Backend,
        workspace: &Workspace,
        operation: &'static str,
    ) -> Result<Lock, Diagnostic> {
        self.lock_backend(backend, operation).await.map_err(|mut error| {
            let reminder = format!(
                "first set TF_WORKSPACE={}, since that is the workspace meant here",
                shell_word(workspace.as_str())
            );
            error.hint =
                error.hint.map(|hint| if hint.contains("bulkhead ") { format!("{reminder}\n{hint}") } else { hint });
            error
        })
    }

    /// Releases `lock` after work that had this `result`. Returns the warnings, or else all that went wrong.
    pub(crate) async fn conclude(
        &self,
        lock: Lock,
        result: Result<(), Diagnostic>,
    ) -> Result<Diagnostics, Diagnostics> {
        let diagnostics = lock.warnings().iter().cloned().chain(result.err()).collect();
        let diagnostics = self.release(lock, diagnostics).await;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(diagnostics) }
    }
}

fn check_has_no_objects(workspace: &Workspace, state: &State) -> Result<(), Diagnostic> {
    let mut instances = all_instances(state);
    instances.retain(|addr| addr.resource.mode == Mode::Managed);
    let Some(first) = instances.first() else { return Ok(()) };
    let others = if instances.len() > 1 { format!(" and {} more", instances.len() - 1) } else { String::new() };
    Err(Diagnostic::error(format!("the workspace `{workspace}` still has {first}{others}"))
        .hint("select it and run `bulkhead destroy`; `-force` forgets its objects, and leaves them running"))
}
