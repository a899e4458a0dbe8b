//! `plan`, `apply`, `destroy` and `import`, which run under the state lock.

use std::env;
use std::io::{self, IsTerminal};

use bulkhead_config::{Inputs, VariableArg};
use bulkhead_engine::{Engine, LockedPlan, Plan, PlanMode, PlanOptions, Variables};
use bulkhead_model::{Diagnostic, Diagnostics};

use super::{Outcome, Session, interruptible};
use crate::render::style::{GREEN, paint};
use crate::render::text::one_line;
use crate::{Exit, args, prompt, render};

impl Session {
    pub(super) async fn plan(&self, engine: Engine, args: &args::Plan) -> Outcome {
        let locked = self.make_plan(engine, &args.planning, args.destroy, false).await?;
        let plan = locked.plan();
        let (text, is_empty) = (render::plan::plan(plan), plan.is_empty());
        let mut diagnostics = plan.diagnostics.clone();
        // The lock goes first, so that a pager does not keep it.
        diagnostics.extend(locked.release().await);
        self.print(text).await;
        self.check(diagnostics).await?;
        Ok(if args.detailed_exitcode && !is_empty { Exit::Changes } else { Exit::Success })
    }

    pub(super) async fn apply(&self, engine: Engine, args: &args::Destroy, destroy: bool) -> Outcome {
        let locked = self.make_plan(engine, &args.planning, destroy, true).await?;
        if let Err(mut refusal) = self.approve(locked.plan(), args, destroy).await {
            refusal.extend(locked.release().await);
            return Err(refusal);
        }
        self.console.new_paragraph();
        let applied = self.progress.during(if destroy { "Destroying" } else { "Applying" }, locked.apply()).await;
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
        self.console.print(&format!("{news} Run `bulkhead plan` to compare it with the configuration.\n"));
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
        let mode = match (destroy, args.refresh_only) {
            (true, true) => return conflict("a destroy and `-refresh-only`"),
            (true, _) if !args.replace.is_empty() => return conflict("a destroy and `-replace`"),
            (_, true) if !args.refresh => return conflict("`-refresh-only` and `-refresh=false`"),
            (true, _) => PlanMode::Destroy,
            (_, true) => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        };
        if !destroy {
            self.require_configuration(&engine)?;
        }
        let (engine, variables) = self.prepare(engine, &args.run).await?;
        let (targets, replace) = (args.target.clone(), args.replace.clone());
        let options = PlanOptions { mode, skip_refresh: !args.refresh, targets, replace, for_apply };
        self.progress.during("Planning", engine.plan(variables, options)).await
    }

    /// Shows a plan, and succeeds if it is to be applied.
    async fn approve(&self, plan: &Plan, args: &args::Destroy, destroy: bool) -> Result<(), Diagnostics> {
        self.print(render::plan::plan(plan)).await;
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

    /// Gives the engine its settings, and the variables their values.
    async fn prepare(&self, engine: Engine, args: &args::Run) -> Result<(Engine, Variables), Diagnostics> {
        for argument in &args.variables.0 {
            if let VariableArg::File(file) = argument {
                self.sandbox.protect(&self.dir.join(file));
            }
        }
        let mut engine = engine.lock_timeout(args.locking.lock_timeout);
        if let Some(operations) = args.parallelism {
            engine = engine.parallelism(operations);
        }
        // A variable file can be a pipe that nobody writes to.
        let (dir, arguments) = (self.dir.clone(), args.variables.0.clone());
        let gather = move || (Inputs::gather(engine.project().module(), &dir, env::vars_os(), &arguments), engine);
        let (inputs, engine) = interruptible(&self.interrupt, gather).await?;
        let (mut inputs, module) = (inputs?, engine.project().module());
        self.report(inputs.warnings()).await;

        if args.input && io::stdin().is_terminal() {
            for variable in inputs.missing(module) {
                let Some(answer) = prompt::variable(&self.console, &self.interrupt, variable).await? else { break };
                inputs.answer(variable, &answer)?;
            }
        }
        let variables = inputs.values(module)?;
        Ok((engine, variables))
    }
}
