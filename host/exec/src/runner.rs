//! One run of `bulkhead exec`: finds the state that the tool will use, locks it, and runs the tool.

use std::ffi::OsString;
use std::path::{self, Path, PathBuf};
use std::process::ExitStatus;
use std::sync::Arc;
use std::time::SystemTime;
use std::{env, slice};

use bulkhead_engine::{ForeignState, project_dir};
use bulkhead_model::{Diagnostic, Diagnostics, printable, shell_word};
use bulkhead_provider::{Interrupt, Policy};
use bulkhead_state::{Backend, Guard, LockInfo, LockRequest, StateError};
use bulkhead_sys::signals::ABORT_GRACE_PERIOD;
use bulkhead_views::{Output, render};
use tokio::process::Command;

use crate::command_line::{self, CommandLine};
use crate::supervisor::{self, LockSupervisor};
use crate::{child, process_tree, stale_lock};

/// The Terraform or OpenTofu command to run.
pub struct Request {
    /// The tool's name or path.
    pub program: OsString,
    /// The tool's arguments.
    pub arguments: Vec<OsString>,
    /// The directory that the tool starts in, before its own `-chdir`.
    pub dir: PathBuf,
    /// The operator's policy file, if `-policy` names one.
    pub policy: Option<PathBuf>,
    /// The audit log, if `-audit` names one.
    pub audit_log: Option<PathBuf>,
}

/// Runs the command, and ends this process as the command ended. Returns only after it has reported an error.
///
/// This function forks, so no thread may have been started yet. It calls `start_logging` after the fork.
pub fn run(
    request: Request,
    console: Arc<dyn Output>,
    interrupt: Interrupt,
    start_logging: fn() -> Result<(), Diagnostic>,
) {
    let runner = Runner { request, console, interrupt };
    match runner.fork_and_run(start_logging) {
        Ok(status) => supervisor::exit_with(status),
        Err(diagnostics) => runner.report(&diagnostics),
    }
}

struct Runner {
    request: Request,
    console: Arc<dyn Output>,
    interrupt: Interrupt,
}

/// A command that needs the state lock, and the state that it will use.
struct LockingCommand {
    line: CommandLine,
    /// The directory that the tool works in, after its `-chdir`.
    dir: PathBuf,
    state: ForeignState,
    backend: Backend,
}

impl Runner {
    fn fork_and_run(&self, start_logging: fn() -> Result<(), Diagnostic>) -> Result<ExitStatus, Diagnostics> {
        let cannot_start = |error| Diagnostic::error(format!("cannot start: {error}"));
        let mut supervisor = LockSupervisor::fork(self.interrupt.clone()).map_err(cannot_start)?;
        start_logging()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(cannot_start)?;
        let result = runtime.block_on(self.run(&mut supervisor));
        runtime.shutdown_background();
        result
    }

    async fn run(&self, supervisor: &mut LockSupervisor) -> Result<ExitStatus, Diagnostics> {
        let Request { program, arguments, dir, policy, .. } = &self.request;
        if !command_line::is_tool(program) {
            return Err(Diagnostic::error(format!("`bulkhead exec` runs `tofu` or `terraform`, not {program:?}"))
                .detail("Bulkhead cannot tell which state another program uses.")
                .hint("have that program call `bulkhead exec -- tofu …`")
                .into());
        }
        let line = CommandLine::parse(arguments, |name| env::var_os(name))?;
        let dir = project_dir(&dir.join(&line.chdir))?;
        let Some(operation) = line.lock_operation() else {
            return Ok(self.run_child(&line, arguments, supervisor, None).await?);
        };
        line.check_can_be_locked()?;

        let policy = match policy {
            Some(file) => Some(Policy::from_operator(file, &dir)?),
            None => None,
        };
        let state = self.find_state(&line, &dir).await?;
        let backend = state.open(policy.as_ref()).map_err(explain_cannot_lock)?;
        let command = LockingCommand { line, dir, state, backend };
        match self.lock_and_run(&command, operation, supervisor).await? {
            Some(status) => Ok(status),
            None => Ok(self.run_with_tools_own_lock(&command, supervisor).await?),
        }
    }

    /// Takes the state lock, runs the tool, and releases the lock.
    /// Returns `None`, and has not run the tool, if the tool must take the lock itself.
    async fn lock_and_run(
        &self,
        command: &LockingCommand,
        operation: &'static str,
        supervisor: &mut LockSupervisor,
    ) -> Result<Option<ExitStatus>, Diagnostics> {
        let LockingCommand { line, state, backend, .. } = command;
        if state.tool_must_create_state() && self.is_state_missing(backend).await {
            return Ok(None);
        }

        let request = LockRequest { operation, timeout: line.lock_timeout()? };
        let cancel = self.interrupt.token();
        let locking = backend.guard(request, line.overwrites_state(), &cancel, |holder| self.report_waiting(holder));
        let guard = match self.with_abort_timeout("taking the lock", locking).await? {
            Ok(guard) => guard,
            // An earlier migration leaves the local state file empty.
            Err(StateError::Emptied { .. }) if line.migrates_state() => return Ok(None),
            Err(error) => return Err(with_tool_in_hint(error, &self.tool_prefix(line)).into()),
        };
        self.report(guard.warnings());

        let result = self.run_under_lock(command, &guard, supervisor).await;
        let released = match self.with_abort_timeout("releasing the lock", guard.release()).await {
            Ok(released) => released.map_err(Diagnostic::from),
            Err(timeout) => Err(timeout),
        };
        match (result, released) {
            (Ok(status), Ok(())) => Ok(status),
            (Err(error), Ok(())) | (Ok(_), Err(error)) => Err(error.into()),
            (Err(run_error), Err(release_error)) => Err([run_error, release_error].into_iter().collect()),
        }
    }

    /// Runs the tool under the lock that `guard` holds. Returns `None` if the tool must take the lock itself.
    async fn run_under_lock(
        &self,
        command: &LockingCommand,
        guard: &Guard,
        supervisor: &mut LockSupervisor,
    ) -> Result<Option<ExitStatus>, Diagnostic> {
        let LockingCommand { line, dir, state, .. } = command;
        self.check_unsettled_creates(command, guard)?;
        // The wait for the lock may have been long.
        if self.find_state(line, dir).await? != *state {
            let error = Diagnostic::error("another backend or workspace was selected while the state was being locked");
            return Err(error.hint("run the command again"));
        }
        if state.tool_must_lock() || line.migrates_state() {
            return Ok(None);
        }
        if state.locks_to_create() {
            self.with_abort_timeout("creating the workspace", guard.create_state()).await??;
        }

        guard.check()?;
        let arguments = line.with_locking_disabled(&self.request.arguments);
        let status = self.run_child(line, &arguments, supervisor, Some(guard)).await?;
        if let Err(lock_lost) = guard.check() {
            return Err(Diagnostic::from(lock_lost)
                .detail("The command may not run without the lock, so its latest changes may not be in the state.")
                .hint("plan again, and import any object that the command had created"));
        }
        Ok(Some(status))
    }

    /// Runs the tool with its arguments unchanged, so that it locks the state itself.
    /// If the tool is cut short, tries to release the lock that it has left behind.
    async fn run_with_tools_own_lock(
        &self,
        command: &LockingCommand,
        supervisor: &mut LockSupervisor,
    ) -> Result<ExitStatus, Diagnostic> {
        let LockingCommand { line, state, backend, .. } = command;
        let started = SystemTime::now();
        let status = self.run_child(line, &self.request.arguments, supervisor, None).await?;
        // A tool that ended in any other way has released its lock, or never had it.
        let was_cut_short = !line.is_normal_exit(status) || (!status.success() && self.interrupt.is_stopped());
        if was_cut_short && state.lock_outlives_holder() {
            let tool = self.tool_prefix(line);
            let releasing = stale_lock::release(state, backend, started..=SystemTime::now(), &tool);
            match self.with_abort_timeout("releasing the command's lock", releasing).await {
                Ok(Ok(None)) => {}
                Ok(Ok(Some(warning))) => self.report(&[warning]),
                Ok(Err(error)) => self.report(&[error.into()]),
                Err(timeout) => self.report(&[timeout]),
            }
        }
        Ok(status)
    }

    /// Runs the tool with `arguments`, and waits until it has ended.
    async fn run_child(
        &self,
        line: &CommandLine,
        arguments: &[OsString],
        supervisor: &mut LockSupervisor,
        guard: Option<&Guard>,
    ) -> Result<ExitStatus, Diagnostic> {
        let Request { program, dir, policy, audit_log, .. } = &self.request;
        let cannot_run = |error| Diagnostic::error(format!("cannot run {program:?}: {error}"));
        // A path is relative to the directory in which it was typed, whatever `-chdir` says.
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let executable = if is_path { path::absolute(program).map_err(cannot_run)? } else { program.into() };
        let mut command = Command::new(executable);
        command.args(arguments).current_dir(dir);
        // If the tool starts Bulkhead's providers, they find the operator's policy and the log through these variables.
        if let Some(policy) = policy {
            command.env("BULKHEAD_POLICY", path::absolute(policy).map_err(cannot_run)?);
        }
        if let Some(audit_log) = audit_log {
            command.env("BULKHEAD_AUDIT", path::absolute(audit_log).map_err(cannot_run)?);
        }
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted());
        }

        let result = child::run(&mut command, supervisor, guard).await;
        // The providers of a crashed tool would go on making changes. After a normal exit, whatever the tool has left
        // running is left alone.
        let has_exited_normally = result.as_ref().is_ok_and(|status| line.is_normal_exit(*status));
        if !has_exited_normally {
            tokio::task::block_in_place(|| process_tree::kill_descendants(&[]));
        }
        result.map_err(cannot_run)
    }

    async fn find_state(&self, line: &CommandLine, dir: &Path) -> Result<ForeignState, Diagnostic> {
        let line = line.clone();
        let dir = dir.to_owned();
        self.interrupt.run_blocking(move || line.find_state(&dir, |name| env::var_os(name))).await?
    }

    async fn is_state_missing(&self, backend: &Backend) -> bool {
        match self.interrupt.token().run_until_cancelled_owned(backend.read()).await {
            Some(Ok(state)) => state.lineage().is_empty(),
            Some(Err(_)) | None => false,
        }
    }

    /// Reports any *unsettled* create: one that an earlier run of Bulkhead sent, and whose result is not known. The
    /// tool cannot see unsettled creates, so this check fails if the tool could repeat such a create or erase the
    /// record of it.
    fn check_unsettled_creates(&self, command: &LockingCommand, guard: &Guard) -> Result<(), Diagnostic> {
        if guard.unsettled().is_empty() {
            return Ok(());
        }
        let LockingCommand { line, backend, .. } = command;
        let may_erase_record = line.may_write_state() && !backend.has_journal();
        let is_fatal = line.may_create_objects() || line.migrates_state() || may_erase_record;

        let summary = "an earlier run of Bulkhead may have created objects that are not in the state";
        let addresses: Vec<_> = guard.unsettled().iter().map(ToString::to_string).collect();
        let diagnostic = if is_fatal { Diagnostic::error(summary) } else { Diagnostic::warning(summary) };
        let diagnostic = diagnostic
            .detail(printable(&format!("Terraform and OpenTofu would create them again:\n{}", addresses.join("\n"))))
            .hint("run `bulkhead apply`, which looks for these objects or says what to do about them");
        if is_fatal {
            return Err(diagnostic);
        }
        self.report(slice::from_ref(&diagnostic));
        Ok(())
    }

    /// Returns the start of a command line that runs the tool on the same project, such as `tofu -chdir=prod`.
    fn tool_prefix(&self, line: &CommandLine) -> String {
        let dir: PathBuf = self.request.dir.join(&line.chdir).components().collect();
        let dir = dir.strip_prefix(".").unwrap_or(&dir).to_string_lossy();
        let mut prefix = shell_word(&self.request.program.to_string_lossy()).into_owned();
        if !dir.is_empty() {
            prefix += &format!(" -chdir={}", shell_word(&dir));
        }
        printable(&prefix).into_owned()
    }

    /// Waits for `work` on the backend, but only for a few more seconds once there has been a second signal.
    async fn with_abort_timeout<T>(&self, activity: &str, work: impl Future<Output = T>) -> Result<T, Diagnostic> {
        let timeout = async {
            self.interrupt.aborted().await;
            tokio::time::sleep(ABORT_GRACE_PERIOD).await;
        };
        tokio::select! {
            result = work => Ok(result),
            () = timeout => Err(Diagnostic::error(format!("gave up {activity}, so the state may still be locked"))),
        }
    }

    fn report_waiting(&self, holder: Option<&LockInfo>) {
        let holder = match holder {
            Some(holder) => holder.to_string(),
            None => "an unknown process".to_owned(),
        };
        self.console.print_stderr(&format!("Waiting for the state lock, held by {holder}\n"));
    }

    fn report(&self, diagnostics: &[Diagnostic]) {
        if !diagnostics.is_empty() {
            self.console.print_stderr(&render::diagnostics(diagnostics, &render::Secrets::default()));
        }
    }
}

/// Converts a lock error, and makes its hint suggest the commands of `tool` in place of Bulkhead's.
/// Bulkhead's own commands may be unable to read the project's configuration.
fn with_tool_in_hint(error: StateError, tool: &str) -> Diagnostic {
    // This error only arises in a project that Bulkhead's own commands have worked on.
    if matches!(error, StateError::Missing { .. }) {
        return error.into();
    }
    let error = Diagnostic::from(error);
    let Some(hint) = &error.hint else { return error };
    let hint = hint
        .replace("bulkhead force-unlock", &format!("{tool} force-unlock"))
        .replace("bulkhead state push", &format!("bulkhead exec -- {tool} state push"));
    error.hint(hint)
}

/// Adds the consequence to each error that has no detail yet.
fn explain_cannot_lock(errors: Diagnostics) -> Diagnostics {
    let explain = |error: Diagnostic| match error.detail {
        None => error.detail("Bulkhead cannot lock this state, so the command was not started."),
        Some(_) => error,
    };
    errors.into_iter().map(explain).collect()
}
