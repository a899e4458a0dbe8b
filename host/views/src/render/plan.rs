//! A plan before it is approved, and what became of it afterwards.

use bulkhead_engine::{Action, Applied, Change, ChangeCounts, ChangeStatus, Drift, OutputChange, Plan, PlanMode};
use bulkhead_model::printable;

use super::diff::{self, Sign};
use super::state::{as_written, header};
use super::style::{BOLD, GREEN, RED, YELLOW, paint};
use super::text::{counted, first_few, one_line};

/// Unfinished changes past this many are only counted.
const MAX_UNFINISHED: usize = 20;

/// Renders a plan: the drift, the changes and the summary.
pub fn plan(plan: &Plan) -> String {
    let mut parts = Vec::new();
    let mut section = |heading: &str, items: Vec<String>| {
        if !items.is_empty() {
            parts.push(format!("{}\n", paint(BOLD, heading)));
            parts.extend(items);
        }
    };
    section("Changed outside Bulkhead:", plan.drift.iter().map(drift).collect());
    section("Planned changes:", plan.changes.iter().filter_map(change).collect());
    if !plan.outputs.is_empty() {
        let outputs: Vec<_> = plan.outputs.iter().map(output).collect();
        section("Changes to outputs:", vec![diff::entries(&outputs)]);
    }

    let ChangeCounts { add, change, destroy, import, forget } = plan.counts();
    let sum = match plan.mode {
        PlanMode::RefreshOnly => "only the state will be updated.".into(),
        _ => format!(
            "{}.",
            summed([
                (import, "to import"),
                (add, "to add"),
                (change, "to change"),
                (destroy, "to destroy"),
                (forget, "to forget")
            ])
        ),
    };
    if plan.diagnostics.has_errors() {
        if !plan.is_empty() {
            parts.push(format!("{} {sum}\n", paint(RED.bold(), "Incomplete plan:")));
        }
        if !plan.blocked.is_empty() {
            parts.push(format!("Not planned, because of errors elsewhere: {}.\n", first_few(plan.blocked.iter())));
        }
    } else if plan.is_empty() {
        let why = match plan.mode {
            PlanMode::Normal => "Everything matches the configuration.",
            PlanMode::Destroy => "There is nothing to destroy.",
            PlanMode::RefreshOnly => "The state matches what exists.",
        };
        parts.push(format!("{} {why}\n", paint(GREEN.bold(), "No changes.")));
    } else {
        parts.push(format!("{} {sum}\n", paint(BOLD, "Plan:")));
    }
    parts.join("\n")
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
    let ChangeCounts { add, change, destroy, import, forget } = applied.counts;
    let (name, sum) = if destroying {
        ("Destroy", format!("{destroy} destroyed"))
    } else {
        (
            "Apply",
            summed([
                (import, "imported"),
                (add, "added"),
                (change, "changed"),
                (destroy, "destroyed"),
                (forget, "forgotten"),
            ]),
        )
    };
    let (style, verdict) = match (applied.interrupted, applied.diagnostics.has_errors()) {
        (true, _) => (YELLOW, "interrupted."),
        (false, true) => (RED, "failed."),
        (false, false) => (GREEN, "complete!"),
    };
    let mut text = format!("{} Resources: {sum}.\n", paint(style.bold(), format_args!("{name} {verdict}")));
    if !applied.unfinished.is_empty() {
        text += &format!("\n{}\n", paint(BOLD, "Unfinished:"));
    }
    // Changes that began may have left something behind, so each of those is named however many there are.
    let (waiting, begun): (Vec<_>, Vec<_>) =
        applied.unfinished.iter().partition(|change| matches!(change.status, ChangeStatus::NotStarted));
    let shown = begun.iter().chain(waiting.iter().take(MAX_UNFINISHED));
    text.extend(
        shown.map(|change| format!("  {} ({}): {}\n", one_line(&change.addr), noun(change.action), change.status)),
    );
    if let Some(more @ 1..) = waiting.len().checked_sub(MAX_UNFINISHED) {
        text += &format!("  and {} not started\n", counted(more, "more change"));
    }
    text
}

/// As in Terraform, the first and the last are left out if they are zero.
fn summed(counts: [(usize, &str); 5]) -> String {
    let shown = counts.iter().enumerate().filter(|(index, (count, _))| *count > 0 || (1..4).contains(index));
    shown.map(|(_, (count, what))| format!("{count} {what}")).collect::<Vec<_>>().join(", ")
}

fn noun(action: Action) -> &'static str {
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

fn change(change: &Change) -> Option<String> {
    let (sign, status) = match change.action {
        Action::None if change.importing.is_some() => (Sign::None, "will be imported".to_owned()),
        Action::Forget => (Sign::None, "will leave the state, and not be destroyed".to_owned()),
        Action::None => change.moved_from.as_ref().map(|_| (Sign::None, "stays as it is".to_owned()))?,
        Action::Create => (Sign::Add, "will be created".to_owned()),
        Action::Read => (Sign::Read, "will be read during apply".to_owned()),
        Action::Update => (Sign::Update, "will be updated in place".to_owned()),
        Action::Replace => (Sign::Replace, format!("must be {}", paint(RED.bold(), "replaced"))),
        Action::Delete => (Sign::Remove, format!("will be {}", paint(RED.bold(), "destroyed"))),
    };
    let reason = change.reason.map(|reason| format!(", because {reason}")).unwrap_or_default();
    let mut text = format!("  {} {status}{reason}\n", paint(BOLD, format_args!("# {}", one_line(&change.addr))));
    text.extend(change.moved_from.iter().map(|old| format!("  # (moved from {})\n", one_line(old))));
    text.extend(
        change.importing.iter().map(|id| format!("  # (imported from {})\n", one_line(format_args!("{id:?}")))),
    );
    text.extend(change.deposed.iter().map(|name| format!("  # (deposed object {})\n", one_line(name))));
    if change.action == Action::Replace && change.create_before_destroy {
        text += "  # (the new object is created before the old one is destroyed)\n";
    }
    if change.action == Action::Forget {
        return Some(text);
    }
    if change.action == Action::Update && change.before.same(&change.after) {
        text += "  # (no value changes, only which of them are sensitive)\n";
    }
    let [before, after] = [&change.before.with_sensitivity_of(&change.after), &change.after]
        .map(|object| as_written(object, &change.schema));
    Some(
        text + &diff::block(
            sign,
            &header(&change.addr),
            Some(&change.schema.block),
            [before.as_ref(), after.as_ref()],
            &change.replace,
        ),
    )
}

fn drift(drift: &Drift) -> String {
    let subject = paint(BOLD, format!("# {}", one_line(&drift.addr)));
    match [&drift.before, &drift.after].map(|object| as_written(object, &drift.schema)) {
        [_, None] => format!("  {subject} has been deleted\n"),
        [before, after] => {
            let block = diff::block(
                Sign::Update,
                &header(&drift.addr),
                Some(&drift.schema.block),
                [before.as_ref(), after.as_ref()],
                &[],
            );
            format!("  {subject} has changed\n{block}")
        }
    }
}

fn output(change: &OutputChange) -> diff::Entry<'_> {
    let before = (change.action != Action::Create).then_some(&change.before);
    (&change.name, before, (change.action != Action::Delete).then_some(&change.after))
}
