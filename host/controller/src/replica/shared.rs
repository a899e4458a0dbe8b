//! The data that all the projects of a replica share.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::Interrupt;
use bulkhead_state::Backend;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::ReplicaOptions;
use crate::log::LogSender;
use crate::monitoring::Metrics;

/// The most projects that have a pass at once, not counting those whose pass is slow.
const MAX_CONCURRENT_PASSES: usize = 8;

pub(super) struct Shared<L> {
    pub(super) options: ReplicaOptions<L>,
    pub(super) interrupt: Interrupt,
    pub(super) log: LogSender,
    pub(super) metrics: Arc<Metrics>,
    pub(super) pass_permits: Arc<Semaphore>,
    /// The name of the project that uses each state, by the state's location.
    state_owners: Mutex<HashMap<String, Arc<str>>>,
}

impl<L> Shared<L> {
    pub(super) fn new(options: ReplicaOptions<L>, interrupt: Interrupt, log: LogSender) -> Self {
        Self {
            options,
            interrupt,
            log,
            metrics: Arc::default(),
            pass_permits: Arc::new(Semaphore::new(MAX_CONCURRENT_PASSES)),
            state_owners: Mutex::default(),
        }
    }

    /// Records that `project` keeps its state in `backend`, and fails if another project does too.
    /// Each of two projects with one state would plan to delete the other's objects.
    pub(super) fn register_state(&self, project: &Arc<str>, backend: &Backend) -> Result<(), Diagnostic> {
        let location = canonical_location(backend);
        let mut owners = self.state_owners.lock();
        owners.retain(|_, owner| owner != project);
        let owner = owners.entry(location.clone()).or_insert_with(|| project.clone());
        if owner == project {
            return Ok(());
        }
        Err(Diagnostic::error(format!("`{owner}` and `{project}` both keep their state in {location}"))
            .hint("give each project a state of its own in its `backend` block")
            .code(codes::SHARED_STATE))
    }
}

/// Returns the location of a state, in a form that is the same by whichever path a project reaches a local file.
fn canonical_location(backend: &Backend) -> String {
    if let Some(file) = backend.files().first()
        && let Some(real_path) = real_path(file)
    {
        return real_path.display().to_string();
    }
    backend.location()
}

/// Resolves the links in the path of a file, which need not exist yet.
fn real_path(file: &Path) -> Option<PathBuf> {
    if let Ok(path) = file.canonicalize() {
        return Some(path);
    }
    let dir = file.parent()?.canonicalize().ok()?;
    Some(dir.join(file.file_name()?))
}
