//! `plan`, `apply`, `destroy` and `import`, which run under the state lock.

use std::env;
use std::io::{self, IsTerminal};
use std::path::Path;

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{Engine, LockedPlan, Plan, PlanMode, PlanOptions, Variables};
use bulkhead_model::{Diagnostic, Diagnostics, shell_word};
use bulkhead_views::json::events;
use bulkhead_views::render::style::{GREEN, paint};
use bulkhead_views::render::text::one_line;
use bulkhead_views::{Output, render};

use super::{Format, Outcome, Session, advice};
use crate::{Exit, args, prompt};

impl Session {
    pub(super) async fn plan(&self, engine: Engine, args: &args::Plan) -> Outcome {
        args.out.iter().try_for_each(|file| self.reserve(&engine, file))?;
        let locked = self.make_plan(engine, &args.planning, args.destroy, false).await?;
        let (text, is_empty) = (self.describe(&locked), locked.plan().is_empty());
        let mut diagnostics = locked.plan().diagnostics.clone();
        diagnostics.extend(args.out.as_ref().and_then(|file| self.write_plan(file, &locked.save()).err()));
        // The lock goes first, so that a pager does not keep it.
        diagnostics.extend(locked.release().await);
        self.present(text).await;
        self.check(diagnostics).await?;
        if let Some(file) = args.out.as_ref().filter(|_| self.format != Format::Events) {
            let file = one_line(file.display());
            let next = advice(&format!("To apply it: bulkhead apply {}", shell_word(&file)));
            self.console.new_paragraph();
            self.console.say(&format!("Saved the plan in {file}.{next}\n"));
        }
        Ok(if args.detailed_exitcode && !is_empty { Exit::Changes } else { Exit::Success })
    }

    /// Applies the plan that is `saved` in a file, or else a new one.
    pub(super) async fn apply(
        &self,
        engine: Engine,
        args: &args::Destroy,
        destroy: bool,
        saved: Option<&Path>,
    ) -> Outcome {
        let locked = match saved {
            Some(file) => {
                let locked = self.resume(engine, file, &args.planning, destroy).await?;
                if self.format == Format::Events {
                    self.print_data(events::changes(locked.plan())).await;
                }
                self.report(&locked.plan().diagnostics).await;
                locked
            }
            None => self.approved_plan(engine, args, destroy).await?,
        };
        let destroy = locked.plan().mode == PlanMode::Destroy;
        let title = if destroy { "Destroying" } else { "Applying" };
        if self.format == Format::Events {
            let applied = self.progress.during(title, locked.apply()).await;
            self.console.print_data(&events::applied(&applied, destroy));
            return self.check(applied.diagnostics).await.map(|()| Exit::Success);
        }
        self.console.new_paragraph();
        let applied = self.progress.during(title, locked.apply()).await;
        self.console.new_paragraph();
        // This above all must be seen after an interrupt, so it does not give way to one.
        self.console.print(&render::plan::applied(&applied, destroy));
        self.check(applied.diagnostics).await?;
        self.print_outputs(&applied.outputs).await;
        Ok(Exit::Success)
    }

    pub(super) async fn import(&self, engine: Engine, args: &args::Import) -> Outcome {
        self.require_configuration(&engine)?;
        let (engine, variables) = self.prepare(engine, &args.run).await?;
        let warnings = self.progress.during("Importing", engine.import(variables, &args.address, &args.id)).await?;
        self.check(warnings).await?;
        let news = paint(GREEN.bold(), format!("Imported {}.", one_line(&args.address)));
        self.console.print(&format!("{news}{}\n", advice("Run `bulkhead plan` to compare it with the configuration.")));
        Ok(Exit::Success)
    }

    async fn make_plan(
        &self,
        engine: Engine,
        args: &args::Planning,
        destroy: bool,
        for_apply: bool,
    ) -> Result<LockedPlan, Diagnostics> {
        let conflict = |flags: &str| Err(Diagnostic::error(format!("{flags} cannot be combined")).into());
        let skip_refresh = args.refresh == Some(false);
        let mode = match (destroy, args.refresh_only) {
            (true, true) => return conflict("a destroy and `-refresh-only`"),
            (true, _) if !args.replace.is_empty() => return conflict("a destroy and `-replace`"),
            (_, true) if skip_refresh => return conflict("`-refresh-only` and `-refresh=false`"),
            (true, _) => PlanMode::Destroy,
            (_, true) => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        };
        if !destroy {
            self.require_configuration(&engine)?;
        }
        let (engine, variables) = self.prepare(engine, &args.run).await?;
        let (targets, replace) = (args.target.clone(), args.replace.clone());
        let options = PlanOptions { mode, skip_refresh, targets, replace, for_apply };
        self.progress.during("Planning", engine.plan(variables, options)).await
    }

    async fn approved_plan(
        &self,
        engine: Engine,
        args: &args::Destroy,
        destroy: bool,
    ) -> Result<LockedPlan, Diagnostics> {
        if self.format == Format::Events && !args.auto_approve {
            let refusal = Diagnostic::error("with `-json`, nobody can be asked for approval");
            return Err(refusal.hint("pass `-auto-approve`, or apply a saved plan").into());
        }
        let locked = self.make_plan(engine, &args.planning, destroy, true).await?;
        self.present(self.describe(&locked)).await;
        if let Err(mut refusal) = self.approve(locked.plan(), args, destroy).await {
            refusal.extend(locked.release().await);
            return Err(refusal);
        }
        Ok(locked)
    }

    /// A plan in the session's format, for [`Self::present`].
    fn describe(&self, locked: &LockedPlan) -> String {
        let plan = locked.plan();
        match self.format {
            Format::Events => {
                events::drift(plan) + &events::changes(plan) + &events::planned(plan, locked.prior_state())
            }
            _ => render::plan::plan(plan),
        }
    }

    async fn present(&self, plan: String) {
        if self.format == Format::Events { self.print_data(plan).await } else { self.print(plan).await }
    }

    /// Succeeds if a plan that has been shown is to be applied.
    async fn approve(&self, plan: &Plan, args: &args::Destroy, destroy: bool) -> Result<(), Diagnostics> {
        if !plan.can_be_applied() {
            return Err(plan.diagnostics.clone());
        }
        // The apply ends with the errors, where they will be seen.
        self.report(&plan.diagnostics.iter().filter(|it| !it.is_error()).cloned().collect::<Vec<_>>()).await;
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        if plan.is_empty() || args.auto_approve {
            return Ok(());
        }
        if !args.planning.run.input {
            let refusal = Diagnostic::error("the plan needs approval, and input is turned off");
            return Err(refusal.hint("pass `-auto-approve` to go ahead without being asked").into());
        }
        let action = if destroy { "Destroy all of this" } else { "Apply these changes" };
        Ok(prompt::approval(&self.console, &self.interrupt, &format!("{action}?")).await?)
    }

    /// Gives the engine its settings, and keeps providers away from the variable files.
    pub(super) fn tune(&self, engine: Engine, args: &args::Run) -> Engine {
        for argument in &args.variables.0 {
            if let VariableArg::File(file) = argument {
                self.sandbox.hide(&self.dir.join(file));
            }
        }
        args.parallelism.into_iter().fold(engine.lock_timeout(args.locking.lock_timeout), Engine::parallelism)
    }

    /// Tunes the engine, and gives the variables their values.
    async fn prepare(&self, engine: Engine, args: &args::Run) -> Result<(Engine, Variables), Diagnostics> {
        let engine = self.tune(engine, args);
        // A variable file can be a pipe that nobody writes to.
        let (dir, arguments) = (self.dir.clone(), args.variables.0.clone());
        let gather = move || (Inputs::gather(engine.project().module(), &dir, env::vars_os(), &arguments), engine);
        let (inputs, engine) = self.interrupt.run_blocking(gather).await?;
        let (mut inputs, module) = (inputs?, engine.project().module());
        self.report(inputs.warnings()).await;

        if args.input && self.format != Format::Events && io::stdin().is_terminal() {
            for variable in inputs.missing(module) {
                let Some(answer) = prompt::variable(&self.console, &self.interrupt, variable).await? else { break };
                inputs.answer(variable, &answer)?;
            }
        }
        let variables = inputs.values(module)?;
        Ok((engine, variables))
    }
}
