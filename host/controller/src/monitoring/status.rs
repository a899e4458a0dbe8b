//! The answers to `/status` and `/readyz`.

use std::sync::Arc;

use bulkhead_views::render::text::one_line;
use serde_json::{Map, Value as Json, json};

use super::{ProjectView, ReplicaView};
use crate::{Condition, ReconcileMode, Report, ResourceStatus};

pub(super) fn document(replica: &ReplicaView) -> Json {
    let mode = match replica.options.mode {
        ReconcileMode::Observe => "observe",
        ReconcileMode::CreateUpdate => "mend",
        ReconcileMode::Destroy => "allow_destroy",
    };
    json!({
        "format_version": "1.0",
        "replica": replica.options.replica,
        "mode": mode,
        "projects": replica.projects.iter().map(|it| (it.name.to_string(), project(it))).collect::<Map<_, _>>(),
    })
}

/// What keeps the replica from being ready, one line each.
pub(super) fn obstacles(replica: &ReplicaView) -> String {
    let obstacle = |project: &Arc<ProjectView>| {
        let obstacle = match (project.loaded.lock().providers.is_some(), project.report.with(has_passed)) {
            (true, true) => return None,
            (true, false) => "no pass has ended yet",
            (false, _) => "no configuration is in force",
        };
        Some(format!("{}: {obstacle}\n", one_line(&project.name)))
    };
    if replica.interrupt.is_stopped() {
        "stopping\n".into()
    } else {
        replica.projects.iter().filter_map(obstacle).collect()
    }
}

/// How many resources are in each condition.
pub fn counts(report: &Report) -> Map<String, Json> {
    Condition::ALL.into_iter().map(|condition| (condition.name().into(), report.count(condition).into())).collect()
}

/// Whether a pass has ended, with no error and with every resource in sync.
pub fn is_in_sync(report: &Report) -> bool {
    has_passed(report) && report.errors.is_empty() && report.count(Condition::InSync) == report.resources.len()
}

fn has_passed(report: &Report) -> bool {
    report.last_pass.is_some()
}

fn project(view: &ProjectView) -> Json {
    let (loaded, report) = (view.loaded.lock().clone(), view.report.with(Report::clone));
    let last_pass =
        report.last_pass.as_ref().map(|it| json!({ "by": it.by, "started": it.started, "ended": it.ended }));
    json!({
        "in_sync": loaded.errors.is_empty() && is_in_sync(&report),
        "configuration": { "in_force": loaded.providers.is_some(), "errors": loaded.errors },
        "last_pass": last_pass,
        "errors": report.errors,
        "counts": counts(&report),
        "resources": report.resources.iter().map(|(addr, it)| (addr.clone(), resource(it))).collect::<Map<_, _>>(),
    })
}

fn resource(resource_status: &ResourceStatus) -> Json {
    json!({
        "in_sync": resource_status.condition == Condition::InSync,
        "condition": resource_status.condition.name(),
        "action": resource_status.action,
        "reason": resource_status.reason.as_ref().filter(|reason| !reason.is_empty()),
        "failures": resource_status.failures,
        "last_error": resource_status.last_error.as_ref().map(|it| json!({ "at": it.at, "message": it.message })),
        "next_try": resource_status.next_try,
    })
}
