//! The task of one project. It runs the controller's passes, and between them reloads the files if they change.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_engine::Engine;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_provider::Loader;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use super::ReplicaOutcome;
use super::event_logger::EventLogger;
use super::shared::Shared;
use crate::controller::Controller;
use crate::log::{Level, LogEntry};
use crate::monitoring::{LoadStatus, ProjectView};
use crate::project_reader::{ProjectReader, ProjectSnapshot};
use crate::watch::FileStamps;

/// The longest time between two checks for changed files.
const POLL_INTERVAL: Duration = Duration::from_secs(2);
/// How long changed files must stay the same before they are read, so that a half-saved change is not used.
const DEBOUNCE: Duration = Duration::from_millis(500);

pub(super) struct ProjectWorker<L> {
    shared: Arc<Shared<L>>,
    pub(super) view: Arc<ProjectView>,
    reader: ProjectReader,
    controller: Controller,
    /// The stamps of the files when they were last read.
    stamps: FileStamps,
    /// When to read invalid files again even if they are unchanged, since the fix may be in a file that is not watched.
    retry_load_at: Option<Instant>,
}

impl<L: Loader + Clone + 'static> ProjectWorker<L> {
    pub(super) fn new(shared: Arc<Shared<L>>, reader: ProjectReader) -> Self {
        let name = reader.name.clone();
        let options = shared.options.controller.clone();
        let logger = EventLogger::new(name.clone(), shared.log.clone(), options.mode);
        let metrics = shared.metrics.for_project(&name);
        let controller = Controller::new(options, move |event| {
            metrics.record_event(event);
            logger.log(event);
        });
        let view = Arc::new(ProjectView { name, report: controller.report_view(), load_status: Mutex::default() });
        let stamps = reader.initial_stamps();
        Self { shared, view, reader, controller, stamps, retry_load_at: None }
    }

    /// Runs until the interrupt. The outcome is a failure if the state then lacks some of the controller's changes.
    pub(super) async fn run(mut self) -> ReplicaOutcome {
        while let Some(wait) = self.reconcile_if_due().await {
            if self.wait_for_next_pass(wait).await.is_err() {
                break;
            }
        }
        if !self.controller.has_unsaved_changes() {
            return ReplicaOutcome::Stopped;
        }
        let message = "some changes are still not in the state: import the objects that were listed as not recorded";
        self.log(LogEntry::new(Level::Error, "unsaved", message));
        ReplicaOutcome::Failed
    }

    /// Waits for a permit, and lets the controller run a pass if one is due.
    /// Returns how long to wait before the next call, or `None` after an interrupt.
    async fn reconcile_if_due(&mut self) -> Option<Duration> {
        let acquire_permit = self.shared.pass_permits.clone().acquire_owned();
        let permit = self.shared.interrupt.token().run_until_cancelled_owned(acquire_permit).await?;
        // A slow pass gives its permit to another project. The timer is a separate task, because a slow expression
        // blocks the current task.
        let slow_threshold = self.shared.options.controller.slow_threshold();
        let timer = tokio::spawn(async move {
            sleep(slow_threshold).await;
            drop(permit);
        });
        let wait = self.controller.reconcile_if_due().await;
        timer.abort();
        Some(wait)
    }

    /// Returns after `wait`, or as soon as changed files have been loaded. Only an interrupt makes this fail.
    async fn wait_for_next_pass(&mut self, wait: Duration) -> Result<(), Diagnostic> {
        let deadline = Instant::now() + wait;
        loop {
            let remaining = deadline.saturating_duration_since(Instant::now());
            self.sleep_unless_interrupted(POLL_INTERVAL.min(remaining)).await?;
            if self.is_reload_due().await? && self.reload().await.is_ok() {
                return Ok(());
            }
            if deadline <= Instant::now() {
                return Ok(());
            }
        }
    }

    /// Returns whether the files have changed and then stayed the same for a moment, or a failed load is due again.
    async fn is_reload_due(&self) -> Result<bool, Diagnostic> {
        let stamps = self.current_stamps().await?;
        if stamps == self.stamps {
            return Ok(self.retry_load_at.is_some_and(|retry_at| retry_at <= Instant::now()));
        }
        self.sleep_unless_interrupted(DEBOUNCE).await?;
        Ok(self.current_stamps().await? == stamps)
    }

    async fn current_stamps(&self) -> Result<FileStamps, Diagnostic> {
        let stamps = self.stamps.clone();
        self.shared.interrupt.run_blocking(move || stamps.retake()).await
    }

    async fn sleep_unless_interrupted(&self, time: Duration) -> Result<(), Diagnostic> {
        let slept = self.shared.interrupt.token().run_until_cancelled_owned(sleep(time)).await;
        slept.ok_or_else(Diagnostic::interrupted)
    }

    /// Reads the files, gives them to the controller if they are valid, and logs the result.
    pub(super) async fn reload(&mut self) -> Result<(), Diagnostics> {
        let reader = self.reader.clone();
        let earlier_stamps = self.stamps.clone();
        let (stamps, snapshot) = self.shared.interrupt.run_blocking(move || reader.read(earlier_stamps)).await?;
        self.stamps = stamps;
        let result = match snapshot {
            Ok(snapshot) => self.configure_controller(snapshot).await,
            Err(errors) => Err(errors),
        };
        if self.shared.interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        match result {
            Ok((loader, warnings)) => {
                self.retry_load_at = None;
                self.report_loaded(loader, &warnings);
                Ok(())
            }
            Err(errors) => {
                let retry_delay = self.shared.options.controller.interval.max(POLL_INTERVAL);
                self.retry_load_at = Some(Instant::now() + retry_delay);
                self.report_load_failure(&errors);
                Err(errors)
            }
        }
    }

    /// Gives the controller a new configuration. Returns the loader of its providers, and its warnings.
    async fn configure_controller(&mut self, snapshot: ProjectSnapshot) -> Result<(L, Diagnostics), Diagnostics> {
        let ProjectSnapshot { project, policy, variables, mut warnings } = snapshot;
        // Once the controller has a configuration, it refuses any other backend.
        if !self.view.has_valid_configuration() {
            self.shared.register_state(&self.view.name, project.backend())?;
        }
        let new_loader = self.shared.options.new_loader;
        let loader = new_loader(policy, &self.shared.interrupt, self.shared.metrics.clone())?;
        for file in self.reader.variable_files() {
            loader.hide(&file);
            if let Some(confinement) = &project.rules().confinement {
                confinement.hide(&file);
            }
        }
        let mut engine = Engine::new(project, loader.clone(), self.shared.interrupt.clone());
        if let Some(parallelism) = self.shared.options.parallelism {
            engine = engine.parallelism(parallelism);
        }
        warnings.extend(self.controller.set_configuration(engine, variables).await?);
        Ok((loader, warnings))
    }

    fn report_loaded(&self, loader: L, warnings: &Diagnostics) {
        let status = LoadStatus { loader: Some(Arc::new(loader)), errors: Vec::new() };
        let previous = mem::replace(&mut *self.view.load_status.lock(), status);
        self.shared.metrics.record_load(&self.view.name, true);
        for warning in warnings.iter() {
            self.log(LogEntry::from_diagnostic(warning));
        }
        let message = if previous.loader.is_some() { "loaded the changed configuration" } else { "loaded" };
        self.log(LogEntry::new(Level::Info, "loaded", message));
    }

    /// Reports why the files cannot be used, unless the errors are the same as last time.
    fn report_load_failure(&self, diagnostics: &Diagnostics) {
        let errors = diagnostics.iter().filter(|diagnostic| diagnostic.is_error());
        let errors: Vec<_> = errors.map(ToString::to_string).collect();
        let mut status = self.view.load_status.lock();
        if errors == status.errors {
            return;
        }
        let heading = match status.loader {
            Some(_) => "the changed configuration is invalid, so the last valid one stays in use",
            None => "cannot load the configuration",
        };
        self.shared.metrics.record_load(&self.view.name, false);
        self.log(LogEntry::new(Level::Error, "load_failed", format!("{heading}\n{}", errors.join("\n"))));
        status.errors = errors;
    }

    fn log(&self, entry: LogEntry) {
        self.shared.log.send(entry.with_project(&self.view.name));
    }
}
