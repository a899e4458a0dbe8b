//! The audit log of this process. Every sandbox writes to it, as `reconcile` has one for each project.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use bulkhead_engine::Project;
use bulkhead_model::Diagnostic;
use bulkhead_provider::audit::{AuditLog, Entry};

static LOG: OnceLock<Arc<AuditLog>> = OnceLock::new();

/// Opens the log at `path`, if there is one. Call this before any sandbox is built.
pub(crate) fn open(path: Option<&Path>, operator_policy: Option<&Path>) -> Result<(), Diagnostic> {
    if let Some(path) = path {
        let log = AuditLog::open(path, operator_policy)?;
        LOG.get_or_init(|| Arc::new(log));
    }
    Ok(())
}

pub(crate) fn log() -> Option<Arc<AuditLog>> {
    LOG.get().cloned()
}

/// Records what `project` itself needs from a policy.
pub(crate) fn record_project(project: &Project) -> Result<(), Diagnostic> {
    LOG.get().map_or(Ok(()), |log| log.record(&Entry::allowed("", "", "load", project.describe_for_audit())))
}
