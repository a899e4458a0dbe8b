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

use super::{CommandResult, Format, Session, next_step};
use crate::args::{self, ApplyFlags, PlanFlags, RunFlags};
use crate::{Exit, prompt};

impl Session {
    pub(super) async fn plan(&self, engine: Engine, args: &args::Plan) -> CommandResult {
        if let Some(file) = &args.out {
            self.prepare_plan_file(&engine, file)?;
        }
        let options = plan_options(&args.planning, args.destroy)?;
        self.progress.set_concise(args.planning.concise);
        let locked = self.make_plan(engine.takes_lock(args.lock), &args.planning.run, options).await?;
        let rendered = self.render_plan(&locked);
        let has_changes = !locked.plan().is_empty();
        let mut diagnostics = locked.plan().diagnostics.clone();
        if let Some(file) = &args.out
            && let Err(error) = self.write_plan_file(file, &locked.save())
        {
            diagnostics.push(error);
        }
        // The lock is released before the plan is printed, so that a pager does not keep the state locked.
        diagnostics.extend(locked.release().await);
        self.print_plan(rendered).await;
        self.fail_or_warn(diagnostics).await?;

        if let Some(file) = &args.out
            && self.format != Format::JsonEvents
        {
            let file = one_line(file.display());
            let next = next_step(&format!("To apply it: bulkhead apply {}", shell_word(&file)));
            self.console.new_paragraph();
            self.console.print_stderr(&format!("Saved the plan in {file}.{next}\n"));
        }
        Ok(if args.detailed_exitcode && has_changes { Exit::Changes } else { Exit::Success })
    }

    /// Applies the plan in `plan_file` if there is one, and otherwise a new plan.
    pub(super) async fn apply(
        &self,
        engine: Engine,
        flags: &ApplyFlags,
        destroy: bool,
        plan_file: Option<&Path>,
    ) -> CommandResult {
        self.progress.set_concise(flags.planning.concise);
        let locked = match plan_file {
            Some(file) => {
                let locked = self.load_plan_file(engine, file, &flags.planning, destroy).await?;
                if self.format == Format::JsonEvents {
                    self.print_data(events::changes(locked.plan())).await;
                }
                self.report(&locked.plan().diagnostics).await;
                locked
            }
            None => self.make_approved_plan(engine, flags, destroy).await?,
        };
        let is_destroy = locked.plan().mode == PlanMode::Destroy;
        let title = if is_destroy { "Destroying" } else { "Applying" };
        if self.format == Format::JsonEvents {
            let applied = self.progress.during(title, locked.apply()).await;
            self.console.print_data(&events::applied(&applied, is_destroy));
            self.fail_or_warn(applied.diagnostics).await?;
            return Ok(Exit::Success);
        }
        self.console.new_paragraph();
        let applied = self.progress.during(title, locked.apply()).await;
        self.console.new_paragraph();
        // The result matters most after an interrupt, which would make `self.print` skip it.
        self.console.print(&render::plan::applied(&applied, is_destroy));
        self.fail_or_warn(applied.diagnostics).await?;
        self.print_outputs(&applied.outputs).await;
        Ok(Exit::Success)
    }

    pub(super) async fn import(&self, engine: Engine, args: &args::Import) -> CommandResult {
        self.require_configuration(engine.project())?;
        let engine = self.configure_engine(engine, &args.run);
        let variables = self.resolve_variables(&engine, &args.run).await?;
        let warnings = self.progress.during("Importing", engine.import(variables, &args.address, &args.id)).await?;
        self.fail_or_warn(warnings).await?;
        let message = paint(GREEN.bold(), format!("Imported {}.", one_line(&args.address)));
        let next = next_step("Run `bulkhead plan` to compare it with the configuration.");
        self.console.print(&format!("{message}{next}\n"));
        Ok(Exit::Success)
    }

    async fn make_plan(
        &self,
        engine: Engine,
        flags: &RunFlags,
        options: PlanOptions,
    ) -> Result<LockedPlan, Diagnostics> {
        if options.mode != PlanMode::Destroy {
            self.require_configuration(engine.project())?;
        }
        let engine = self.configure_engine(engine, flags);
        let variables = self.resolve_variables(&engine, flags).await?;
        self.progress.during("Planning", engine.plan(variables, options)).await
    }

    /// Makes a plan, prints it, and gets the approval to apply it.
    async fn make_approved_plan(
        &self,
        engine: Engine,
        flags: &ApplyFlags,
        destroy: bool,
    ) -> Result<LockedPlan, Diagnostics> {
        if self.format == Format::JsonEvents && !flags.auto_approve {
            let error = Diagnostic::error("with `-json`, nobody can be asked for approval");
            return Err(error.hint("pass `-auto-approve`, or apply a saved plan").into());
        }
        let options = PlanOptions { for_apply: true, ..plan_options(&flags.planning, destroy)? };
        let locked = self.make_plan(engine, &flags.planning.run, options).await?;
        self.print_plan(self.render_plan(&locked)).await;
        if let Err(mut errors) = self.get_approval(locked.plan(), flags, destroy).await {
            errors.extend(locked.release().await);
            return Err(errors);
        }
        Ok(locked)
    }

    /// Renders a plan in the session's format, for [`Self::print_plan`].
    fn render_plan(&self, locked: &LockedPlan) -> String {
        let plan = locked.plan();
        if self.format == Format::JsonEvents {
            events::drift(plan) + &events::changes(plan) + &events::planned(plan, locked.prior_state())
        } else {
            render::plan::plan(plan)
        }
    }

    async fn print_plan(&self, rendered: String) {
        if self.format == Format::JsonEvents { self.print_data(rendered).await } else { self.print(rendered).await }
    }

    /// Succeeds if `plan`, which the user has seen, is to be applied.
    async fn get_approval(&self, plan: &Plan, flags: &ApplyFlags, destroy: bool) -> Result<(), Diagnostics> {
        if !plan.can_be_applied() {
            return Err(plan.diagnostics.clone());
        }
        // Any errors are printed at the end of the apply, where the user will see them.
        let warnings: Vec<_> = plan.diagnostics.iter().filter(|diagnostic| !diagnostic.is_error()).cloned().collect();
        self.report(&warnings).await;
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        if plan.is_empty() || flags.auto_approve {
            return Ok(());
        }
        if !flags.planning.run.input {
            let error = Diagnostic::error("the plan needs approval, and input is turned off");
            return Err(error.hint("pass `-auto-approve` to go ahead without being asked").into());
        }
        let question = if destroy { "Destroy all of this?" } else { "Apply these changes?" };
        Ok(prompt::require_approval(&self.console, &self.interrupt, question).await?)
    }

    /// Gives the engine its settings, and hides the variable files from the providers.
    pub(super) fn configure_engine(&self, engine: Engine, flags: &RunFlags) -> Engine {
        for argument in &flags.variables.in_order {
            if let VariableArg::File(file) = argument {
                engine.hide(&self.dir.join(file));
            }
        }
        let engine = engine.lock_timeout(flags.locking.lock_timeout);
        match flags.parallelism {
            Some(parallelism) => engine.parallelism(parallelism),
            None => engine,
        }
    }

    /// Returns the values of the root module's variables. On a terminal, prompts for those that are missing.
    async fn resolve_variables(&self, engine: &Engine, flags: &RunFlags) -> Result<Variables, Diagnostics> {
        let gather = {
            let engine = engine.clone();
            let dir = self.dir.clone();
            let arguments = flags.variables.in_order.clone();
            move || Inputs::gather(engine.project().module(), &dir, env::vars_os(), &arguments)
        };
        // A variable file can be a pipe that nobody writes to, so an interrupt must be able to end the wait.
        let mut inputs = self.interrupt.run_blocking(gather).await??;
        self.report(inputs.warnings()).await;

        let module = engine.project().module();
        if flags.input && self.format != Format::JsonEvents && io::stdin().is_terminal() {
            for variable in inputs.missing(module) {
                let Some(answer) = prompt::ask_for_variable(&self.console, &self.interrupt, variable).await? else {
                    break;
                };
                inputs.answer(variable, &answer)?;
            }
        }
        inputs.values(module)
    }
}

/// Turns the flags into the options of a plan, and fails if they contradict each other.
fn plan_options(flags: &PlanFlags, destroy: bool) -> Result<PlanOptions, Diagnostic> {
    let conflict = |flags: &str| Err(Diagnostic::error(format!("{flags} cannot be combined")));
    let skip_refresh = flags.refresh == Some(false);
    let mode = match (destroy, flags.refresh_only) {
        (true, true) => return conflict("a destroy and `-refresh-only`"),
        (true, false) if !flags.replace.is_empty() => return conflict("a destroy and `-replace`"),
        (false, true) if !flags.replace.is_empty() => return conflict("a refresh and `-replace`"),
        (false, true) if skip_refresh => return conflict("`-refresh-only` and `-refresh=false`"),
        (true, false) => PlanMode::Destroy,
        (false, true) => PlanMode::RefreshOnly,
        (false, false) => PlanMode::Normal,
    };
    Ok(PlanOptions {
        mode,
        skip_refresh,
        targets: flags.target.clone(),
        replace: flags.replace.clone(),
        for_apply: false,
    })
}
