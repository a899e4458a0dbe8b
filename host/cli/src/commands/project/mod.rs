//! The commands that load one project and work on it through the engine. Terraform has all of them too.

mod change;
mod init;
mod inspect;
mod plan_file;
mod providers;
mod state;
mod workspace;

use std::collections::BTreeSet;
use std::env;
use std::path::PathBuf;

use bulkhead_engine::{BackendOptions, Engine, Project, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::{Interrupt, Policy, Sandbox};
use bulkhead_views::Output;
use bulkhead_views::json::events;
use bulkhead_views::render::{self, Secrets};

use super::{CommandResult, Context, Format};
use crate::args::{ApplyFlags, PlanFlags, ProjectCommand, ProvidersCommand, StateCommand, WorkspaceCommand};
use crate::console::Console;
use crate::progress::Progress;
use crate::{Exit, audit, bundled};

/// Loads the project, and runs `command` on it.
pub(super) async fn run(command: ProjectCommand, context: &Context) -> CommandResult {
    if context.format == Format::JsonEvents {
        context.console.print_data(&events::version());
    }
    let policy = Policy::choose(context.operator_policy.as_deref(), &context.working_dir()?)?;
    // Even a project that does not load gets a session, which hides the secrets in the lines that its errors quote.
    let mut session = Session::open(context, policy.clone())?;
    let result = session.run(command, policy, context).await;
    if let Err(diagnostics) = &result {
        session.report(diagnostics).await;
        return Ok(Exit::Failure);
    }
    result
}

fn backend_options(command: &ProjectCommand) -> BackendOptions {
    match command {
        ProjectCommand::Validate(_) | ProjectCommand::Workspace(WorkspaceCommand::Show) => BackendOptions::Unused,
        ProjectCommand::Show(show) if show.file.is_some() => BackendOptions::Unused,
        _ => BackendOptions::Remembered,
    }
}

/// What every command on a project needs. The commands are its methods.
struct Session {
    dir: PathBuf,
    format: Format,
    console: Console,
    interrupt: Interrupt,
    sandbox: Sandbox,
    progress: Progress,
}

impl Session {
    fn open(context: &Context, policy: Policy) -> Result<Self, Diagnostic> {
        let Context { format, console, interrupt, .. } = context;
        let sandbox = bundled::sandbox(policy, interrupt)?;
        let progress =
            Progress::new(console.clone(), interrupt.clone(), sandbox.clone(), *format == Format::JsonEvents);
        let dir = context.working_dir()?;
        Ok(Self { dir, format: *format, console: console.clone(), interrupt: interrupt.clone(), sandbox, progress })
    }

    fn engine(&self, project: Project) -> Result<Engine, Diagnostic> {
        audit::record_project(&project)?;
        let progress = self.progress.clone();
        Ok(Engine::new(project, self.sandbox.clone(), self.interrupt.clone())
            .observer(move |event| progress.record(event)))
    }

    async fn run(&mut self, command: ProjectCommand, policy: Policy, context: &Context) -> CommandResult {
        match &command {
            ProjectCommand::Init(args) => return self.init(args, policy, context).await,
            ProjectCommand::Get { update } => return self.get(*update, policy, context).await,
            _ => {}
        }
        let dir = self.dir.clone();
        let options = backend_options(&command);
        let project = self.interrupt.run_blocking(move || Project::load(&dir, &policy, &options)).await??;
        let engine = self.engine(project)?;
        match command {
            ProjectCommand::Init(_) | ProjectCommand::Get { .. } => {
                unreachable!("these load the project in their own way")
            }
            ProjectCommand::Validate(_) => self.validate(&engine).await,
            ProjectCommand::Plan(args) => self.plan(engine, &args).await,
            ProjectCommand::Apply(args) => self.apply(engine, &args.applying, args.destroy, args.plan.as_deref()).await,
            ProjectCommand::Destroy(args) => self.apply(engine, &args, true, None).await,
            ProjectCommand::Refresh(flags) => {
                let flags = ApplyFlags { auto_approve: true, planning: PlanFlags { refresh_only: true, ..flags } };
                self.apply(engine, &flags, false, None).await
            }
            ProjectCommand::Import(args) => self.import(engine, &args).await,
            ProjectCommand::Output(args) => self.output(&engine, &args).await,
            ProjectCommand::Show(args) => match &args.file {
                Some(file) => self.show_file(&engine, file, args.json).await,
                None => self.show_state(&engine, engine.read_state().await?, args.json).await,
            },
            ProjectCommand::State(StateCommand::List { addresses }) => self.state_list(&engine, &addresses).await,
            ProjectCommand::State(StateCommand::Show { address }) => self.state_show(&engine, &address).await,
            ProjectCommand::State(StateCommand::Mv(args)) => self.state_mv(engine, &args).await,
            ProjectCommand::State(StateCommand::Rm(args)) => self.state_rm(engine, &args).await,
            ProjectCommand::State(StateCommand::Pull) => self.state_pull(&engine).await,
            ProjectCommand::State(StateCommand::Push(args)) => self.state_push(engine, &args).await,
            ProjectCommand::State(StateCommand::ReplaceProvider(args)) => self.replace_provider(engine, &args).await,
            ProjectCommand::Taint(args) => self.set_tainted(engine, &args, true).await,
            ProjectCommand::Untaint(args) => self.set_tainted(engine, &args, false).await,
            ProjectCommand::Workspace(command) => self.workspace(engine, command).await,
            ProjectCommand::Providers { command: None } => self.providers(&engine).await,
            ProjectCommand::Providers { command: Some(ProvidersCommand::Schema { .. }) } => {
                self.provider_schemas(&engine).await
            }
            ProjectCommand::ForceUnlock(args) => self.force_unlock(&engine, &args).await,
        }
    }

    fn require_configuration(&self, project: &Project) -> Result<(), Diagnostic> {
        require_configuration(project, &self.dir)
            .map_err(|error| error.hint("run this in the directory of a configuration, or name one with `-chdir=DIR`"))
    }

    /// Prints a result for people, as a new paragraph.
    async fn print(&self, text: String) {
        self.console.new_paragraph();
        self.write_unless_interrupted(move |console| console.print(&text)).await;
    }

    /// Prints a result for programs.
    async fn print_data(&self, data: String) {
        self.write_unless_interrupted(move |console| console.print_data(&data)).await;
    }

    /// Runs a write that may be larger than a pipe holds. If the reader stops reading, an interrupt still ends the run.
    async fn write_unless_interrupted(&self, write: impl FnOnce(&Console) + Send + 'static) {
        let console = self.console.clone();
        // The exit code will show that there was an interrupt.
        self.interrupt.run_blocking(move || write(&console)).await.ok();
    }

    /// Fails with `diagnostics` if they include an error. Otherwise prints them, since they are all warnings.
    async fn fail_or_warn(&self, diagnostics: Diagnostics) -> Result<(), Diagnostics> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.report(&diagnostics).await;
        Ok(())
    }

    /// Prints `diagnostics`, and then one block of policy that would lift all the denials among them.
    async fn report(&self, diagnostics: &[Diagnostic]) {
        let has_block = matches!(self.format, Format::Text { .. }) && render::denials::need_block(diagnostics);
        if !has_block {
            return self.print_diagnostics(diagnostics).await;
        }

        let (shown, omitted_count) = render::denials::without_hints(diagnostics);
        self.print_diagnostics(&shown).await;
        let policy = self.sandbox.policy();
        self.console.new_paragraph();
        self.console.print_stderr(&render::denials::block(
            policy.file_name(),
            &policy.tables_to_allow(diagnostics),
            omitted_count,
        ));
    }

    /// Prints `diagnostics`. The providers' schemas say which values to hide in the source lines that they quote.
    async fn print_diagnostics(&self, diagnostics: &[Diagnostic]) {
        let quoted_spans: Vec<_> = match self.format {
            Format::Text { .. } => render::quoted_spans(diagnostics).collect(),
            _ => diagnostics.iter().take(render::MAX_SNIPPETS).filter_map(|quoted| quoted.span.as_ref()).collect(),
        };
        let provider_names: BTreeSet<_> =
            quoted_spans.iter().filter_map(|span| Secrets::provider_at(&span.source, span.range.start)).collect();
        let mut secrets = Secrets::default();
        for name in provider_names {
            // A provider that does not load is a separate error, and no reason to withhold these diagnostics.
            if let Ok(provider) = self.sandbox.provider(name).await {
                secrets.learn(name, provider.schema());
            }
        }
        self.format.report(&self.console, diagnostics, &secrets);
    }
}

/// Returns a space and `sentence`, which suggests the next command. Returns nothing under `TF_IN_AUTOMATION`.
fn next_step(sentence: &str) -> String {
    let is_automated = env::var_os("TF_IN_AUTOMATION").is_some_and(|value| !value.is_empty());
    if is_automated { String::new() } else { format!(" {sentence}") }
}
