//! The summary at the foot of a terminal.

use std::sync::Arc;

use bulkhead_controller::monitoring::{ProjectView, is_in_sync};
use bulkhead_controller::{Condition, Report};
use bulkhead_views::render::style::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use bulkhead_views::render::text::{counted, duration, one_line};
use jiff::Timestamp;

use crate::progress::slow;

const MAX_PROJECTS: usize = 10;

/// A heading, a line for each project with those in trouble first, and then the slow operations.
pub(super) fn lines(projects: &[Arc<ProjectView>], is_stopping: bool) -> (String, Vec<String>) {
    let mut lines: Vec<_> = projects.iter().map(|project| line(project)).collect();
    lines.sort_by_key(|(is_well, _)| *is_well);
    let well = lines.iter().filter(|(is_well, _)| *is_well).count();
    let title = if is_stopping { paint(YELLOW.bold(), "Stopping") } else { paint(CYAN.bold(), "Reconciling") };
    let heading = format!("{title} {well} of {} in sync", counted(projects.len(), "project"));

    let mut details: Vec<_> = lines.into_iter().take(MAX_PROJECTS).map(|(_, line)| line).collect();
    details.extend((projects.len() > MAX_PROJECTS).then(|| format!("  and {} more", projects.len() - MAX_PROJECTS)));
    let sandboxes = projects.iter().filter_map(|project| project.loaded.lock().providers.clone());
    details.extend(slow::lines(sandboxes.flat_map(|sandbox| sandbox.running()).collect()));
    (heading, details)
}

/// Such as `398 in sync, 2 failing`.
pub(super) fn counts(report: &Report) -> String {
    let counts = Condition::ALL.into_iter().map(|condition| (report.count(condition), condition));
    let shown = counts.filter(|(count, condition)| *count > 0 || *condition == Condition::InSync);
    let parts = shown.map(|(count, condition)| match condition {
        Condition::Differs => format!("{count} differing"),
        _ => format!("{count} {}", condition.name().replace('_', " ")),
    });
    let errors = (!report.errors.is_empty()).then(|| counted(report.errors.len(), "other error"));
    parts.chain(errors).collect::<Vec<_>>().join(", ")
}

/// Whether all is well with it, and its line.
fn line(project: &ProjectView) -> (bool, String) {
    let is_broken = !project.loaded.lock().errors.is_empty();
    project.report.with(|report| {
        let has_errors = is_broken || !report.errors.is_empty() || report.count(Condition::Failing) > 0;
        let is_well = !is_broken && is_in_sync(report);
        let color = match (is_well, has_errors) {
            (true, _) => GREEN,
            (_, false) => YELLOW,
            (_, true) => RED,
        };
        let age = report.last_pass.as_ref().map(|pass| Timestamp::now().duration_since(pass.ended).unsigned_abs());
        let age = match age {
            None => "no pass yet".into(),
            Some(age) if age.as_secs() == 0 => "just now".into(),
            Some(age) => format!("{} ago", duration(age)),
        };
        let counts = paint(color, counts(report) + if is_broken { ", files broken" } else { "" });
        (is_well, format!("  {}  {counts}  {}", paint(BOLD, one_line(&project.name)), paint(DIM, age)))
    })
}
