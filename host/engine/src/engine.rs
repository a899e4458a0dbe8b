//! The engine's commands, and the order in which they compile, validate and lock.

use std::collections::HashSet;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr};
use bulkhead_provider::{Interrupt, Loader, Provider, Running};
use bulkhead_state::{Lock, LockInfo, LockRequest, State};

use crate::graph::Graph;
use crate::plan::MovedState;
use crate::providers::{ProviderRequirements, Providers};
use crate::run::Setup;
use crate::validate::validate;
use crate::{Event, LockedPlan, PlanOptions, Project, Stored, Variables, import, plan, stored};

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

/// All that a command needs once it has the state.
pub(crate) struct Session {
    pub(crate) lock: Lock,
    /// The state that is planned against.
    pub(crate) prior: MovedState,
    pub(crate) setup: Setup,
    warnings: Diagnostics,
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

    /// Sets up the backend and remembers its settings.
    /// Then compiles every provider that the configuration or the state names, and lists them by name.
    pub async fn init(&self) -> Result<Vec<Arc<dyn Provider>>, Diagnostics> {
        self.unless_stopped(self.project.init_backend()).await??;
        let (tree, state) = (&self.project.tree, self.read_outputs().await?);
        let mut providers = Providers::default();
        let loaded = providers
            .load(self, ProviderRequirements::default().required_by(tree).used_by(tree).stored_in(&state))
            .await;
        loaded.map(|()| providers.into_vec()).map_err(|errors| self.conclude(errors))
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

    /// Checks the configuration, without the state or the values of variables.
    pub async fn validate(&self) -> Diagnostics {
        self.conclude(self.prepare().await.map_or_else(|errors| errors, |(_, warnings)| warnings))
    }

    /// Takes the state lock, refreshes and plans.
    ///
    /// An error means that there is no plan and no lock. A resource that fails alone does not
    /// cause one: the plan is made without it and its dependents, and has the error.
    pub async fn plan(&self, variables: Variables, options: PlanOptions) -> Result<LockedPlan, Diagnostics> {
        let operation = if options.for_apply { "OperationTypeApply" } else { "OperationTypePlan" };
        let session = self.open(variables, operation).await.map_err(|errors| self.conclude(errors))?;
        plan::plan(session, options).await.map_err(|errors| self.conclude(errors))
    }

    /// Records the existing object `id` as the instance `addr`. Success can come with warnings.
    pub async fn import(
        &self,
        variables: Variables,
        addr: &InstanceAddr,
        id: &str,
    ) -> Result<Diagnostics, Diagnostics> {
        let mut session = self.open(variables, "import").await.map_err(|errors| self.conclude(errors))?;
        let (imported, diagnostics) = import::import(&mut session, addr, id).await;
        let diagnostics = session.with_warnings(diagnostics);
        let diagnostics = session.close(diagnostics).await;
        if imported && !diagnostics.has_errors() { Ok(diagnostics) } else { Err(self.conclude(diagnostics)) }
    }

    /// The objects in `state`, or those of `only` one instance, in order of address.
    pub async fn show(&self, state: &State, only: Option<&InstanceAddr>) -> Result<Vec<Stored>, Diagnostics> {
        stored::show(self, state, only).await.map_err(|errors| self.conclude(errors))
    }

    pub(crate) fn emit(&self, event: Event<'_>) {
        (self.observer)(event);
    }

    /// Does all that can be slow or can fail without the state. Success can come with warnings.
    pub(crate) async fn prepare(&self) -> Result<(Providers, Diagnostics), Diagnostics> {
        let mut providers = Providers::default();
        providers.load(self, ProviderRequirements::default().used_by(&self.project.tree)).await?;
        let diagnostics = validate(self, providers.clone()).await;
        if diagnostics.has_errors() { Err(diagnostics) } else { Ok((providers, diagnostics)) }
    }

    /// Prepares, and only then takes the lock.
    pub(crate) async fn open(&self, variables: Variables, operation: &'static str) -> Result<Session, Diagnostics> {
        let (tree, (mut providers, mut warnings)) = (&self.project.tree, self.prepare().await?);
        let lock = self.lock(operation).await?;
        warnings.extend(lock.warnings().iter().cloned().chain(self.project.new_workspace(lock.state())));
        // Only a provider that the configuration has dropped is still to be loaded.
        let loaded = providers.load(self, ProviderRequirements::default().stored_in(lock.state())).await;
        let prior = MovedState::new(tree, lock.state(), &mut warnings);
        match loaded.and_then(|()| Graph::new(tree, &prior.state)) {
            Ok(graph) => {
                let (graph, variables, phase) = (Arc::new(graph), Arc::new(variables), Phase::planning());
                Ok(Session {
                    lock,
                    prior,
                    setup: Setup { engine: self.clone(), graph, providers, variables, phase, partial: None },
                    warnings,
                })
            }
            Err(errors) => {
                warnings.extend(errors);
                Err(self.release(lock, warnings).await)
            }
        }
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

impl Session {
    /// The warnings from before the lock, and then `later`. Validation warns once for a whole block,
    /// so the same warning is left out for each of its instances.
    pub(crate) fn with_warnings(&self, later: Diagnostics) -> Diagnostics {
        fn gist(diagnostic: &Diagnostic) -> (&str, Option<(&str, usize)>) {
            (&diagnostic.summary, diagnostic.span.as_ref().map(|span| (&*span.source.name, span.range.start)))
        }
        let given: HashSet<_> = self.warnings.iter().map(gist).collect();
        let new = later.iter().filter(|diagnostic| diagnostic.is_error() || !given.contains(&gist(diagnostic)));
        self.warnings.iter().chain(new).cloned().collect()
    }

    /// Releases the lock, and adds any trouble with that to `diagnostics`.
    pub(crate) async fn close(self, diagnostics: Diagnostics) -> Diagnostics {
        self.setup.engine.release(self.lock, diagnostics).await
    }
}
