//! `workspace`, and the move of all workspaces that `init -migrate-state` makes.

use std::env;

use bulkhead_engine::Engine;
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_state::Workspace;
use bulkhead_views::Output;
use bulkhead_views::render::text::{counted, one_line};

use super::{CommandResult, Session};
use crate::args::{Init, WorkspaceCommand};
use crate::{Exit, prompt};

impl Session {
    pub(super) async fn workspace(&self, engine: Engine, command: WorkspaceCommand) -> CommandResult {
        let selected = engine.project().workspace().to_owned();
        match command {
            WorkspaceCommand::Show => self.print_data(format!("{selected}\n")).await,
            WorkspaceCommand::List => {
                let line = |workspace: &Workspace| {
                    format!("{} {workspace}\n", if workspace.as_str() == selected { '*' } else { ' ' })
                };
                self.print_data(engine.workspaces().await?.iter().map(line).collect::<String>() + "\n").await;
            }
            WorkspaceCommand::New { name, locking } => {
                check_can_select(&name)?;
                self.create_and_select(&engine.lock_timeout(locking.lock_timeout), &name).await?;
            }
            WorkspaceCommand::Select { name, or_create } => {
                check_can_select(&name)?;
                match engine.require_workspace(&name).await {
                    Err(error) if or_create && error.code == Some(codes::NOT_FOUND) => {
                        self.create_and_select(&engine, &name).await?;
                    }
                    exists => {
                        exists.and_then(|()| engine.project().select_workspace(&name))?;
                        self.print_success(&format!("Switched to workspace \"{name}\"."));
                    }
                }
            }
            WorkspaceCommand::Delete { name, force, locking } => {
                let engine = engine.lock_timeout(locking.lock_timeout);
                self.report(&self.progress.during("Deleting", engine.delete_workspace(&name, force)).await?).await;
                self.print_success(&format!("Deleted workspace \"{name}\"."));
            }
        }
        Ok(Exit::Success)
    }

    async fn create_and_select(&self, engine: &Engine, workspace: &Workspace) -> Result<(), Diagnostics> {
        self.report(&self.progress.during("Creating", engine.create_workspace(workspace)).await?).await;
        engine.project().select_workspace(workspace)?;
        self.print_success(&format!("Created and switched to workspace \"{workspace}\"."));
        Ok(())
    }

    /// Copies every workspace's state from the backend of the last `init`, once the user has approved that.
    pub(super) async fn migrate_state(&self, engine: &Engine, args: &Init) -> Result<(), Diagnostics> {
        let migration = self.progress.during("Reading", engine.plan_migration()).await?;
        if migration.workspaces.is_empty() {
            return Ok(());
        }
        for (_, old, new) in &migration.workspaces {
            self.console.print(&format!("{} will be copied to {}\n", one_line(old), one_line(new)));
        }
        let states = counted(migration.workspaces.len(), "state");
        let mut is_approved = args.force_copy;
        if !is_approved && args.input {
            is_approved =
                prompt::confirm(&self.console, &self.interrupt, &format!("Copy {states}?")).await? == Some(true);
        }
        if !is_approved {
            let error = Diagnostic::error("the copy was not approved, so the backend has not changed");
            return Err(error.hint("pass `-force-copy` to go ahead without being asked").into());
        }
        self.report(&self.progress.during("Copying", engine.migrate(&migration)).await?).await;
        self.console.print(&format!(
            "Copied {states}. The old backend keeps its copy, so make sure that nobody goes on using it.\n"
        ));
        Ok(())
    }
}

/// Fails if `TF_WORKSPACE` names another workspace, since selecting this one would then have no effect.
fn check_can_select(workspace: &Workspace) -> Result<(), Diagnostic> {
    match env::var("TF_WORKSPACE") {
        Ok(name) if !name.is_empty() && name != workspace.as_str() => {
            let error = Diagnostic::error(format!(
                "TF_WORKSPACE selects `{}`, which overrides any other choice",
                one_line(name)
            ));
            Err(error.hint("unset the variable, or set it to the same name"))
        }
        _ => Ok(()),
    }
}
