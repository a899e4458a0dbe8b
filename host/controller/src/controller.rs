//! Decides when a pass is due, also among replicas, and takes the lock for it.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::{Engine, ValidatedProject, Variables};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Lock, Unsaved};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::claim_table::ClaimTable;
use crate::event::ControllerEvent;
use crate::options::{ControllerOptions, ReconcileMode, spread};
use crate::pass;
use crate::report::Report;

/// The longest wait before another try at a lock that is held, or at a backend that has failed.
const SLOWEST_RETRY: Duration = Duration::from_secs(5);

/// Reconciles one project. Its owner calls [`turn`](Self::turn) for as long as it likes.
pub struct Controller {
    claim_table: Arc<ClaimTable>,
    revision: Option<ValidatedProject>,
    /// When the revision came, until a pass has begun after that.
    untried_since: Option<Timestamp>,
    due: Instant,
    /// What the last pass did and could not record.
    unsaved: Option<Unsaved>,
    /// Whether a pass has found or left a stored state.
    has_seen_state: bool,
}

/// Looks at a controller's report from any thread. Cloning is cheap.
#[derive(Clone)]
pub struct ReportView(Arc<ClaimTable>);

impl ReportView {
    /// Calls `look` with the report as it is now. The controller waits meanwhile.
    pub fn with<T>(&self, look: impl FnOnce(&Report) -> T) -> T {
        self.0.with_report(|report| look(report))
    }
}

impl Controller {
    /// Makes a controller with no configuration yet. `listener` is called from any thread, and holds up the work.
    pub fn new(options: ControllerOptions, listener: impl Fn(ControllerEvent<'_>) + Send + Sync + 'static) -> Self {
        let claim_table = Arc::new(ClaimTable::new(options, Box::new(listener)));
        Self {
            claim_table,
            revision: None,
            untried_since: None,
            due: Instant::now(),
            unsaved: None,
            has_seen_state: false,
        }
    }

    /// Gives a view of the controller's report.
    pub fn view(&self) -> ReportView {
        ReportView(self.claim_table.clone())
    }

    /// Whether it has made changes that the state does not have yet.
    pub fn has_unsaved(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Starts to use a configuration and makes a pass due. If it is invalid, the last valid one stays in use.
    /// Success can come with warnings.
    pub async fn revise(&mut self, engine: Engine, variables: Variables) -> Result<Diagnostics, Diagnostics> {
        let place = |engine: &Engine| engine.project().backend().location();
        if let Some(old) = self.revision.as_ref().map(|it| place(it.engine())).filter(|old| *old != place(&engine)) {
            let error = Diagnostic::error(format!("the state would move from {old} to {}", place(&engine)));
            return Err(error.hint("move the state by hand, and then start `reconcile` again").into());
        }
        let (revision, warnings) = ValidatedProject::new(engine, variables).await?;
        self.revision = Some(revision);
        self.untried_since = Some(Timestamp::now());
        Ok(warnings)
    }

    /// Makes a pass if one is due and the lock is free. Says how long to wait before the next turn.
    pub async fn turn(&mut self) -> Duration {
        let Some(revision) = self.revision.clone() else { return self.claim_table.options.interval };
        let engine = revision.engine();
        if self.is_due(engine).await {
            let outcome = match engine.lock("reconcile").await {
                Ok(mut lock) => {
                    // Another replica may have made a whole pass since we looked.
                    let passed = if self.is_due(engine).await { self.pass(&revision, &mut lock).await } else { Ok(()) };
                    engine.release(lock, passed.err().unwrap_or_default()).await
                }
                Err(errors) => errors,
            };
            if !outcome.is_empty() {
                self.claim_table.note_failed_pass(&outcome);
                return spread(SLOWEST_RETRY.min(self.claim_table.options.interval), 0.5);
            }
        }
        self.due.saturating_duration_since(Instant::now())
    }

    /// Takes in any pass that another replica has made.
    async fn is_due(&mut self, engine: &Engine) -> bool {
        let ControllerOptions { interval, mode, .. } = self.claim_table.options;
        // One that only observes must not take the turns of those that act, nor be taken for one of them.
        if mode != ReconcileMode::Observe
            && let Ok(Ok(Some(stored))) = engine.unless_stopped(engine.project().backend().read_report()).await
            && let Some(pass) = Report::decode(&stored).and_then(|report| self.claim_table.adopt(report))
        {
            // A clock that is wrong can bring a pass forward, but cannot put it off.
            let rested = Timestamp::now().duration_since(pass.ended).try_into().unwrap_or_default();
            self.due = Instant::now() + spread(interval, 0.1).saturating_sub(rested);
            self.untried_since.take_if(|since| *since <= pass.started && pass.started <= Timestamp::now());
        }
        self.untried_since.is_some() || self.unsaved.is_some() || self.due <= Instant::now()
    }

    async fn pass(&mut self, revision: &ValidatedProject, lock: &mut Lock) -> Result<(), Diagnostics> {
        let (claim_table, engine) = (&self.claim_table, revision.engine());
        if self.has_seen_state && lock.state().serial() == 0 {
            let error = Diagnostic::error(format!("the state in {} is gone", engine.project().backend().location()))
                .detail("Going on would create every object a second time.")
                .hint("put it back; to start afresh, start `reconcile` again");
            return Err(error.into());
        }
        // A new configuration, or somebody's work on the state, may be what a failing resource was waiting for.
        let started = claim_table.begin_pass(lock.state().serial(), self.untried_since.is_some());
        lock.warnings()
            .iter()
            .chain(&engine.project().new_workspace(lock.state()))
            .for_each(|it| claim_table.remark(it));
        if let Some(missing) = self.unsaved.as_ref().map(|unsaved| unsaved.missing_from(lock.state())) {
            if !missing.is_empty() {
                lock.record(missing).await.map_err(Diagnostic::from)?;
            }
            self.unsaved = None;
        }
        let passed = pass::run(claim_table, revision, lock, &mut self.unsaved).await;
        self.has_seen_state = lock.state().serial() > 0;
        passed?;
        if engine.interrupt().is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }

        let report = claim_table.end_pass(lock.state(), started);
        if claim_table.options.mode != ReconcileMode::Observe
            && let Ok(Err(error)) = engine.unless_stopped(lock.write_report(report)).await
        {
            let warning = Diagnostic::warning("other replicas cannot be told of this pass, and will repeat it");
            claim_table.remark(&warning.detail(error.to_string()));
        }
        (self.due, self.untried_since) = (Instant::now() + spread(claim_table.options.interval, 0.1), None);
        self.due = claim_table.wake_at().map_or(self.due, |sooner| sooner.min(self.due));
        Ok(())
    }
}
