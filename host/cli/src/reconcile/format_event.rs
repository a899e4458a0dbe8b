//! Puts a controller's news into words.

use std::sync::Arc;

use bulkhead_controller::{Condition, ControllerEvent, ReconcileMode, ResourceStatus, monitoring};
use bulkhead_model::InstanceAddr;
use bulkhead_views::render::text::{duration, first_few, one_line};
use jiff::Timestamp;
use parking_lot::Mutex;

use super::log::{Entry, Level, Log};
use super::summary;

/// Logs one project's news. A pass that finds all as the last one did is only for those who ask for JSON.
pub(super) struct Narrator {
    project: Arc<str>,
    log: Log,
    mode: ReconcileMode,
    /// How the last pass ended, or that it could not.
    last: Mutex<Last>,
}

#[derive(PartialEq)]
enum Last {
    Nothing,
    Ended(String),
    Locked,
}

impl Narrator {
    pub(super) fn new(project: Arc<str>, log: Log, mode: ReconcileMode) -> Self {
        Self { project, log, mode, last: Mutex::new(Last::Nothing) }
    }

    pub(super) fn tell(&self, event: ControllerEvent<'_>) {
        let entry = match event {
            ControllerEvent::PassBegan => Entry::new(Level::Debug, "pass_began", "a pass has begun"),
            ControllerEvent::PassEnded { report, elapsed } => {
                let counts = summary::counts(report);
                let message = format!("pass took {}: {counts}", duration(elapsed));
                let entry = Entry::new(self.level(Last::Ended(counts)), "pass_ended", message);
                entry.with("counts", monitoring::counts(report)).with("duration_seconds", elapsed.as_secs_f64())
            }
            ControllerEvent::PassFailed => {
                *self.last.lock() = Last::Nothing;
                Entry::new(Level::Debug, "pass_failed", "a pass has failed")
            }
            ControllerEvent::Locked(refusal) => {
                let cause = refusal.detail.iter().fold(refusal.summary.clone(), |text, it| format!("{text}\n{it}"));
                Entry::new(self.level(Last::Locked), "locked", format!("waiting, because {cause}"))
            }
            ControllerEvent::Drifted { addr, attributes: [] } => about(addr, Level::Info, "drift", "is gone"),
            ControllerEvent::Drifted { addr, attributes } => {
                let entry = about(addr, Level::Info, "drift", &format!("drifted in {}", first_few(attributes.iter())));
                entry.with("attributes", attributes.iter().map(|name| &**name).collect::<Vec<_>>())
            }
            ControllerEvent::Changed { addr, action } => {
                about(addr, Level::Info, "changed", past(action)).with("action", action)
            }
            ControllerEvent::StatusChanged { addr, status } => status_changed(addr, status, self.mode),
            ControllerEvent::Diagnostic(diagnostic) => Entry::about(diagnostic),
        };
        self.log.write(entry.of(&self.project));
    }

    /// Says whether `now` is worth a line, which it is not twice in a row.
    fn level(&self, now: Last) -> Level {
        let last = &mut *self.last.lock();
        let level = if *last == now { Level::Debug } else { Level::Info };
        *last = now;
        level
    }
}

fn about(addr: &InstanceAddr, level: Level, event: &'static str, message: &str) -> Entry {
    Entry::new(level, event, format!("{}: {message}", one_line(addr))).with("resource", addr.to_string())
}

fn status_changed(addr: &InstanceAddr, status: &ResourceStatus, mode: ReconcileMode) -> Entry {
    let action = status.action.as_deref().unwrap_or("change");
    let (level, message) = match status.condition {
        Condition::Differs => (Level::Warn, format!("differs, and would be {}", past(action))),
        Condition::HeldBack => {
            let reason = status.reason.as_deref().filter(|it| !it.is_empty()).map(|it| format!(" ({it})"));
            let condition = if mode == ReconcileMode::Destroy { "for now" } else { "without -allow-destroy" };
            (Level::Warn, format!("is not {} {condition}{}", past(action), reason.unwrap_or_default()))
        }
        Condition::Failing => {
            let wait = status.next_try.map(|next| next.duration_since(Timestamp::now()).unsigned_abs());
            let error = status.last_error.as_ref().map_or("", |error| &error.message);
            let count = status.failures;
            (
                Level::Error,
                format!("try {count} failed, and it rests for {}\n{error}", duration(wait.unwrap_or_default())),
            )
        }
        Condition::InSync | Condition::Working | Condition::Waiting => (Level::Info, "is in sync again".into()),
    };
    let entry = about(addr, level, status.condition.name(), &message);
    status.action.iter().fold(entry, |entry, action| entry.with("action", &**action))
}

fn past(action: &str) -> &'static str {
    match action {
        "create" => "created",
        "update" => "updated",
        "replace" => "replaced",
        "delete" => "deleted",
        "import" => "imported",
        "move" => "moved",
        "forget" => "forgotten",
        "read" => "read",
        _ => "changed",
    }
}
