//! `reconcile`: keeps a controller running for each project, and tells the world how they are doing.

mod format_event;
mod log;
mod project_worker;
mod summary;

use std::collections::HashMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{panic, process};

use bulkhead_controller::monitoring::{self, Metrics, ProjectView, ReplicaView};
use bulkhead_controller::{Controller, ControllerOptions, ProjectReader, ReconcileMode};
use bulkhead_engine::project_dir;
use bulkhead_model::{Diagnostic, Diagnostics, codes};
use bulkhead_sandbox::Interrupt;
use bulkhead_sys::identity;
use bulkhead_views::render::text::counted;
use parking_lot::Mutex;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use self::format_event::Narrator;
use self::log::{Entry, Level, Log};
use self::project_worker::ProjectWorker;
use crate::console::Console;
use crate::{Exit, args};

/// How many projects have a pass at once, not counting those whose pass is slow.
const PASSES_AT_ONCE: usize = 8;

/// What all the projects of this process share.
struct Replica {
    options: ControllerOptions,
    parallelism: Option<NonZeroUsize>,
    interrupt: Interrupt,
    log: Log,
    metrics: Arc<Metrics>,
    turns: Arc<Semaphore>,
    /// By the state's location: the project that has it.
    states: Mutex<HashMap<String, Arc<str>>>,
}

/// Runs until it is interrupted. Directories are relative to `base`.
pub(crate) async fn run(
    args: args::Reconcile,
    base: &Path,
    policy: Option<PathBuf>,
    console: &Console,
    interrupt: &Interrupt,
) -> Result<Exit, Diagnostics> {
    let readers = readers(&args, base, policy)?;
    let listener = match &args.listen {
        Some(address) => Some(monitoring::bind(address).await?),
        None => None,
    };
    let mode = match (args.observe, args.allow_destroy) {
        (true, _) => ReconcileMode::Observe,
        (_, true) => ReconcileMode::Destroy,
        _ => ReconcileMode::CreateUpdate,
    };
    let (log, writer) = Log::new(console.clone(), args.json);
    let replica = Arc::new(Replica {
        options: ControllerOptions {
            interval: args.interval,
            mode,
            destroy_delay: args.destroy_delay,
            replica: format!("{}:{}", identity::host_name(), process::id()),
        },
        parallelism: args.parallelism,
        interrupt: interrupt.clone(),
        log,
        metrics: Arc::default(),
        turns: Arc::new(Semaphore::new(PASSES_AT_ONCE)),
        states: Mutex::default(),
    });

    let project_workers: Vec<_> =
        readers.into_iter().map(|(name, reader)| replica.project_worker(name, reader)).collect();
    let views: Arc<[_]> = project_workers.iter().map(|project_worker| project_worker.view.clone()).collect();
    let writing = writer.start(views.clone(), interrupt.clone())?;
    replica.announce(views.len(), listener.as_ref());
    if let Some(listener) = listener {
        let view = ReplicaView {
            options: replica.options.clone(),
            interrupt: interrupt.clone(),
            metrics: replica.metrics.clone(),
            projects: views,
        };
        tokio::spawn(monitoring::serve(listener, Arc::new(view)));
    }
    let outcome = keep(project_workers).await;
    if interrupt.is_stopped() {
        replica.log.write(Entry::new(Level::Info, "stopped", "stopped"));
    }
    replica.log.close(writing).await;
    outcome
}

/// One for each directory, with its name.
fn readers(
    args: &args::Reconcile,
    base: &Path,
    policy: Option<PathBuf>,
) -> Result<Vec<(Arc<str>, ProjectReader)>, Diagnostic> {
    let mut seen = HashMap::new();
    let reader = |typed: &PathBuf| {
        let (name, dir) = (Arc::from(typed.to_string_lossy()), project_dir(&base.join(typed))?);
        if let Some(other) = seen.insert(dir.canonicalize().unwrap_or_else(|_| dir.clone()), Arc::clone(&name)) {
            return Err(Diagnostic::error(format!("`{other}` and `{name}` are the same directory")));
        }
        Ok((name, ProjectReader::new(dir, policy.clone(), args.variables.0.clone())))
    };
    args.dirs.iter().map(reader).collect()
}

async fn keep(mut project_workers: Vec<ProjectWorker>) -> Result<Exit, Diagnostics> {
    // No pass begins until it is known that no two projects have the same state.
    for project_worker in &mut project_workers {
        match project_worker.reload().await {
            Err(errors) if errors.iter().any(Diagnostic::is_interrupt) => return Ok(Exit::Success),
            Err(errors) if errors.iter().any(|error| error.code == Some(codes::SHARED_STATE)) => {
                return Ok(Exit::Failure);
            }
            _ => {}
        }
    }
    if project_workers.iter().all(|project_worker| project_worker.view.loaded.lock().providers.is_none()) {
        return Err(Diagnostic::error("there is nothing to reconcile, since no project could be loaded").into());
    }
    let (mut tasks, mut exit) =
        (project_workers.into_iter().map(ProjectWorker::run).collect::<JoinSet<_>>(), Exit::Success);
    while let Some(ended) = tasks.join_next().await {
        // A process that has silently lost one of its projects is worse than one that is started again.
        if ended.unwrap_or_else(|error| panic::resume_unwind(error.into_panic())) == Exit::Failure {
            exit = Exit::Failure;
        }
    }
    Ok(exit)
}

impl Replica {
    fn project_worker(self: &Arc<Self>, name: Arc<str>, reader: ProjectReader) -> ProjectWorker {
        let narrator = Narrator::new(name.clone(), self.log.clone(), self.options.mode);
        let metrics = self.metrics.project(&name);
        let controller = Controller::new(self.options.clone(), move |event| {
            metrics.count(event);
            narrator.tell(event);
        });
        let view = Arc::new(ProjectView { name, report: controller.view(), loaded: Mutex::default() });
        ProjectWorker::new(self.clone(), view, reader, controller)
    }

    fn announce(&self, projects: usize, listener: Option<&TcpListener>) {
        let ControllerOptions { interval, mode, replica, .. } = &self.options;
        let (projects, interval) = (counted(projects, "project"), humantime::format_duration(*interval));
        let message = match mode {
            ReconcileMode::Observe => format!("observing {projects} every {interval}"),
            ReconcileMode::CreateUpdate => {
                format!("reconciling {projects} every {interval}, without deleting or replacing")
            }
            ReconcileMode::Destroy => {
                format!("reconciling {projects} every {interval}, deleting and replacing as needed")
            }
        };
        let started = Entry::new(Level::Info, "started", message);
        self.log.write(started.with("format_version", "1.0").with("replica", &**replica));
        if let Some(address) = listener.and_then(|listener| listener.local_addr().ok()) {
            let entry = Entry::new(Level::Info, "listening", format!("listening on http://{address}"));
            self.log.write(entry.with("address", address.to_string()));
        }
    }
}
