//! `init -migrate-state`, which copies every workspace's state from the last backend to the project's present one.

use std::fs;
use std::path::Path;

use bulkhead_model::{Diagnostic, Diagnostics, codes, printable};
use bulkhead_state::{Backend, State, Workspace};

use crate::Engine;
use crate::project::BackendChoice;

/// The folder in the project to which local states are moved once they have been copied.
const MIGRATED_FOLDER: &str = "terraform.tfstate.migrated";

/// The states that are to be copied.
pub struct Migration {
    /// The location of the old backend's default workspace.
    pub source: String,
    /// One copy for each workspace.
    pub copies: Vec<StateCopy>,
}

/// The copy of one workspace's state.
pub struct StateCopy {
    workspace: Workspace,
    /// The place where the state is.
    pub old: Backend,
    /// The place where it is to be.
    pub new: Backend,
}

impl Engine {
    /// Finds the states to copy, and fails if one has no room in the new backend. The project must have been loaded
    /// for a migration.
    pub async fn plan_migration(&self) -> Result<Migration, Diagnostic> {
        let project = &self.project;
        let default_source = self.open_old_backend(&Workspace::default())?;
        self.unless_stopped(project.backend().prepare()).await??;
        let mut copies = Vec::new();
        for workspace in self.unless_stopped(default_source.workspaces()).await?? {
            let old = self.open_old_backend(&workspace)?;
            let new = project.open_backend(&project.backend_choice, &workspace)?;
            let state = self.unless_stopped(old.read()).await??;
            let is_same_file = !old.files().is_empty() && old.files() == new.files();
            // Any other workspace is copied even if it is empty, so that it goes on existing.
            let is_unused_default = workspace.is_default() && state.is_empty();
            if !is_same_file && !is_unused_default {
                self.is_copied(&state, &new).await?;
                copies.push(StateCopy { workspace, old, new });
            }
        }
        if !copies.is_empty() && project.remembered_backend.is_none() {
            project.policy.check_default_backend()?;
        }
        Ok(Migration { source: default_source.location(), copies })
    }

    /// Opens a workspace in the backend of the last `init`, or else in the default local backend.
    fn open_old_backend(&self, workspace: &Workspace) -> Result<Backend, Diagnostic> {
        match &self.project.remembered_backend {
            Some(remembered) => Ok(self.project.open_watched_backend(remembered, workspace)?.0),
            None => self.project.open_backend(&BackendChoice::default_local()?, workspace),
        }
    }

    /// Returns whether the `new` backend has `state` already, and fails if it has other objects or outputs.
    async fn is_copied(&self, state: &State, new: &Backend) -> Result<bool, Diagnostic> {
        let found = self.unless_stopped(new.read()).await??;
        if found.is_empty() {
            return Ok(false);
        }
        if found.resources == state.resources && found.outputs == state.outputs {
            return Ok(true);
        }
        Err(Diagnostic::error(printable(&format!(
            "{} has another state, which the copy would overwrite",
            new.location()
        )))
        .hint("to use that state and leave the old one behind, run `bulkhead init -reconfigure`")
        .code(codes::ALREADY_EXISTS))
    }

    /// Copies each state. After a failure, the old backend is still in use, and the same migration can be run again.
    pub async fn migrate(&self, migration: &Migration) -> Result<Diagnostics, Diagnostics> {
        let mut warnings = Diagnostics::default();
        for StateCopy { workspace, old, new } in &migration.copies {
            // Taking the lock folds the journal, and shows that no run is under way. It is released before the push,
            // since new settings may lead to the very same state.
            let lock = self.lock_workspace(old, workspace, "migration source state").await?;
            let state = State::clone(lock.state());
            warnings.extend(self.conclude(lock, Ok(())).await?);

            let (watched, seen_states) = self.project.open_watched_backend(&self.project.backend_choice, workspace)?;
            if !self.is_copied(&state, new).await? {
                self.push_to(&watched, state, false).await?;
            }
            seen_states.accept_location().map_err(Diagnostic::from)?;
        }
        for copy in &migration.copies {
            self.retire_if_default_local(copy)?;
        }
        Ok(warnings)
    }

    /// Moves an old state out of the default local backend. A later migration would otherwise copy it a second time,
    /// and give the same objects to two states.
    fn retire_if_default_local(&self, StateCopy { workspace, old, .. }: &StateCopy) -> Result<(), Diagnostic> {
        let files = self.project.open_backend(&BackendChoice::default_local()?, workspace)?.files();
        if files != old.files() {
            return Ok(());
        }
        let folder = self.project.policy.project().join(MIGRATED_FOLDER).join(workspace.as_str());
        self.project.rules().check(self.project.policy.project(), &folder)?;
        let move_file = |file: &Path| {
            fs::create_dir_all(&folder)?;
            fs::rename(file, folder.join(file.file_name().unwrap_or_default()))
        };
        for file in files.iter().filter(|file| file.exists()) {
            move_file(file).map_err(|error| {
                Diagnostic::error(format!(
                    "the state has been copied, but {} cannot be moved away: {error}",
                    file.display()
                ))
            })?;
        }
        if let Some(workspace_dir) = files[0].parent().filter(|_| !workspace.is_default()) {
            fs::remove_dir(workspace_dir).ok();
        }
        Ok(())
    }
}
