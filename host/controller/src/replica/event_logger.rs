//! Turns the events of one project's controller into log entries.

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::InstanceAddr;
use bulkhead_views::render::text::{duration, first_few, one_line};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::log::{Level, LogEntry, LogSender};
use crate::{Condition, ControllerEvent, ReconcileMode, ResourceStatus};

/// Logs the events of one project.
pub(super) struct EventLogger {
    project: Arc<str>,
    log: LogSender,
    mode: ReconcileMode,
    /// The result of the previous pass, unless that pass failed.
    previous_result: Mutex<Option<PassResult>>,
}

#[derive(PartialEq)]
enum PassResult {
    /// The pass ended with these counts of instances in each condition.
    Ended(String),
    /// The pass could not begin, because the state was locked.
    Locked,
}

impl EventLogger {
    pub(super) fn new(project: Arc<str>, log: LogSender, mode: ReconcileMode) -> Self {
        Self { project, log, mode, previous_result: Mutex::new(None) }
    }

    pub(super) fn log(&self, event: ControllerEvent<'_>) {
        let entry = match event {
            ControllerEvent::PassBegan => LogEntry::new(Level::Debug, "pass_began", "a pass has begun"),
            ControllerEvent::PassEnded { report, elapsed } => {
                let counts = report.counts_as_text();
                let message = format!("pass took {}: {counts}", duration(elapsed));
                let level = self.record_result(PassResult::Ended(counts));
                LogEntry::new(level, "pass_ended", message)
                    .with_field("counts", report.counts_as_json())
                    .with_field("duration_seconds", elapsed.as_secs_f64())
            }
            ControllerEvent::PassFailed => {
                *self.previous_result.lock() = None;
                LogEntry::new(Level::Debug, "pass_failed", "a pass has failed")
            }
            ControllerEvent::Locked(error) => {
                let message = match &error.detail {
                    Some(detail) => format!("waiting, because {}\n{detail}", error.summary),
                    None => format!("waiting, because {}", error.summary),
                };
                LogEntry::new(self.record_result(PassResult::Locked), "locked", message)
            }
            ControllerEvent::Drifted { addr, attributes: [] } => instance_entry(addr, Level::Info, "drift", "is gone"),
            ControllerEvent::Drifted { addr, attributes } => {
                let message = format!("drifted in {}", first_few(attributes.iter()));
                let names: Vec<&str> = attributes.iter().map(AsRef::as_ref).collect();
                instance_entry(addr, Level::Info, "drift", &message).with_field("attributes", names)
            }
            ControllerEvent::Changed { addr, action } => {
                instance_entry(addr, Level::Info, "changed", past_participle(action)).with_field("action", action)
            }
            ControllerEvent::StatusChanged { addr, status } => self.status_entry(addr, status),
            ControllerEvent::Diagnostic(diagnostic) => LogEntry::from_diagnostic(diagnostic),
        };
        self.log.send(entry.with_project(&self.project));
    }

    /// Remembers the result of a pass, and returns the level to log it at. A repeated result is only a debug entry.
    fn record_result(&self, result: PassResult) -> Level {
        let mut previous = self.previous_result.lock();
        let level = if previous.as_ref() == Some(&result) { Level::Debug } else { Level::Info };
        *previous = Some(result);
        level
    }

    fn status_entry(&self, addr: &InstanceAddr, status: &ResourceStatus) -> LogEntry {
        let changed = past_participle(status.action.as_deref().unwrap_or("change"));
        let (level, message) = match status.condition {
            Condition::Differs => (Level::Warn, format!("differs, and would be {changed}")),
            Condition::HeldBack => {
                let proviso = if self.mode == ReconcileMode::Destroy { "for now" } else { "without -allow-destroy" };
                let message = match status.reason.as_deref() {
                    None | Some("") => format!("is not {changed} {proviso}"),
                    Some(reason) => format!("is not {changed} {proviso} ({reason})"),
                };
                (Level::Warn, message)
            }
            Condition::Failing => {
                let backoff = match status.next_try {
                    Some(next_try) => next_try.duration_since(Timestamp::now()).unsigned_abs(),
                    None => Duration::ZERO,
                };
                let error = status.last_error.as_ref().map_or("", |error| &error.message);
                let attempt = status.failures;
                (Level::Error, format!("attempt {attempt} failed; backing off for {}\n{error}", duration(backoff)))
            }
            Condition::InSync | Condition::Working | Condition::Waiting => (Level::Info, "is in sync again".into()),
        };
        let entry = instance_entry(addr, level, status.condition.name(), &message);
        match &status.action {
            Some(action) => entry.with_field("action", action.as_str()),
            None => entry,
        }
    }
}

fn instance_entry(addr: &InstanceAddr, level: Level, event: &'static str, message: &str) -> LogEntry {
    LogEntry::new(level, event, format!("{}: {message}", one_line(addr))).with_field("resource", addr.to_string())
}

fn past_participle(action: &str) -> &'static str {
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
