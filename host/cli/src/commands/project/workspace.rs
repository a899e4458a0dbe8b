//! `workspace`, and the move of all workspaces that `init -migrate-state` makes.

use std::env;

use bulkhead_engine::{Engine, StateCopy};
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
                self.check_can_select(&name)?;
                self.create_and_select(&engine.lock_timeout(locking.lock_timeout), &name, true).await?;
            }
            WorkspaceCommand::Select { name, or_create } => {
                self.check_can_select(&name)?;
                match engine.require_workspace(&name).await {
                    Err(error) if or_create && error.code == Some(codes::NOT_FOUND) => {
                        self.create_and_select(&engine, &name, false).await?;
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

    async fn create_and_select(
        &self,
        engine: &Engine,
        workspace: &Workspace,
        on_purpose: bool,
    ) -> Result<(), Diagnostics> {
        self.report(&self.progress.during("Creating", engine.create_workspace(workspace, on_purpose)).await?).await;
        engine.project().select_workspace(workspace)?;
        self.print_success(&format!("Created and switched to workspace \"{workspace}\"."));
        Ok(())
    }

    /// Copies every workspace's state from the backend of the last `init`, once the user has approved that.
    pub(super) async fn migrate_state(&self, engine: &Engine, args: &Init) -> Result<(), Diagnostics> {
        let migration = self.progress.during("Reading", engine.plan_migration()).await?;
        if migration.copies.is_empty() {
            let warning = Diagnostic::warning(format!("there is no state to copy in {}", one_line(&migration.source)))
                .hint("if it is elsewhere, run `bulkhead init -reconfigure` with the old settings, and migrate again");
            self.report(&[warning]).await;
            return Ok(());
        }
        for StateCopy { old, new, .. } in &migration.copies {
            self.console.print(&format!(
                "{} will be copied to {}\n",
                one_line(old.location()),
                one_line(new.location())
            ));
        }
        let states = counted(migration.copies.len(), "state");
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
        self.console.print(&format!("Copied {states}. Make sure that nobody goes on using the old backend.\n"));
        Ok(())
    }

    /// Fails if selecting `workspace` would have no effect, because `TF_WORKSPACE` decides and does not name it.
    fn check_can_select(&self, workspace: &Workspace) -> Result<(), Diagnostic> {
        let chosen = env::var("TF_WORKSPACE").unwrap_or_default();
        if chosen == workspace.as_str() {
            return Ok(());
        }
        if self.sandbox.policy().is_operator_policy() {
            let error = Diagnostic::error("under an operator's policy, only TF_WORKSPACE selects a workspace");
            return Err(error.hint("set that variable to the same name"));
        }
        if !chosen.is_empty() {
            let summary = format!("TF_WORKSPACE selects `{}`, which overrides any other choice", one_line(chosen));
            return Err(Diagnostic::error(summary).hint("unset the variable, or set it to the same name"));
        }
        Ok(())
    }
}
