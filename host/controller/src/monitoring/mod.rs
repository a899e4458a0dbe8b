//! What operators and their tools can see of running controllers: health checks, a status document and metrics.

mod metrics;
mod serve;
mod status;

use std::sync::Arc;

use bulkhead_provider::{Interrupt, Loader};
use parking_lot::Mutex;

pub use self::metrics::{Metrics, ProjectMetrics};
pub use self::serve::{bind, serve};
pub use self::status::{counts, is_in_sync};
use crate::controller::ReportView;
use crate::options::ControllerOptions;

/// All that the HTTP server tells about one process.
pub struct ReplicaView {
    /// The options that all of the process's controllers have.
    pub options: ControllerOptions,
    /// The interrupt that ends the process.
    pub interrupt: Interrupt,
    /// The metrics of all projects.
    pub metrics: Arc<Metrics>,
    /// The projects, in the order in which they were named.
    pub projects: Arc<[Arc<ProjectView>]>,
}

/// What can be seen of one project from outside its task.
pub struct ProjectView {
    /// The project's directory, as it was typed.
    pub name: Arc<str>,
    /// The report of the project's controller.
    pub report: ReportView,
    /// What has come of reading the project's files.
    pub loaded: Mutex<Loaded>,
}

/// What has come of reading a project's files.
#[derive(Clone, Default)]
pub struct Loaded {
    /// The providers of the last valid configuration, if there has been one.
    pub providers: Option<Arc<dyn Loader>>,
    /// Why the files as they are now cannot be used.
    pub errors: Vec<String>,
}
