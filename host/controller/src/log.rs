//! The entries of a replica's log, and the queue that takes them to whoever prints them.
//!
//! Writing to the queue never blocks. If the reader stalls, entries are dropped and counted, and no pass is delayed.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_views::render::text::counted;
use jiff::Timestamp;
use serde_json::{Map, Value as Json};

/// The most entries that may wait to be printed.
const QUEUE_CAPACITY: usize = 16 * 1024;

/// The importance of a log entry.
#[derive(Clone, Copy, PartialEq)]
pub enum Level {
    /// The entry is routine, and appears only in the JSON log.
    Debug,
    /// The entry reports progress or a change.
    Info,
    /// The entry reports something that may need attention.
    Warn,
    /// The entry reports a failure.
    Error,
}

/// One entry of the log.
pub struct LogEntry {
    /// When the event happened.
    pub time: Timestamp,
    /// The importance of the entry.
    pub level: Level,
    /// The name of the project that the entry is about, if it is about one.
    pub project: Option<Arc<str>>,
    /// The text for people. It may have several lines, and may not be safe to show on a terminal.
    pub message: String,
    /// The name of the event, for programs.
    event: &'static str,
    /// Further fields, which only the JSON log has.
    fields: Map<String, Json>,
}

enum Message {
    Entry(LogEntry),
    Close,
}

/// The writing end of the log's queue. Cloning is cheap.
#[derive(Clone)]
pub struct LogSender {
    messages: SyncSender<Message>,
    dropped: Arc<AtomicUsize>,
}

/// The reading end of the log's queue.
pub struct LogReceiver {
    messages: Receiver<Message>,
    dropped: Arc<AtomicUsize>,
    is_closed: bool,
}

/// Creates the queue of a log.
pub fn channel() -> (LogSender, LogReceiver) {
    let (sender, receiver) = mpsc::sync_channel(QUEUE_CAPACITY);
    let dropped = Arc::new(AtomicUsize::new(0));
    (
        LogSender { messages: sender, dropped: dropped.clone() },
        LogReceiver { messages: receiver, dropped, is_closed: false },
    )
}

impl LogEntry {
    /// Creates an entry for an event that has just happened.
    pub fn new(level: Level, event: &'static str, message: impl Into<String>) -> Self {
        Self { time: Timestamp::now(), level, project: None, message: message.into(), event, fields: Map::new() }
    }

    /// Creates an entry for a warning or an error. The entry quotes no source line, which could hold a secret.
    pub(crate) fn from_diagnostic(diagnostic: &Diagnostic) -> Self {
        let level = if diagnostic.is_error() { Level::Error } else { Level::Warn };
        Self::new(level, "diagnostic", diagnostic.to_string())
    }

    pub(crate) fn with_project(self, project: &Arc<str>) -> Self {
        Self { project: Some(project.clone()), ..self }
    }

    /// Adds a field that only the JSON log has.
    pub(crate) fn with_field(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    /// Returns the entry as an object of the JSON log.
    pub fn into_json(self) -> Json {
        let level = match self.level {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        };
        let mut fields = self.fields;
        fields.insert("time".into(), format!("{:.3}", self.time).into());
        fields.insert("level".into(), level.into());
        fields.insert("event".into(), self.event.into());
        if let Some(project) = self.project {
            fields.insert("project".into(), project.to_string().into());
        }
        fields.insert("message".into(), self.message.into());
        fields.into()
    }
}

impl LogSender {
    /// Adds an entry to the queue, or drops it if the queue is full.
    pub(crate) fn send(&self, entry: LogEntry) {
        if self.messages.try_send(Message::Entry(entry)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Tells the receiver that the log has ended, unless the queue is full.
    pub(crate) fn close(&self) {
        self.messages.try_send(Message::Close).ok();
    }
}

impl LogReceiver {
    /// Waits up to `timeout` for an entry, and returns all the entries that are in the queue.
    /// If any have been dropped, a last entry says how many.
    pub fn receive(&mut self, timeout: Duration) -> Vec<LogEntry> {
        let mut messages = Vec::new();
        match self.messages.recv_timeout(timeout) {
            Ok(message) => messages.push(message),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => self.is_closed = true,
        }
        messages.extend(self.messages.try_iter().take(QUEUE_CAPACITY));

        let mut entries = Vec::new();
        for message in messages {
            match message {
                Message::Entry(entry) => entries.push(entry),
                Message::Close => self.is_closed = true,
            }
        }
        if let Some(warning) = self.take_dropped_warning() {
            entries.push(warning);
        }
        entries
    }

    /// Returns whether [`Self::receive`] has reached the end of the log.
    pub fn is_closed(&self) -> bool {
        self.is_closed
    }

    /// Returns a warning about the entries that were dropped since the last call, if there were any.
    fn take_dropped_warning(&self) -> Option<LogEntry> {
        let count = self.dropped.swap(0, Relaxed);
        if count == 0 {
            return None;
        }
        let message = format!("{} of this log were dropped, since it was read too slowly", counted(count, "line"));
        Some(LogEntry::new(Level::Warn, "dropped", message).with_field("count", count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_that_nobody_reads_counts_what_it_drops() {
        let (sender, receiver) = channel();
        for _ in 0..QUEUE_CAPACITY + 3 {
            sender.send(LogEntry::new(Level::Info, "any", ""));
        }
        assert_eq!(receiver.take_dropped_warning().unwrap().fields["count"], 3);
        assert!(receiver.take_dropped_warning().is_none());
    }
}
