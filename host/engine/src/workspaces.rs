//! The commands that create and delete workspaces, and that move all of them to another backend.

use std::fs;

use bulkhead_model::{Diagnostic, Diagnostics, Mode, codes};
use bulkhead_state::{Backend, Lock, State, Workspace};

use crate::Engine;
use crate::edit::all_instances;
use crate::project::{BackendChoice, unknown_workspace_error};

/// A move of every workspace's state from the backend of the last `init` to the project's present one.
pub struct Migration {
    source: BackendChoice,
    /// The workspaces to copy, each with its old and its new location.
    pub workspaces: Vec<(Workspace, String, String)>,
}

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
    pub async fn create_workspace(&self, workspace: &Workspace) -> Result<Diagnostics, Diagnostics> {
        let backend = self.project.backend_of(workspace)?;
        self.unless_stopped(backend.prepare()).await?.map_err(Diagnostic::from)?;
        if self.workspaces().await?.contains(workspace) {
            let error =
                Diagnostic::error(format!("the workspace `{workspace}` already exists")).code(codes::ALREADY_EXISTS);
            return Err(error.hint("`bulkhead workspace select -or-create` works whether or not it exists").into());
        }
        let mut lock = self.lock_backend(&backend, "workspace-new").await?;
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
        let lock = self.lock_backend(&self.project.backend_of(workspace)?, "workspace-delete").await?;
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

    /// Releases `lock` after work that had this `result`. Returns the warnings, or else all that went wrong.
    async fn conclude(&self, lock: Lock, result: Result<(), Diagnostic>) -> Result<Diagnostics, Diagnostics> {
        let diagnostics = lock.warnings().iter().cloned().chain(result.err()).collect();
        let diagnostics = self.release(lock, diagnostics).await;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok(diagnostics) }
    }

    /// Finds the states that `init -migrate-state` would copy. The project must have been loaded for that.
    pub async fn plan_migration(&self) -> Result<Migration, Diagnostic> {
        let source = self.project.previous_backend()?;
        let (default_source, _) = self.project.open_watched_backend(&source, &Workspace::default())?;
        let mut workspaces = Vec::new();
        for workspace in self.unless_stopped(default_source.workspaces()).await?? {
            let (old, _) = self.project.open_watched_backend(&source, &workspace)?;
            let state = self.unless_stopped(old.read()).await??;
            let new = self.project.open_backend(&self.project.backend_choice, &workspace)?;
            // If the new backend cannot be read yet, the copy will either set it up or say what is wrong.
            let is_copied = self.unless_stopped(new.read()).await?.is_ok_and(|copy| {
                !copy.lineage().is_empty() && copy.lineage() == state.lineage() && copy.serial() > state.serial()
            });
            // Any other workspace is copied even if it is empty, so that it goes on existing.
            let is_unused_default = workspace.is_default() && state.is_empty();
            if !is_copied && !is_unused_default {
                workspaces.push((workspace, old.location(), new.location()));
            }
        }
        Ok(Migration { source, workspaces })
    }

    /// Copies each state, and leaves the old ones as they are. No state that has objects is overwritten, and after a
    /// failure the same migration can be run again.
    pub async fn migrate(&self, migration: &Migration) -> Result<Diagnostics, Diagnostics> {
        let mut warnings = Diagnostics::default();
        self.unless_stopped(self.project.backend().prepare()).await?.map_err(Diagnostic::from)?;
        for (workspace, ..) in &migration.workspaces {
            let (old, _) = self.project.open_watched_backend(&migration.source, workspace)?;
            let (new, seen_states) = self.project.open_watched_backend(&self.project.backend_choice, workspace)?;
            // Taking the lock folds the journal, and shows that no run is under way. It is released before the push,
            // since new settings may lead to the very same state.
            let lock = self.lock_backend(&old, "migration source state").await?;
            let state = State::clone(lock.state());
            warnings.extend(self.conclude(lock, Ok(())).await?);
            self.copy_state(state, &new).await?;
            seen_states.accept_location().map_err(Diagnostic::from)?;
        }
        Ok(warnings)
    }

    async fn copy_state(&self, state: State, destination: &Backend) -> Result<(), Diagnostic> {
        self.push_to(destination, state, false).await.map_err(|error| {
            let detail = error.detail.as_ref().map(|detail| format!("{detail}\n")).unwrap_or_default();
            error.detail(format!("{detail}The old states have not been changed, and are still the ones that count."))
        })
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
