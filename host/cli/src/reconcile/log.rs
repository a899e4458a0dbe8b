//! The log: lines for people on stderr, or JSON objects on stdout.
//!
//! A thread of its own does the writing, so a reader that stalls costs lines and holds up no pass.

use std::fmt::Write;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::time::{Duration, Instant};
use std::{iter, thread};

use bulkhead_controller::monitoring::ProjectView;
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_views::Output;
use bulkhead_views::render::style::{BOLD, DIM, RED, YELLOW, paint};
use bulkhead_views::render::text::{counted, one_line};
use jiff::Timestamp;
use serde_json::{Map, Value as Json};
use tokio::sync::oneshot;

use super::summary;
use crate::console::Console;
use crate::progress::status::Status;

/// How many entries may wait to be written.
const BACKLOG: usize = 16 * 1024;
/// How often the summary on a terminal is drawn.
const TICK: Duration = Duration::from_millis(200);
/// How long the last entries may take to be written.
const LAST_WORDS: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Level {
    /// Only in JSON.
    Debug,
    Info,
    Warn,
    Error,
}

/// One thing that has happened.
pub(super) struct Entry {
    time: Timestamp,
    level: Level,
    event: &'static str,
    project: Option<Arc<str>>,
    message: String,
    fields: Map<String, Json>,
}

#[derive(Clone)]
pub(super) struct Log {
    /// Nothing stands for the end.
    entries: SyncSender<Option<Entry>>,
    dropped: Arc<AtomicUsize>,
}

/// The other end of a [`Log`].
pub(super) struct Writer {
    entries: Receiver<Option<Entry>>,
    dropped: Arc<AtomicUsize>,
    console: Console,
    is_json: bool,
}

/// A [`Writer`] at work.
pub(super) struct Writing(oneshot::Receiver<()>);

impl Entry {
    pub(super) fn new(level: Level, event: &'static str, message: impl Into<String>) -> Self {
        Self { time: Timestamp::now(), level, event, project: None, message: message.into(), fields: Map::new() }
    }

    /// It quotes no source line, which could hold a secret.
    pub(super) fn about(diagnostic: &Diagnostic) -> Self {
        Self::new(if diagnostic.is_error() { Level::Error } else { Level::Warn }, "diagnostic", diagnostic.to_string())
    }

    pub(super) fn of(self, project: &Arc<str>) -> Self {
        Self { project: Some(project.clone()), ..self }
    }

    /// Adds a field that only JSON has.
    pub(super) fn with(mut self, name: &str, value: impl Into<Json>) -> Self {
        self.fields.insert(name.into(), value.into());
        self
    }

    fn json(self) -> String {
        let level = match self.level {
            Level::Debug => "debug",
            Level::Info => "info",
            Level::Warn => "warn",
            Level::Error => "error",
        };
        let Self { time, event, project, message, mut fields, .. } = self;
        let own = [("time", format!("{time:.3}")), ("level", level.into()), ("event", event.into())];
        let own = own.into_iter().chain(project.map(|it| ("project", it.to_string()))).chain([("message", message)]);
        fields.extend(own.map(|(name, value)| (name.into(), value.into())));
        format!("{}\n", Json::from(fields))
    }

    /// Further lines are indented, so that no message can pass for an entry of its own.
    fn text(self, names_project: bool) -> String {
        let mut line = paint(DIM, format_args!("{:.0}", self.time)).to_string();
        let _ = match self.level {
            Level::Debug => return String::new(),
            Level::Info => Ok(()),
            Level::Warn => write!(line, " {}", paint(YELLOW.bold(), "warning:")),
            Level::Error => write!(line, " {}", paint(RED.bold(), "error:")),
        };
        line.extend(self.project.filter(|_| names_project).map(|it| format!(" {}:", paint(BOLD, one_line(it)))));
        format!("{line} {}\n", printable(&self.message).replace('\n', "\n    "))
    }
}

impl Log {
    pub(super) fn new(console: Console, is_json: bool) -> (Self, Writer) {
        let ((sender, entries), dropped) = (mpsc::sync_channel(BACKLOG), Arc::<AtomicUsize>::default());
        (Self { entries: sender, dropped: dropped.clone() }, Writer { entries, dropped, console, is_json })
    }

    pub(super) fn write(&self, entry: Entry) {
        if self.entries.try_send(Some(entry)).is_err() {
            self.dropped.fetch_add(1, Relaxed);
        }
    }

    /// Waits a moment for what is left to be written.
    pub(super) async fn close(&self, Writing(ended): Writing) {
        drop(self.entries.try_send(None));
        drop(tokio::time::timeout(LAST_WORDS, ended).await);
    }
}

impl Writer {
    /// Starts to write. On a terminal, a summary of the `projects` stays below the lines.
    pub(super) fn start(self, projects: Arc<[Arc<ProjectView>]>, interrupt: Interrupt) -> Result<Writing, Diagnostic> {
        let (running, ended) = oneshot::channel();
        let write = move || {
            self.run(&projects, &interrupt);
            drop(running);
        };
        let thread = thread::Builder::new().name("log".into()).spawn(write);
        thread.map(|_| Writing(ended)).map_err(|error| Diagnostic::error(format!("cannot start a thread: {error}")))
    }

    fn run(self, projects: &[Arc<ProjectView>], interrupt: &Interrupt) {
        let mut status = (!self.is_json && Status::is_possible()).then(|| Status::new(self.console.clone()));
        let (patience, mut is_open) = (if status.is_some() { TICK } else { Duration::MAX }, true);
        while is_open {
            let (first, started) = (self.entries.recv_timeout(patience), Instant::now());
            is_open = !matches!(first, Err(RecvTimeoutError::Disconnected));
            let waiting = first.into_iter().chain(self.entries.try_iter().take(BACKLOG));
            let entries = waiting.inspect(|entry| is_open &= entry.is_some()).flatten();
            let render = |entry: Entry| if self.is_json { entry.json() } else { entry.text(projects.len() > 1) };
            let lines: String = entries.chain(iter::from_fn(|| self.loss()).take(1)).map(render).collect();
            match &mut status {
                _ if self.is_json => self.console.print_data(&lines),
                None => self.console.say(&lines),
                Some(status) => {
                    let (heading, details) = summary::lines(projects, interrupt.is_stopped());
                    status.draw(&lines, &heading, &details);
                    thread::sleep(if is_open { (TICK / 4).saturating_sub(started.elapsed()) } else { Duration::ZERO });
                }
            }
        }
    }

    fn loss(&self) -> Option<Entry> {
        let count = Some(self.dropped.swap(0, Relaxed)).filter(|count| *count > 0)?;
        let message = format!("{} of this log were dropped, since it was read too slowly", counted(count, "line"));
        Some(Entry::new(Level::Warn, "dropped", message).with("count", count))
    }
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;

    use super::*;

    #[test]
    fn a_message_can_neither_forge_a_line_nor_steer_the_terminal() {
        let entry = Entry::new(Level::Info, "any", "a\n2026 error: b\u{1b}[2J").of(&"p\nq".into());
        let text = Entry { time: Timestamp::UNIX_EPOCH, ..entry }.text(true);
        assert!(!text.contains("\u{1b}[2J"));
        assert!(strip_str(&text).to_string().starts_with("1970-01-01T00:00:00Z p\\nq: a\n    2026 error: b"));
    }

    #[test]
    fn a_log_that_nobody_reads_counts_what_it_drops() {
        let (log, writer) = Log::new(Console::new(Interrupt::default(), true), false);
        (0..BACKLOG + 3).for_each(|_| log.write(Entry::new(Level::Info, "any", "")));
        assert_eq!(writer.loss().unwrap().fields["count"], 3);
        assert!(writer.loss().is_none());
    }
}
