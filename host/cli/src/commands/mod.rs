//! Runs the command that the user has typed.

mod add;
mod exec;
mod format;
mod install;
mod mirror;
mod plugin;
mod policy;
mod project;
mod reconcile;
mod version;

use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_devtools::PluginCommands;
use bulkhead_engine::project_dir;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::Interrupt;
use bulkhead_views::Output;
use bulkhead_views::render::Secrets;

use self::format::Format;
use crate::args::{self, Cli, Command};
use crate::console::Console;
use crate::{Exit, audit, bundled, logging};

/// The result of a command. An error has not been shown to the user yet.
type CommandResult = Result<Exit, Diagnostics>;

/// What every command gets: the global options, the console and the interrupt.
struct Context {
    chdir: PathBuf,
    operator_policy: Option<PathBuf>,
    audit_log: Option<PathBuf>,
    format: Format,
    console: Console,
    interrupt: Interrupt,
}

/// Runs a command and reports its errors. Returns an error only if the command could not be started.
pub(crate) fn run(cli: Cli, console: Console, interrupt: Interrupt) -> CommandResult {
    let format = Format::of(&cli.command, cli.compact_warnings);
    let chdir = cli.chdir.unwrap_or_else(|| ".".into());
    let audit_log = cli.audit.filter(|path| !path.as_os_str().is_empty());
    let context = Context { chdir, operator_policy: cli.policy, audit_log, format, console, interrupt };
    let exit = match cli.command {
        Command::Project(command) => context.block_on(context.audited(project::run(command, &context)))?,
        Command::Mirror(args) => context.block_on(mirror::run(&args, &context))?,
        Command::Plugin(command) => context.block_on(context.audited(plugin::run(command, &context)))?,
        Command::Policy(command) => context.block_on(policy::run(command, &context))?,
        Command::Version { json } => context.block_on(async { version::run(json, &context) })?,
        Command::Completions { shell } => context.block_on(async {
            context.console.print_data(&args::completions(shell));
            Ok(Exit::Success)
        })?,
        // A signal is the normal way to end `reconcile`, so it is no failure.
        Command::Reconcile(args) => return context.block_on(context.audited(reconcile::run(args, &context))),
        Command::Exec(args) => return Ok(exec::run(args, context)),
    };
    Ok(if context.interrupt.is_stopped() { Exit::Failure } else { exit })
}

impl Context {
    /// Returns the directory to work in, and fails if it cannot be used.
    fn working_dir(&self) -> Result<PathBuf, Diagnostic> {
        project_dir(&self.chdir)
    }

    fn plugin_commands(&self) -> Result<PluginCommands, Diagnostic> {
        Ok(PluginCommands {
            dir: self.working_dir()?,
            policy: self.operator_policy.clone(),
            console: Arc::new(self.console.clone()),
            interrupt: self.interrupt.clone(),
            bundled: bundled::PROVIDERS,
            sandbox_builder: bundled::sandbox_builder,
        })
    }

    /// Opens the audit log, if the user has asked for one, and then runs a `command` that uses providers.
    async fn audited(&self, command: impl Future<Output = CommandResult>) -> CommandResult {
        audit::open(self.audit_log.as_deref(), self.operator_policy.as_deref())?;
        command.await
    }

    /// Starts logging and the async runtime, runs `command`, and reports its errors.
    fn block_on(&self, command: impl Future<Output = CommandResult>) -> CommandResult {
        logging::install()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build();
        let runtime = runtime.map_err(|error| Diagnostic::error(format!("cannot start threads: {error}")))?;
        let exit = runtime.block_on(command).unwrap_or_else(|diagnostics| {
            self.format.report(&self.console, &diagnostics, &Secrets::default());
            Exit::Failure
        });
        // After an interrupt, a thread may still be compiling, or waiting for a line on stdin.
        runtime.shutdown_background();
        Ok(exit)
    }
}
