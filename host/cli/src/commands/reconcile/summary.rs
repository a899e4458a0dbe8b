//! The summary of all projects that `reconcile` keeps at the bottom of a terminal.

use std::sync::Arc;

use bulkhead_controller::monitoring::ProjectView;
use bulkhead_controller::{Condition, Report};
use bulkhead_views::render::style::{BOLD, CYAN, DIM, GREEN, RED, YELLOW, paint};
use bulkhead_views::render::text::{counted, duration, one_line};
use jiff::Timestamp;

use crate::progress::slow;

const MAX_PROJECTS_SHOWN: usize = 10;

struct ProjectLine {
    is_in_sync: bool,
    text: String,
}

/// Returns a heading and the lines below it: first the projects that are out of sync, then the other projects, and
/// then the slow operations.
pub(super) fn render(projects: &[Arc<ProjectView>], is_stopping: bool) -> (String, Vec<String>) {
    let mut lines: Vec<_> = projects.iter().map(|project| project_line(project)).collect();
    lines.sort_by_key(|line| line.is_in_sync);
    let in_sync = lines.iter().filter(|line| line.is_in_sync).count();
    let title = if is_stopping { paint(YELLOW.bold(), "Stopping") } else { paint(CYAN.bold(), "Reconciling") };
    let heading = format!("{title} {in_sync} of {} in sync", counted(projects.len(), "project"));

    let mut details: Vec<_> = lines.into_iter().take(MAX_PROJECTS_SHOWN).map(|line| line.text).collect();
    if projects.len() > MAX_PROJECTS_SHOWN {
        details.push(format!("  and {} more", projects.len() - MAX_PROJECTS_SHOWN));
    }
    let running = projects.iter().flat_map(|project| project.running_operations()).collect();
    details.extend(slow::describe(running));
    (heading, details)
}

fn project_line(project: &ProjectView) -> ProjectLine {
    let has_load_errors = project.has_load_errors();
    project.report.with(|report| {
        let is_in_sync = !has_load_errors && report.is_in_sync();
        let has_errors = has_load_errors || !report.errors.is_empty() || report.count(Condition::Failing) > 0;
        let color = match (is_in_sync, has_errors) {
            (true, _) => GREEN,
            (false, false) => YELLOW,
            (false, true) => RED,
        };
        let mut counts = report.counts_as_text();
        if has_load_errors {
            counts += ", invalid configuration";
        }
        let name = paint(BOLD, one_line(&project.name));
        let text = format!("  {name}  {}  {}", paint(color, counts), paint(DIM, time_since_last_pass(report)));
        ProjectLine { is_in_sync, text }
    })
}

fn time_since_last_pass(report: &Report) -> String {
    let Some(pass) = &report.last_pass else { return "no pass yet".into() };
    let age = Timestamp::now().duration_since(pass.ended).unsigned_abs();
    if age.as_secs() == 0 { "just now".into() } else { format!("{} ago", duration(age)) }
}
