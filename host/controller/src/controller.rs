//! Decides when a pass over a project is due, also among replicas, and takes the state lock for it.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::{Engine, ValidatedProject, Variables};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Lock, Unsaved};
use jiff::Timestamp;
use tokio::time::Instant;

use crate::claim_table::ClaimTable;
use crate::event::ControllerEvent;
use crate::options::{ControllerOptions, ReconcileMode, with_jitter};
use crate::pass;
use crate::report::Report;

/// The longest wait before the controller tries again a lock that is held, or a backend that has failed.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(5);
/// The largest fraction by which that wait is shortened at random.
const RETRY_JITTER: f64 = 0.5;
/// The largest fraction by which the interval between passes is shortened at random.
const INTERVAL_JITTER: f64 = 0.1;

/// Reconciles one project. Its owner calls [`reconcile_if_due`](Self::reconcile_if_due) in a loop.
pub struct Controller {
    claim_table: Arc<ClaimTable>,
    /// The last valid configuration.
    project: Option<ValidatedProject>,
    /// When the configuration was set. This is cleared once a pass that began after that time has ended.
    new_configuration_since: Option<Timestamp>,
    next_pass_at: Instant,
    /// The changes that the last pass made and could not save in the state.
    unsaved: Option<Unsaved>,
    /// Whether a pass has found or written a state in the backend.
    has_seen_state: bool,
}

/// Gives any thread access to a controller's report. Cloning is cheap.
#[derive(Clone)]
pub struct ReportView(Arc<ClaimTable>);

impl ReportView {
    /// Calls `read` with the current report. The controller is blocked until `read` returns.
    pub fn with<T>(&self, read: impl FnOnce(&Report) -> T) -> T {
        self.0.with_report(read)
    }
}

impl Controller {
    /// Creates a controller with no configuration yet. `listener` is called from any thread, and blocks the work.
    pub fn new(options: ControllerOptions, listener: impl Fn(ControllerEvent<'_>) + Send + Sync + 'static) -> Self {
        Self {
            claim_table: Arc::new(ClaimTable::new(options, Box::new(listener))),
            project: None,
            new_configuration_since: None,
            next_pass_at: Instant::now(),
            unsaved: None,
            has_seen_state: false,
        }
    }

    /// Returns a view of the controller's report.
    pub fn report_view(&self) -> ReportView {
        ReportView(self.claim_table.clone())
    }

    /// Returns whether the controller has made changes that the state does not have yet.
    pub fn has_unsaved_changes(&self) -> bool {
        self.unsaved.is_some()
    }

    /// Starts to use a configuration, makes a pass due, and returns the warnings of the validation.
    /// If the configuration is invalid, the last valid one stays in use.
    pub async fn set_configuration(
        &mut self,
        engine: Engine,
        variables: Variables,
    ) -> Result<Diagnostics, Diagnostics> {
        if let Some(current) = &self.project {
            let old_location = state_location(current.engine());
            let new_location = state_location(&engine);
            if old_location != new_location {
                let error = Diagnostic::error(format!("the state would move from {old_location} to {new_location}"));
                return Err(error.hint("move the state by hand, and then start `reconcile` again").into());
            }
        }
        let (project, warnings) = ValidatedProject::new(engine, variables).await?;
        self.project = Some(project);
        self.new_configuration_since = Some(Timestamp::now());
        Ok(warnings)
    }

    /// Runs a pass if one is due and the state lock is free. Returns how long to wait before the next call.
    pub async fn reconcile_if_due(&mut self) -> Duration {
        let interval = self.claim_table.options.interval;
        let Some(project) = self.project.clone() else { return interval };
        if self.is_due(project.engine()).await {
            let errors = self.lock_and_run_pass(&project).await;
            if !errors.is_empty() {
                self.claim_table.record_failed_pass(&errors);
                return with_jitter(MAX_RETRY_DELAY.min(interval), RETRY_JITTER);
            }
        }
        self.next_pass_at.saturating_duration_since(Instant::now())
    }

    /// Returns whether a pass is due, taking into account the passes of other replicas.
    async fn is_due(&mut self, engine: &Engine) -> bool {
        if self.shares_report() {
            self.adopt_stored_report(engine).await;
        }
        self.new_configuration_since.is_some() || self.unsaved.is_some() || self.next_pass_at <= Instant::now()
    }

    /// Returns whether this replica reads and writes the report in the backend. An observer does neither, because its
    /// passes are no substitute for those of a replica that makes changes, nor the other way round.
    fn shares_report(&self) -> bool {
        self.claim_table.options.mode != ReconcileMode::Observe
    }

    /// Reads the report in the backend. If another replica has run a pass, schedules the next pass after that one.
    async fn adopt_stored_report(&mut self, engine: &Engine) {
        let read = engine.unless_stopped(engine.project().backend().read_report()).await;
        let Ok(Ok(Some(stored))) = read else { return };
        let Some(report) = Report::decode(&stored) else { return };
        let Some(pass) = self.claim_table.adopt_report(report) else { return };

        // A pass that seems to end in the future counts as just ended. So a wrong clock can bring the next pass
        // forward, but cannot postpone it.
        let time_since_pass = Duration::try_from(Timestamp::now().duration_since(pass.ended)).unwrap_or_default();
        self.next_pass_at = Instant::now() + self.jittered_interval().saturating_sub(time_since_pass);
        if let Some(since) = self.new_configuration_since
            && since <= pass.started
            && pass.started <= Timestamp::now()
        {
            self.new_configuration_since = None;
        }
    }

    /// Runs a pass under the state lock, and returns the errors that kept the pass from finishing.
    async fn lock_and_run_pass(&mut self, project: &ValidatedProject) -> Diagnostics {
        let engine = project.engine();
        let mut lock = match engine.lock("reconcile").await {
            Ok(lock) => lock,
            Err(errors) => return errors,
        };
        // Another replica may have run a whole pass since the last check.
        let result = if self.is_due(engine).await { self.run_pass(project, &mut lock).await } else { Ok(()) };
        engine.release(lock, result.err().unwrap_or_default()).await
    }

    async fn run_pass(&mut self, project: &ValidatedProject, lock: &mut Lock) -> Result<(), Diagnostics> {
        let engine = project.engine();
        if self.has_seen_state && lock.state().serial() == 0 {
            let error = Diagnostic::error(format!("the state in {} is gone", state_location(engine)))
                .detail("Continuing would create every object a second time.")
                .hint("restore the state, or restart `reconcile` to begin with an empty one");
            return Err(error.into());
        }

        let started = self.claim_table.begin_pass(lock.state().serial(), self.new_configuration_since.is_some());
        for warning in lock.warnings().iter() {
            self.claim_table.report_diagnostic(warning);
        }
        if let Some(warning) = engine.project().new_workspace_warning(lock.state()) {
            self.claim_table.report_diagnostic(&warning);
        }
        self.record_unsaved_changes(lock).await?;

        let result = pass::run(&self.claim_table, project, lock, &mut self.unsaved).await;
        self.has_seen_state = lock.state().serial() > 0;
        result?;
        if engine.interrupt().is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }

        let report = self.claim_table.end_pass(lock.state(), started);
        if self.shares_report()
            && let Ok(Err(error)) = engine.unless_stopped(lock.write_report(report)).await
        {
            let warning = Diagnostic::warning("cannot save the report of this pass, so other replicas will repeat it");
            self.claim_table.report_diagnostic(&warning.detail(error.to_string()));
        }
        self.new_configuration_since = None;
        self.next_pass_at = Instant::now() + self.jittered_interval();
        if let Some(requeue_at) = self.claim_table.requeue_at() {
            self.next_pass_at = self.next_pass_at.min(requeue_at);
        }
        Ok(())
    }

    /// Adds to the state the changes that an earlier pass made and could not save.
    async fn record_unsaved_changes(&mut self, lock: &mut Lock) -> Result<(), Diagnostic> {
        let Some(unsaved) = &self.unsaved else { return Ok(()) };
        let missing = unsaved.missing_from(lock.state());
        if !missing.is_empty() {
            lock.record(missing).await?;
        }
        self.unsaved = None;
        Ok(())
    }

    fn jittered_interval(&self) -> Duration {
        with_jitter(self.claim_table.options.interval, INTERVAL_JITTER)
    }
}

fn state_location(engine: &Engine) -> String {
    engine.project().backend().location()
}
