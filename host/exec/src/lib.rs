//! `bulkhead exec`: runs Terraform or OpenTofu under a lock that ends when it does, and not before.
//!
//! It watches over processes in ways that only Linux offers.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod child;
mod line;
mod process_tree;
mod stale_lock;
mod supervisor;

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
use bulkhead_sys::signals::LAST_MOMENTS;
use bulkhead_views::{Output, render};
use tokio::process::Command;

use self::line::Line;
use self::supervisor::LockSupervisor;

/// One command of Terraform's or OpenTofu's to run.
pub struct Request {
    /// The tool's name or path.
    pub program: OsString,
    /// The tool's arguments.
    pub arguments: Vec<OsString>,
    /// The directory that the tool starts in, before its own `-chdir`.
    pub dir: PathBuf,
    /// The operator's policy, if there is one.
    pub policy: Option<PathBuf>,
}

/// Runs the command, and ends this process as the command ended. It returns only after it has reported an error.
///
/// This forks, so no thread may have been started yet. `start_logging` is called after the fork.
pub fn run(
    request: Request,
    console: Arc<dyn Output>,
    interrupt: Interrupt,
    start_logging: fn() -> Result<(), Diagnostic>,
) {
    let run = Run { request, console, interrupt };
    match run.start(start_logging) {
        Ok(status) => supervisor::end_like(status),
        Err(diagnostics) => run.report(&diagnostics),
    }
}

struct Run {
    request: Request,
    console: Arc<dyn Output>,
    interrupt: Interrupt,
}

impl Run {
    fn start(&self, start_logging: fn() -> Result<(), Diagnostic>) -> Result<ExitStatus, Diagnostics> {
        let failed = |error| Diagnostic::error(format!("cannot start: {error}"));
        let mut supervisor = supervisor::split(self.interrupt.clone()).map_err(failed)?;
        start_logging()?;
        let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(failed)?;
        let outcome = runtime.block_on(self.supervise(&mut supervisor));
        runtime.shutdown_background();
        outcome
    }

    async fn supervise(&self, supervisor: &mut LockSupervisor) -> Result<ExitStatus, Diagnostics> {
        let Request { program, arguments, dir, policy, .. } = &self.request;
        if !line::is_tool(program) {
            return Err(Diagnostic::error(format!("`bulkhead exec` runs `tofu` or `terraform`, not {program:?}"))
                .detail("It could not tell which state another program uses.")
                .hint("have that program call `bulkhead exec -- tofu …`")
                .into());
        }
        let line = Line::parse(arguments, |name| env::var_os(name))?;
        let dir = project_dir(&dir.join(&line.chdir))?;
        let Some(operation) = line.operation() else {
            return Ok(self.child(&line, arguments, supervisor, None).await?);
        };
        line.check()?;
        let policy = policy.as_ref().map(|file| Policy::from_operator(file, &dir)).transpose()?;
        let state = self.find_state(&line, &dir).await?;
        let backend = state.open(policy.as_ref()).map_err(cannot_lock)?;
        if state.needs_own_first_state() && self.is_missing(&backend).await {
            return Ok(self.child_with_own_lock(&line, &state, &backend, supervisor).await?);
        }

        let (request, cancel) = (LockRequest { operation, timeout: line.lock_timeout()? }, self.interrupt.token());
        let locking = backend.guard(request, line.overwrites(), &cancel, |holder| self.waiting_for(holder));
        let guard = match self.in_time(async { Ok::<_, Diagnostic>(locking.await) }, "taking the lock").await? {
            // That is how an earlier migration leaves the local state.
            Err(StateError::Emptied { .. }) if line.migrates() => {
                return Ok(self.child_with_own_lock(&line, &state, &backend, supervisor).await?);
            }
            locked => locked.map_err(|error| with_hint_for(&self.tool(&line), error))?,
        };
        self.report(guard.warnings());

        let is_lent = !state.needs_own_lock() && !line.migrates();
        let outcome = async {
            self.review_unsettled(&line, &backend, &guard)?;
            // The wait may have been long.
            if self.find_state(&line, &dir).await? != state {
                return Err(Diagnostic::error(
                    "another backend or workspace was selected while the state was being locked",
                )
                .hint("run the command again"));
            }
            if !is_lent {
                return Ok(None);
            }
            if state.locks_to_create() {
                self.in_time(guard.create_state(), "creating the workspace").await?;
            }
            guard.check()?;
            let status = self.child(&line, &line.without_locking(arguments), supervisor, Some(&guard)).await?;
            child::check_lock(&guard).map(|()| Some(status))
        };
        let outcome = outcome.await;
        match (outcome, self.in_time(guard.release(), "releasing the lock").await) {
            (Ok(Some(status)), Ok(())) => Ok(status),
            (Ok(None), Ok(())) => Ok(self.child_with_own_lock(&line, &state, &backend, supervisor).await?),
            (outcome, released) => Err(outcome.err().into_iter().chain(released.err()).collect()),
        }
    }

    async fn find_state(&self, line: &Line, dir: &Path) -> Result<ForeignState, Diagnostic> {
        let (line, dir) = (line.clone(), dir.to_owned());
        self.interrupt.run_blocking(move || line.state(&dir, |name| env::var_os(name))).await?
    }

    async fn is_missing(&self, backend: &Backend) -> bool {
        let read = self.interrupt.token().run_until_cancelled_owned(backend.read()).await;
        read.is_some_and(|read| read.is_ok_and(|state| state.lineage().is_empty()))
    }

    /// The child knows nothing of a create that is not settled, so it must neither repeat nor lose one.
    fn review_unsettled(&self, line: &Line, backend: &Backend, guard: &Guard) -> Result<(), Diagnostic> {
        if guard.unsettled().is_empty() {
            return Ok(());
        }
        let is_fatal = line.may_create() || line.migrates() || line.may_write() && !backend.has_journal();
        let summary = "an earlier run of Bulkhead may have created objects that are not on record";
        let addresses: Vec<_> = guard.unsettled().iter().map(ToString::to_string).collect();
        let diagnostic = if is_fatal { Diagnostic::error(summary) } else { Diagnostic::warning(summary) }
            .detail(printable(&format!("Terraform and OpenTofu would create them again:\n{}", addresses.join("\n"))))
            .hint("`bulkhead apply` settles those that it can, and says what to do about the rest");
        if is_fatal {
            return Err(diagnostic);
        }
        self.report(slice::from_ref(&diagnostic));
        Ok(())
    }

    async fn child_with_own_lock(
        &self,
        line: &Line,
        state: &ForeignState,
        backend: &Backend,
        supervisor: &mut LockSupervisor,
    ) -> Result<ExitStatus, Diagnostic> {
        let started = SystemTime::now();
        let status = self.child(line, &self.request.arguments, supervisor, None).await?;
        // One that ended in any other way has released its lock, or never had it.
        let was_cut_short = !line.is_orderly(status) || !status.success() && self.interrupt.is_stopped();
        if was_cut_short && state.lock_outlives_holder() {
            let tool = self.tool(line);
            let releasing = stale_lock::release(state, backend, started..=SystemTime::now(), &tool);
            let news = self.in_time(releasing, "releasing the command's lock").await.unwrap_or_else(Some);
            self.report(news.as_slice());
        }
        Ok(status)
    }

    async fn child(
        &self,
        line: &Line,
        arguments: &[OsString],
        supervisor: &mut LockSupervisor,
        guard: Option<&Guard>,
    ) -> Result<ExitStatus, Diagnostic> {
        let Request { program, dir, policy, .. } = &self.request;
        let failed = |error| Diagnostic::error(format!("cannot run {program:?}: {error}"));
        // A path is found from where it was typed, whatever `-chdir` says.
        let is_path = program.as_encoded_bytes().contains(&b'/');
        let mut command = Command::new(if is_path { path::absolute(program).map_err(failed)? } else { program.into() });
        // Bulkhead's providers under the child find the operator's policy through this, from another directory.
        if let Some(policy) = policy {
            command.env("BULKHEAD_POLICY", path::absolute(policy).map_err(failed)?);
        }
        if self.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted());
        }
        let status = child::run(command.args(arguments).current_dir(dir), supervisor, guard).await;
        // Its providers would go on making changes. What a run that ended by itself leaves running is its own affair.
        if !status.as_ref().is_ok_and(|status| line.is_orderly(*status)) {
            tokio::task::block_in_place(|| process_tree::end_descendants(&[]));
        }
        status.map_err(failed)
    }

    /// How to begin another command of the tool's on the same project.
    fn tool(&self, line: &Line) -> String {
        let dir: PathBuf = self.request.dir.join(&line.chdir).components().collect();
        let dir = dir.strip_prefix(".").unwrap_or(&dir).to_string_lossy();
        let chdir = if dir.is_empty() { String::new() } else { format!(" -chdir={}", shell_word(&dir)) };
        printable(&format!("{}{chdir}", shell_word(&self.request.program.to_string_lossy()))).into()
    }

    /// Gives work on the backend only a few more seconds once there has been a second signal.
    async fn in_time<T>(
        &self,
        work: impl Future<Output = Result<T, impl Into<Diagnostic>>>,
        what: &str,
    ) -> Result<T, Diagnostic> {
        let late = async {
            self.interrupt.aborted().await;
            tokio::time::sleep(LAST_MOMENTS).await;
        };
        tokio::select! {
            done = work => done.map_err(Into::into),
            () = late => Err(Diagnostic::error(format!("gave up {what}, so the state may still be locked"))),
        }
    }

    fn waiting_for(&self, holder: Option<&LockInfo>) {
        let holder = holder.map_or_else(|| "an unknown process".into(), ToString::to_string);
        self.console.say(&format!("Waiting for the state lock, held by {holder}\n"));
    }

    fn report(&self, diagnostics: &[Diagnostic]) {
        if !diagnostics.is_empty() {
            self.console.say(&render::diagnostics(diagnostics, &render::Secrets::default()));
        }
    }
}

/// Bulkhead's own commands take only a configuration that its engine can read, so a hint has to name the `tool`'s.
fn with_hint_for(tool: &str, error: StateError) -> Diagnostic {
    let is_from_engine = matches!(error, StateError::Missing { .. });
    let error = Diagnostic::from(error);
    let Some(hint) = error.hint.as_ref().filter(|_| !is_from_engine) else { return error };
    let hint = hint
        .replace("bulkhead force-unlock", &format!("{tool} force-unlock"))
        .replace("bulkhead state push", &format!("bulkhead exec -- {tool} state push"));
    error.hint(hint)
}

fn cannot_lock(errors: Diagnostics) -> Diagnostics {
    let explain = |error: Diagnostic| match error.detail {
        None => error.detail("Bulkhead cannot lock this state, so the command was not started."),
        Some(_) => error,
    };
    errors.into_iter().map(explain).collect()
}
