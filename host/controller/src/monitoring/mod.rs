//! What operators and their tools can see of running controllers: health checks, a status document and metrics.

mod metrics;
mod serve;
mod status;

use std::sync::Arc;

use bulkhead_provider::{Interrupt, Loader, Running};
use parking_lot::Mutex;

pub use self::metrics::Metrics;
pub use self::serve::bind;
pub(crate) use self::serve::serve;
use crate::controller::ReportView;
use crate::options::ControllerOptions;

/// The data of one replica that the HTTP server shows.
pub(crate) struct ReplicaView {
    /// The options that all of the replica's controllers have.
    pub(crate) options: ControllerOptions,
    /// The interrupt that ends the replica.
    pub(crate) interrupt: Interrupt,
    /// The metrics of all projects.
    pub(crate) metrics: Arc<Metrics>,
    /// The projects, in the order in which the user named them.
    pub(crate) projects: Vec<Arc<ProjectView>>,
}

/// The data of one project that other threads can read while its controller runs.
pub struct ProjectView {
    /// The project's directory, as the user typed it.
    pub name: Arc<str>,
    /// The report of the project's controller.
    pub report: ReportView,
    pub(crate) load_status: Mutex<LoadStatus>,
}

/// The result of reading a project's files.
#[derive(Clone, Default)]
pub(crate) struct LoadStatus {
    /// The loader of the providers of the last valid configuration, if there has been one.
    pub(crate) loader: Option<Arc<dyn Loader>>,
    /// The reasons why the current files cannot be used.
    pub(crate) errors: Vec<String>,
}

impl ProjectView {
    /// Returns whether the project's current files cannot be used.
    pub fn has_load_errors(&self) -> bool {
        !self.load_status.lock().errors.is_empty()
    }

    /// Returns the project's provider operations that are under way, oldest first.
    pub fn running_operations(&self) -> Vec<Running> {
        let loader = self.load_status.lock().loader.clone();
        match loader {
            Some(loader) => loader.running(),
            None => Vec::new(),
        }
    }

    /// Returns whether some version of the project's files has been valid, so that the controller can work.
    pub(crate) fn has_valid_configuration(&self) -> bool {
        self.load_status.lock().loader.is_some()
    }
}
