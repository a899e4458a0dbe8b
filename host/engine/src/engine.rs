//! What every command of the engine shares: the project, the providers' loader, the interrupt and the state lock.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::{Interrupt, Loader, Running};
use bulkhead_state::{Lock, LockInfo, LockRequest, State};

use crate::{Event, Project};

/// How long releasing the lock may take after a second signal.
const LAST_RELEASE: Duration = Duration::from_secs(2);

type Observer = dyn Fn(Event<'_>) + Send + Sync;

/// Works on one project. Cloning is cheap.
///
/// A command that is interrupted ends with exactly one error whose code is `cancelled`.
#[derive(Clone)]
pub struct Engine {
    pub(crate) project: Arc<Project>,
    pub(crate) loader: Arc<dyn Loader>,
    pub(crate) interrupt: Interrupt,
    pub(crate) parallelism: Option<NonZeroUsize>,
    lock_timeout: Duration,
    observer: Arc<Observer>,
}

impl Engine {
    /// An engine that takes its providers from `loader`, and keeps them away from the state's files.
    pub fn new(project: Project, loader: impl Loader + 'static, interrupt: Interrupt) -> Self {
        project.state_files().for_each(|file| loader.hide(&file));
        project.module_files().for_each(|file| loader.protect(&file));
        let (project, observer) = (Arc::new(project), Arc::new(|_: Event<'_>| ()));
        Self { project, loader: Arc::new(loader), interrupt, parallelism: None, lock_timeout: Duration::ZERO, observer }
    }

    /// Allows this many provider operations at once, instead of the policy's reads and writes.
    pub fn parallelism(self, operations: NonZeroUsize) -> Self {
        Self { parallelism: Some(operations), ..self }
    }

    /// Waits this long for the state lock, instead of failing at once.
    pub fn lock_timeout(self, timeout: Duration) -> Self {
        Self { lock_timeout: timeout, ..self }
    }

    /// Tells `observer` about progress. It is called from any thread, and holds up the work.
    pub fn observer(self, observer: impl Fn(Event<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// The project that the engine works on.
    pub fn project(&self) -> &Project {
        &self.project
    }

    /// The interrupt that ends its work.
    pub fn interrupt(&self) -> &Interrupt {
        &self.interrupt
    }

    /// The provider operations that are under way, oldest first.
    pub fn running(&self) -> Vec<Running> {
        self.loader.running()
    }

    /// The state as it is now, without the lock.
    pub async fn read_state(&self) -> Result<State, Diagnostic> {
        let state = self.unless_stopped(self.project.backend().read()).await??;
        self.project.check_not_left_behind(&state).await?;
        Ok(state)
    }

    /// A state whose outputs are the present ones. Reading it takes no more rights than it does in Terraform.
    pub async fn read_outputs(&self) -> Result<State, Diagnostic> {
        let state = self.unless_stopped(self.project.backend().read_outputs()).await??;
        self.project.check_not_left_behind(&state).await?;
        Ok(state)
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    /// Takes the state lock. The `operation` tells whoever finds the state locked what is going on.
    pub async fn lock(&self, operation: &'static str) -> Result<Lock, Diagnostics> {
        let (request, cancel) = (self.lock_request(operation), self.interrupt.token());
        let lock = self.project.backend().lock(request, &cancel, |holder| self.waiting_for(holder)).await;
        let lock = lock.map_err(Diagnostic::from)?;
        match self.project.check_not_left_behind(lock.state()).await {
            Ok(()) => Ok(lock),
            Err(error) => Err(self.release(lock, error.into()).await),
        }
    }

    /// Drops `work` on an interrupt, and does not start it after one.
    pub async fn unless_stopped<T>(&self, work: impl Future<Output = T>) -> Result<T, Diagnostic> {
        self.interrupt.token().run_until_cancelled_owned(work).await.ok_or_else(Diagnostic::interrupted)
    }

    pub(crate) fn lock_request(&self, operation: &'static str) -> LockRequest {
        LockRequest { operation, timeout: self.lock_timeout }
    }

    pub(crate) fn waiting_for(&self, holder: Option<&LockInfo>) {
        let holder = holder.map_or_else(|| "an unknown process".into(), ToString::to_string);
        self.emit(Event::WaitingForLock { holder: &holder });
    }

    /// Releases the lock, and adds any trouble with that to `diagnostics`.
    pub async fn release(&self, lock: Lock, mut diagnostics: Diagnostics) -> Diagnostics {
        diagnostics.extend(tokio::select! {
            released = lock.release() => released.err().map(Diagnostic::from),
            () = self.after_abort(LAST_RELEASE) => {
                let error = Diagnostic::error("the backend did not answer in time, so the lock may still be held");
                Some(error.hint("a lease runs out by itself; the next run says how to end any other lock"))
            }
        });
        diagnostics
    }

    /// Waits for the second signal, and then for `patience`.
    pub(crate) async fn after_abort(&self, patience: Duration) {
        self.interrupt.aborted().await;
        tokio::time::sleep(patience).await;
    }

    /// If the run was interrupted, says so once and last.
    pub(crate) fn conclude(&self, diagnostics: Diagnostics) -> Diagnostics {
        if !self.interrupt.is_stopped() {
            return diagnostics;
        }
        let others = diagnostics.into_iter().filter(|diagnostic| !diagnostic.is_interrupt());
        others.chain([Diagnostic::interrupted()]).collect()
    }
}
