//! The bodies of `/status` and `/readyz`.

use bulkhead_views::render::text::one_line;
use serde_json::{Map, Value as Json, json};

use super::{ProjectView, ReplicaView};
use crate::{Condition, ReconcileMode, Report, ResourceStatus};

/// Returns the document that `/status` serves.
pub(super) fn document(replica: &ReplicaView) -> Json {
    let mode = match replica.options.mode {
        ReconcileMode::Observe => "observe",
        ReconcileMode::CreateUpdate => "mend",
        ReconcileMode::Destroy => "allow_destroy",
    };
    let projects: Map<_, _> =
        replica.projects.iter().map(|project| (project.name.to_string(), project_json(project))).collect();
    json!({
        "format_version": "1.0",
        "replica": replica.options.replica,
        "mode": mode,
        "projects": projects,
    })
}

/// Returns the reasons why the replica is not ready, one on each line. The text is empty if the replica is ready.
pub(super) fn reasons_not_ready(replica: &ReplicaView) -> String {
    if replica.interrupt.is_stopped() {
        return "stopping\n".into();
    }
    let mut reasons = String::new();
    for project in &replica.projects {
        let reason = if !project.has_valid_configuration() {
            "no valid configuration has been loaded"
        } else if project.report.with(|report| report.last_pass.is_none()) {
            "no pass has ended yet"
        } else {
            continue;
        };
        reasons += &format!("{}: {reason}\n", one_line(&project.name));
    }
    reasons
}

fn project_json(project: &ProjectView) -> Json {
    let load_status = project.load_status.lock().clone();
    let report = project.report.with(Report::clone);
    let last_pass = report
        .last_pass
        .as_ref()
        .map(|pass| json!({ "by": pass.replica, "started": pass.started, "ended": pass.ended }));
    let resources: Map<_, _> =
        report.resources.iter().map(|(addr, status)| (addr.to_string(), resource_json(status))).collect();
    json!({
        "in_sync": load_status.errors.is_empty() && report.is_in_sync(),
        "configuration": { "in_force": load_status.loader.is_some(), "errors": load_status.errors },
        "last_pass": last_pass,
        "errors": report.errors,
        "counts": report.counts_as_json(),
        "resources": resources,
    })
}

fn resource_json(status: &ResourceStatus) -> Json {
    let reason = status.reason.as_ref().filter(|reason| !reason.is_empty());
    let last_error = status.last_error.as_ref().map(|error| json!({ "at": error.at, "message": error.message }));
    json!({
        "in_sync": status.condition == Condition::InSync,
        "condition": status.condition.name(),
        "action": status.action,
        "reason": reason,
        "failures": status.failures,
        "last_error": last_error,
        "next_try": status.next_try,
    })
}
