//! What every command of the engine shares: the project, the providers' loader, the interrupt and the state lock.
//!
//! The first signal *stops* a run, so that nothing new starts. The second signal *aborts* it, and leaves only a short
//! grace period to save the state and release the lock.

use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_config::Tree;
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use bulkhead_provider::sensitivity::OperatorSecrets;
use bulkhead_provider::{Interrupt, Loader, Running};
use bulkhead_state::{Backend, Lock, LockInfo, LockRequest, State};

use crate::{Event, Project};

/// The time that releasing the lock may take after an abort.
const RELEASE_GRACE_PERIOD: Duration = Duration::from_secs(2);

type Observer = dyn Fn(Event<'_>) + Send + Sync;

/// Runs commands on one project. Cloning is cheap.
///
/// A command that is interrupted ends with exactly one error whose code is `cancelled`.
#[derive(Clone)]
pub struct Engine {
    pub(crate) project: Arc<Project>,
    pub(crate) loader: Arc<dyn Loader>,
    pub(crate) interrupt: Interrupt,
    pub(crate) parallelism: Option<NonZeroUsize>,
    /// The operator's secrets that the engine's walks have met. They outlast a walk, as its configured providers do.
    pub(crate) operator_secrets: Arc<OperatorSecrets>,
    lock_timeout: Duration,
    takes_lock: bool,
    observer: Arc<Observer>,
}

impl Engine {
    /// Returns an engine that takes its providers from `loader`, and keeps them away from the state's files.
    pub fn new(project: Project, loader: impl Loader + 'static, interrupt: Interrupt) -> Self {
        for file in project.module_files() {
            loader.protect(&file);
        }
        // A change could override a secret variable or drop it, and then show what the state has from an earlier run.
        let operator_secrets = OperatorSecrets::default();
        for name in &project.secret_variables {
            if let Ok(text) = std::env::var(format!("TF_VAR_{name}")) {
                operator_secrets.add_variable(name, &Value::from(text));
            }
        }
        let engine = Self {
            project: Arc::new(project),
            loader: Arc::new(loader),
            interrupt,
            parallelism: None,
            lock_timeout: Duration::ZERO,
            takes_lock: true,
            observer: Arc::new(|_: Event<'_>| ()),
            operator_secrets: Arc::new(operator_secrets),
        };
        engine.project.state_files().iter().for_each(|file| engine.hide(file));
        engine
    }

    /// Keeps the providers from reading a file that holds secrets. An untrusted configuration cannot read it either.
    pub fn hide(&self, path: &Path) {
        self.loader.hide(path);
        if let Some(confinement) = &self.project.rules().confinement {
            confinement.hide(path);
        }
    }

    /// With false, the engine reads the state without its lock. It can then plan, and can write nothing.
    pub fn takes_lock(self, takes_lock: bool) -> Self {
        Self { takes_lock, ..self }
    }

    /// Allows this many provider operations at once, instead of the policy's limits on reads and writes.
    pub fn parallelism(self, operations: NonZeroUsize) -> Self {
        Self { parallelism: Some(operations), ..self }
    }

    /// Waits this long for the state lock, instead of failing at once.
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self { lock_timeout: timeout, ..self }
    }

    /// Reports progress to `observer`, which is called from any thread. The work waits until each call returns.
    pub fn observer(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Returns the project that the engine works on.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// Returns the modules of the project's configuration.
    pub(crate) fn tree(&self) -> &Arc<Tree> {
        &self.project.tree
    }

    /// Returns the interrupt that ends the engine's work.
    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// Returns the provider operations that are under way, oldest first.
    pub fn running(&self) -> Vec<Running> {
        self.loader.running()
    }

    /// Reads the current state, without taking the lock.
    pub async fn read_state(&self) -> Result<State, Diagnostic> {
        self.unless_stopped(self.project.check_workspace_exists()).await??;
        let state = self.unless_stopped(self.project.backend().read()).await??;
        self.project.check_no_local_state_left(&state).await?;
        Ok(state)
    }

    /// Reads a state whose outputs are current. This needs no more access to the backend than Terraform does.
    pub async fn read_outputs(&self) -> Result<State, Diagnostic> {
        self.unless_stopped(self.project.check_workspace_exists()).await??;
        self.unless_stopped(self.project.read_outputs()).await?
    }

    /// Marks each output of `state` that holds a secret variable. The run that stored it may not have known the secret.
    pub fn hide_secret_outputs(&self, state: &mut State) {
        for output in state.outputs.values_mut() {
            output.value = self.operator_secrets.mark_output(&output.value);
        }
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    /// Takes the state lock. The `operation` tells whoever finds the state locked what is going on.
    pub async fn lock(&self, operation: &'static str) -> Result<Lock, Diagnostics> {
        self.unless_stopped(self.project.check_workspace_exists()).await??;
        let lock = if self.takes_lock {
            self.lock_backend(self.project.backend(), operation).await?
        } else {
            self.unless_stopped(self.project.backend().pretend_to_lock()).await?.map_err(Diagnostic::from)?
        };
        match self.project.check_no_local_state_left(lock.state()).await {
            Ok(()) => Ok(lock),
            Err(error) => Err(self.release(lock, error.into()).await),
        }
    }

    pub(crate) async fn lock_backend(&self, backend: &Backend, operation: &'static str) -> Result<Lock, Diagnostic> {
        let on_wait = |holder: Option<&LockInfo>| self.emit_waiting_for_lock(holder);
        Ok(backend.lock(self.lock_request(operation), &self.interrupt.token(), on_wait).await?)
    }

    /// Runs `work`, but drops it on an interrupt, and does not start it after one.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Diagnostic> {
        self.interrupt.unless_stopped(work).await
    }

    pub(crate) fn lock_request(&self, operation: &'static str) -> LockRequest {
        LockRequest { operation, timeout: self.lock_timeout }
    }

    pub(crate) fn emit_waiting_for_lock(&self, holder: Option<&LockInfo>) {
        let holder = match holder {
            Some(holder) => holder.to_string(),
            None => "an unknown process".to_owned(),
        };
        self.emit(Event::WaitingForLock { holder: &holder });
    }

    /// Releases the lock. Returns `diagnostics`, with an error added if that fails.
    pub async fn release(&self, lock: Lock, mut diagnostics: Diagnostics) -> Diagnostics {
        let released = tokio::select! {
            released = lock.release() => released.map_err(Diagnostic::from),
            () = self.after_abort(RELEASE_GRACE_PERIOD) => Err(release_timeout_error()),
        };
        if let Err(error) = released {
            diagnostics.push(error);
        }
        diagnostics
    }

    /// Waits until the run is aborted, and then for `grace_period`.
    pub(crate) async fn after_abort(&self, grace_period: Duration) {
        self.interrupt.aborted().await;
        tokio::time::sleep(grace_period).await;
    }

    /// If the run was interrupted, makes `diagnostics` say so exactly once, at their end.
    pub(crate) fn note_interrupt(&self, diagnostics: Diagnostics) -> Diagnostics {
        if !self.interrupt.is_stopped() {
            return diagnostics;
        }
        let mut others: Diagnostics = diagnostics.into_iter().filter(|diagnostic| !diagnostic.is_interrupt()).collect();
        others.push(Diagnostic::interrupted());
        others
    }
}

fn release_timeout_error() -> Diagnostic {
    Diagnostic::error("the backend did not answer in time, so the lock may still be held")
        .hint("on some backends the lock expires by itself; on the others, the next run says how to unlock the state")
}
