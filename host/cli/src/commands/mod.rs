//! The commands, and the session in which each of them runs.

mod change;
mod check;
mod format;
mod inspect;
mod mirror;
mod plugin;
mod saved;
mod state;

use std::collections::BTreeSet;
use std::env;
use std::path::{Path, PathBuf};

use bulkhead_engine::{BackendOptions, Engine, Project, project_dir, require_configuration};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::{Interrupt, Policy, Sandbox};
use bulkhead_views::Output;
use bulkhead_views::json::events;
use bulkhead_views::render::{self, Secrets};

use self::format::Format;
use crate::args::{Cli, Command, State};
use crate::console::Console;
use crate::progress::Progress;
use crate::{Exit, bundled};

type Outcome = Result<Exit, Diagnostics>;

/// Runs the command, and reports whatever goes wrong.
pub(crate) async fn run(cli: Cli, console: &Console, interrupt: &Interrupt) -> Exit {
    let format = Format::of(&cli.command, cli.compact_warnings);
    if format == Format::Events {
        console.print_data(&events::version());
    }
    start(cli, format, console, interrupt).await.unwrap_or_else(|diagnostics| {
        format.report(console, &diagnostics, &Secrets::default());
        Exit::Failure
    })
}

/// What this returns as an error has not been reported yet.
async fn start(cli: Cli, format: Format, console: &Console, interrupt: &Interrupt) -> Outcome {
    if let Command::Completions { shell } = cli.command {
        console.print_data(&crate::args::completions(shell));
        return Ok(Exit::Success);
    }
    let dir = project_dir(cli.chdir.as_deref().unwrap_or(Path::new(".")))?;
    if let Command::Reconcile(args) = cli.command {
        return crate::reconcile::run(args, &dir, cli.policy, console, interrupt).await;
    }
    if let Command::Plugin(command) = cli.command {
        return plugin::run(command, dir, cli.policy, console, interrupt).await;
    }
    let policy = Policy::choose(cli.policy.as_deref(), &dir)?;
    if let Command::Mirror { dir: mirror } = &cli.command {
        return mirror::run(mirror, &dir, policy, console, interrupt).await;
    }
    let (loading, options) = (dir.clone(), backend_options(&cli.command));
    let load = move || (Project::load(&loading, &policy, &options), policy);
    let (project, policy) = interrupt.run_blocking(load).await?;

    let sandbox = bundled::sandbox(policy, interrupt)?;
    let progress = Progress::new(console.clone(), interrupt.clone(), sandbox.clone(), format == Format::Events);
    let session = Session { dir, format, console: console.clone(), interrupt: interrupt.clone(), sandbox, progress };

    match async { session.run(cli.command, session.engine(project?)).await }.await {
        Ok(exit) => Ok(exit),
        Err(diagnostics) => {
            session.report(&diagnostics).await;
            Ok(Exit::Failure)
        }
    }
}

fn backend_options(command: &Command) -> BackendOptions {
    match command {
        Command::Init(init) if init.backend => {
            BackendOptions::Init { config: init.backend_config.clone(), reconfigure: init.reconfigure }
        }
        Command::Init(_) | Command::Validate(_) => BackendOptions::Unused,
        Command::Show(show) if show.file.is_some() => BackendOptions::Unused,
        _ => BackendOptions::Remembered,
    }
}

/// What every command has at hand.
struct Session {
    dir: PathBuf,
    format: Format,
    console: Console,
    interrupt: Interrupt,
    sandbox: Sandbox,
    progress: Progress,
}

impl Session {
    fn engine(&self, project: Project) -> Engine {
        let progress = self.progress.clone();
        Engine::new(project, self.sandbox.clone(), self.interrupt.clone())
            .observer(move |event| progress.observe(event))
    }

    async fn run(&self, command: Command, engine: Engine) -> Outcome {
        match command {
            Command::Init(args) if args.backend => self.init(&engine).await,
            Command::Init(_) | Command::Validate(_) => self.validate(&engine).await,
            Command::Plan(args) => self.plan(engine, &args).await,
            Command::Apply(args) => self.apply(engine, &args.rest, args.destroy, args.plan.as_deref()).await,
            Command::Destroy(args) => self.apply(engine, &args, true, None).await,
            Command::Import(args) => self.import(engine, &args).await,
            Command::Output(args) => self.output(&engine, &args).await,
            Command::Show(args) => match &args.file {
                Some(file) => self.show_file(&engine, file, args.json).await,
                None => self.show_state(&engine, &engine.read_state().await?, args.json).await,
            },
            Command::State(State::List { addresses }) => self.state_list(&engine, &addresses).await,
            Command::State(State::Show { address }) => self.state_show(&engine, &address).await,
            Command::State(State::Mv(args)) => self.state_mv(engine, &args).await,
            Command::State(State::Rm(args)) => self.state_rm(engine, &args).await,
            Command::State(State::Pull) => self.state_pull(&engine).await,
            Command::State(State::Push(args)) => self.state_push(engine, &args).await,
            Command::Exec(_) => unreachable!("`main` runs it, before any thread is started"),
            Command::ForceUnlock(args) => self.force_unlock(&engine, &args).await,
            Command::Completions { .. } | Command::Mirror { .. } | Command::Plugin(_) | Command::Reconcile(_) => {
                unreachable!("it needs no session")
            }
        }
    }

    fn require_configuration(&self, engine: &Engine) -> Result<(), Diagnostic> {
        require_configuration(engine.project(), &self.dir)
            .map_err(|error| error.hint("run this in the directory of a configuration, or name one with `-chdir=DIR`"))
    }

    /// Prints a result that may be more than a pipe holds. If its reader stops reading, an interrupt
    /// still ends the run.
    async fn print(&self, text: String) {
        self.console.new_paragraph();
        self.write(move |console| console.print(&text)).await;
    }

    /// The same for data.
    async fn print_data(&self, data: String) {
        self.write(move |console| console.print_data(&data)).await;
    }

    async fn write(&self, write: impl FnOnce(&Console) + Send + 'static) {
        let console = self.console.clone();
        // The exit code tells of an interrupt.
        let _ = self.interrupt.run_blocking(move || write(&console)).await;
    }

    /// Prints warnings and lets the command go on, or hands errors back to end it.
    async fn check(&self, diagnostics: Diagnostics) -> Result<(), Diagnostics> {
        if diagnostics.has_errors() {
            return Err(diagnostics);
        }
        self.report(&diagnostics).await;
        Ok(())
    }

    async fn report(&self, diagnostics: &[Diagnostic]) {
        let spans: Vec<_> = match self.format {
            Format::Text { .. } => render::quoted_spans(diagnostics).collect(),
            _ => diagnostics.iter().take(render::MAX_SNIPPETS).filter_map(|it| it.span.as_ref()).collect(),
        };
        let providers: BTreeSet<_> =
            spans.iter().filter_map(|span| Secrets::provider_at(&span.source, span.range.start)).collect();
        let mut secrets = Secrets::default();
        for name in providers {
            // A provider that does not load is an error of its own, and no reason to hold these back.
            if let Ok(provider) = self.sandbox.provider(name).await {
                secrets.learn(name, provider.schema());
            }
        }
        self.format.report(&self.console, diagnostics, &secrets);
    }
}

/// A sentence on what to type next, unless a program does the typing.
fn advice(sentence: &str) -> String {
    let is_automated = env::var_os("TF_IN_AUTOMATION").is_some_and(|value| !value.is_empty());
    if is_automated { String::new() } else { format!(" {sentence}") }
}
