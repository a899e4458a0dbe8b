//! One `reconcile` process, which is called a *replica*. It runs a controller for each of its projects.

mod event_logger;
mod project_worker;
mod shared;

use std::num::NonZeroUsize;
use std::panic;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_provider::{Interrupt, Loader, Policy};
use bulkhead_views::render::text::counted;
use tokio::net::TcpListener;
use tokio::task::JoinSet;

use self::project_worker::ProjectWorker;
use self::shared::Shared;
use crate::log::{Level, LogEntry, LogSender};
use crate::monitoring::{self, Metrics, ProjectView, ReplicaView};
use crate::options::{ControllerOptions, ReconcileMode};
use crate::project_reader::ProjectReader;

/// Creates the loader of a project's providers, which must report each operation to the metrics.
/// A replica calls this function each time that it reads a project's files.
pub type NewLoader<L> = fn(Policy, &Interrupt, Arc<Metrics>) -> Result<L, Diagnostic>;

/// The settings of a replica, which hold for all of its projects.
pub struct ReplicaOptions<L> {
    /// The settings of each project's controller.
    pub controller: ControllerOptions,
    /// The most provider operations at once in one project, in place of the policy's limits.
    pub parallelism: Option<NonZeroUsize>,
    /// The function that supplies the providers.
    pub new_loader: NewLoader<L>,
}

/// How a replica has ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReplicaOutcome {
    /// The replica was interrupted, and every change that it made is in the state.
    Stopped,
    /// Two projects have the same state, or some changes could not be saved. The log has the error.
    Failed,
}

/// Reconciles several projects until it is interrupted. `L` is the type of the providers' loader.
pub struct Replica<L> {
    shared: Arc<Shared<L>>,
    workers: Vec<ProjectWorker<L>>,
}

impl<L: Loader + Clone + 'static> Replica<L> {
    /// Creates a replica for the projects that `readers` read.
    pub fn new(readers: Vec<ProjectReader>, options: ReplicaOptions<L>, interrupt: Interrupt, log: LogSender) -> Self {
        let shared = Arc::new(Shared::new(options, interrupt, log));
        let workers = readers.into_iter().map(|reader| ProjectWorker::new(shared.clone(), reader)).collect();
        Self { shared, workers }
    }

    /// Returns a view of each project, which stays up to date while the replica runs.
    pub fn projects(&self) -> Vec<Arc<ProjectView>> {
        self.workers.iter().map(|worker| worker.view.clone()).collect()
    }

    /// Reconciles the projects until the interrupt, and then closes the log.
    /// If there is a `listener`, the replica serves its status and metrics there.
    pub async fn run(self, listener: Option<TcpListener>) -> Result<ReplicaOutcome, Diagnostics> {
        self.log_start();
        if let Some(listener) = listener {
            self.start_server(listener);
        }
        let outcome = run_workers(self.workers).await;
        if self.shared.interrupt.is_stopped() {
            self.shared.log.send(LogEntry::new(Level::Info, "stopped", "stopped"));
        }
        self.shared.log.close();
        outcome
    }

    fn log_start(&self) {
        let options = &self.shared.options.controller;
        let projects = counted(self.workers.len(), "project");
        let interval = humantime::format_duration(options.interval);
        let message = match options.mode {
            ReconcileMode::Observe => format!("observing {projects} every {interval}"),
            ReconcileMode::CreateUpdate => {
                format!("reconciling {projects} every {interval}, without deleting or replacing")
            }
            ReconcileMode::Destroy => {
                format!("reconciling {projects} every {interval}, deleting and replacing as needed")
            }
        };
        let entry = LogEntry::new(Level::Info, "started", message)
            .with_field("format_version", "1.0")
            .with_field("replica", options.replica.as_str());
        self.shared.log.send(entry);
    }

    fn start_server(&self, listener: TcpListener) {
        if let Ok(address) = listener.local_addr() {
            let entry = LogEntry::new(Level::Info, "listening", format!("listening on http://{address}"));
            self.shared.log.send(entry.with_field("address", address.to_string()));
        }
        let view = ReplicaView {
            options: self.shared.options.controller.clone(),
            interrupt: self.shared.interrupt.clone(),
            metrics: self.shared.metrics.clone(),
            projects: self.projects(),
        };
        tokio::spawn(monitoring::serve(listener, Arc::new(view)));
    }
}

/// Loads every project, and then runs each in a task of its own until all have ended.
async fn run_workers<L: Loader + Clone + 'static>(
    mut workers: Vec<ProjectWorker<L>>,
) -> Result<ReplicaOutcome, Diagnostics> {
    // No pass begins until it is known that no two projects have the same state.
    for worker in &mut workers {
        let Err(errors) = worker.reload().await else { continue };
        if errors.iter().any(Diagnostic::is_interrupt) {
            return Ok(ReplicaOutcome::Stopped);
        }
        if errors.iter().any(|error| error.code == Some(codes::SHARED_STATE)) {
            return Ok(ReplicaOutcome::Failed);
        }
    }
    if !workers.iter().any(|worker| worker.view.has_valid_configuration()) {
        return Err(Diagnostic::error("there is nothing to reconcile, since no project could be loaded").into());
    }

    let mut tasks: JoinSet<_> = workers.into_iter().map(ProjectWorker::run).collect();
    let mut outcome = ReplicaOutcome::Stopped;
    while let Some(result) = tasks.join_next().await {
        match result {
            Ok(ReplicaOutcome::Stopped) => {}
            Ok(ReplicaOutcome::Failed) => outcome = ReplicaOutcome::Failed,
            // A process that has silently lost one of its projects is worse than a process that is restarted.
            Err(error) => panic::resume_unwind(error.into_panic()),
        }
    }
    Ok(outcome)
}
