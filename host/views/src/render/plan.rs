//! Renders a plan before it is approved, and the result of applying it.

use bulkhead_engine::{Action, Applied, Change, ChangeCounts, ChangeStatus, Drift, OutputChange, Plan, PlanMode};
use bulkhead_model::printable;

use super::diff::{self, NamedChange, Sign};
use super::state::{block_header, displayed_object};
use super::style::{BOLD, GREEN, RED, YELLOW, paint};
use super::text::{counted, first_few, one_line};

/// The number of changes that are listed by name as not started. Any further changes are only counted.
const MAX_LISTED_NOT_STARTED: usize = 20;

/// Renders a plan: the drift, the changes and the summary.
pub fn plan(plan: &Plan) -> String {
    let mut paragraphs = Vec::new();
    push_section(&mut paragraphs, "Changed outside Bulkhead:", plan.drift.iter().map(render_drift).collect());
    push_section(&mut paragraphs, "Planned changes:", plan.changes.iter().filter_map(render_change).collect());
    if !plan.outputs.is_empty() {
        let outputs: Vec<_> = plan.outputs.iter().map(output_change).collect();
        push_section(&mut paragraphs, "Changes to outputs:", vec![diff::named_changes(&outputs)]);
    }

    if plan.diagnostics.has_errors() {
        if !plan.is_empty() {
            paragraphs.push(format!("{} {}.\n", paint(RED.bold(), "Incomplete plan:"), plan_summary(plan)));
        }
        if !plan.blocked.is_empty() {
            let blocked = first_few(plan.blocked.iter());
            paragraphs.push(format!("Not planned, because of errors elsewhere: {blocked}.\n"));
        }
    } else if plan.is_empty() {
        let explanation = match plan.mode {
            PlanMode::Normal => "Everything matches the configuration.",
            PlanMode::Destroy => "There is nothing to destroy.",
            PlanMode::RefreshOnly => "The state matches what exists.",
        };
        paragraphs.push(format!("{} {explanation}\n", paint(GREEN.bold(), "No changes.")));
    } else {
        paragraphs.push(format!("{} {}.\n", paint(BOLD, "Plan:"), plan_summary(plan)));
    }
    paragraphs.join("\n")
}

/// Adds `items` to `paragraphs` under a heading, unless there are none.
fn push_section(paragraphs: &mut Vec<String>, heading: &str, items: Vec<String>) {
    if !items.is_empty() {
        paragraphs.push(format!("{}\n", paint(BOLD, heading)));
        paragraphs.extend(items);
    }
}

fn plan_summary(plan: &Plan) -> String {
    if plan.mode == PlanMode::RefreshOnly {
        return "only the state will be updated".into();
    }
    let ChangeCounts { add, change, destroy, import, forget } = plan.counts();
    let mut parts = Vec::new();
    // As in Terraform, imports and forgotten objects are mentioned only if there are any.
    if import > 0 {
        parts.push(format!("{import} to import"));
    }
    parts.push(format!("{add} to add, {change} to change, {destroy} to destroy"));
    if forget > 0 {
        parts.push(format!("{forget} to forget"));
    }
    parts.join(", ")
}

/// Renders the warnings that a saved plan got when it was made.
pub fn warnings(plan: &Plan) -> String {
    let mut text = String::new();
    for change in &plan.changes {
        for warning in &change.warnings {
            let heading = paint(YELLOW.bold(), format!("warning: {}:", one_line(&change.addr)));
            text += &format!("\n{heading} {}\n", printable(warning).replace('\n', "\n  "));
        }
    }
    text
}

/// Renders what an apply did, and what it left undone.
pub fn applied(applied: &Applied, destroying: bool) -> String {
    let command = if destroying { "Destroy" } else { "Apply" };
    let heading = if applied.interrupted {
        paint(YELLOW.bold(), format!("{command} interrupted."))
    } else if applied.diagnostics.has_errors() {
        paint(RED.bold(), format!("{command} failed."))
    } else {
        paint(GREEN.bold(), format!("{command} complete!"))
    };
    let summary =
        if destroying { format!("{} destroyed", applied.counts.destroy) } else { apply_summary(applied.counts) };
    format!("{heading} Resources: {summary}.\n{}", unfinished_section(applied))
}

fn apply_summary(counts: ChangeCounts) -> String {
    let ChangeCounts { add, change, destroy, import, forget } = counts;
    let mut parts = Vec::new();
    if import > 0 {
        parts.push(format!("{import} imported"));
    }
    parts.push(format!("{add} added, {change} changed, {destroy} destroyed"));
    if forget > 0 {
        parts.push(format!("{forget} forgotten"));
    }
    parts.join(", ")
}

/// Renders the changes that an apply did not finish, or nothing if there are none.
fn unfinished_section(applied: &Applied) -> String {
    if applied.unfinished.is_empty() {
        return String::new();
    }
    let mut text = format!("\n{}\n", paint(BOLD, "Unfinished:"));
    let (not_started, started): (Vec<_>, Vec<_>) =
        applied.unfinished.iter().partition(|change| matches!(change.status, ChangeStatus::NotStarted));
    // Changes that started may have left something behind, so each of those is named however many there are.
    for change in started.iter().chain(not_started.iter().take(MAX_LISTED_NOT_STARTED)) {
        text += &format!("  {} ({}): {}\n", one_line(&change.addr), action_name(change.action), change.status);
    }
    let unlisted = not_started.len().saturating_sub(MAX_LISTED_NOT_STARTED);
    if unlisted > 0 {
        text += &format!("  and {} not started\n", counted(unlisted, "more change"));
    }
    text
}

fn action_name(action: Action) -> &'static str {
    match action {
        Action::None => "move",
        Action::Create => "create",
        Action::Read => "read",
        Action::Update => "update",
        Action::Replace => "replace",
        Action::Delete => "destroy",
        Action::Forget => "forget",
    }
}

/// Renders the change to one instance, or returns `None` if nothing happens to that instance.
fn render_change(change: &Change) -> Option<String> {
    let (sign, description) = match change.action {
        Action::None if change.importing.is_some() => (Sign::None, "will be imported".to_owned()),
        Action::None if change.moved_from.is_some() => (Sign::None, "stays as it is".to_owned()),
        Action::None => return None,
        Action::Forget => (Sign::None, "will leave the state, and not be destroyed".to_owned()),
        Action::Create => (Sign::Add, "will be created".to_owned()),
        Action::Read => (Sign::Read, "will be read during apply".to_owned()),
        Action::Update => (Sign::Update, "will be updated in place".to_owned()),
        Action::Replace => (Sign::Replace, format!("must be {}", paint(RED.bold(), "replaced"))),
        Action::Delete => (Sign::Remove, format!("will be {}", paint(RED.bold(), "destroyed"))),
    };
    let mut text = change_comments(change, &description);
    if change.action != Action::Forget {
        let before = displayed_object(&change.before.with_sensitivity_of(&change.after), &change.schema);
        let after = displayed_object(&change.after, &change.schema);
        let header = block_header(&change.addr);
        let schema = Some(&change.schema.block);
        text += &diff::object_change(sign, &header, schema, before.as_ref(), after.as_ref(), &change.replace);
    }
    Some(text)
}

/// Renders the comment lines above a change. `description` completes a sentence whose subject is the instance.
fn change_comments(change: &Change, description: &str) -> String {
    let mut text = format!("  {} {description}", paint(BOLD, format_args!("# {}", one_line(&change.addr))));
    if let Some(reason) = change.reason {
        text += &format!(", because {reason}");
    }
    text += "\n";
    if let Some(previous) = &change.moved_from {
        text += &format!("  # (moved from {})\n", one_line(previous));
    }
    if let Some(id) = &change.importing {
        text += &format!("  # (imported from {})\n", one_line(format_args!("{id:?}")));
    }
    if let Some(key) = &change.deposed {
        text += &format!("  # (deposed object {})\n", one_line(key));
    }
    if change.action == Action::Replace && change.create_before_destroy {
        text += "  # (the new object is created before the old one is destroyed)\n";
    }
    if change.action == Action::Update && change.before.same(&change.after) {
        text += "  # (no value changes, only which of them are sensitive)\n";
    }
    text
}

fn render_drift(drift: &Drift) -> String {
    let subject = paint(BOLD, format!("# {}", one_line(&drift.addr)));
    let Some(after) = displayed_object(&drift.after, &drift.schema) else {
        return format!("  {subject} has been deleted\n");
    };
    let before = displayed_object(&drift.before, &drift.schema);
    let header = block_header(&drift.addr);
    let schema = Some(&drift.schema.block);
    let block = diff::object_change(Sign::Update, &header, schema, before.as_ref(), Some(&after), &[]);
    format!("  {subject} has changed\n{block}")
}

fn output_change(change: &OutputChange) -> NamedChange<'_> {
    NamedChange {
        name: &change.name,
        before: if change.action == Action::Create { None } else { Some(&change.before) },
        after: if change.action == Action::Delete { None } else { Some(&change.after) },
    }
}
