//! Prints the log of `reconcile`: lines for people on stderr, or JSON objects on stdout.
//!
//! The printing has a thread of its own, so a reader that stalls only loses lines, and delays no reconciling.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use bulkhead_controller::log::{Level, LogEntry, LogReceiver};
use bulkhead_controller::monitoring::ProjectView;
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_views::Output;
use bulkhead_views::render::style::{BOLD, DIM, RED, YELLOW, paint};
use bulkhead_views::render::text::one_line;
use tokio::sync::oneshot;

use super::summary;
use crate::console::Console;
use crate::progress::footer::Footer;

/// The longest and the shortest time between two draws of the summary on a terminal.
const MAX_REDRAW_INTERVAL: Duration = Duration::from_millis(200);
const MIN_REDRAW_INTERVAL: Duration = Duration::from_millis(50);
/// How long the process waits for the last entries to be printed.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(1);

pub(super) struct LogPrinter {
    pub(super) receiver: LogReceiver,
    pub(super) projects: Vec<Arc<ProjectView>>,
    pub(super) console: Console,
    pub(super) interrupt: Interrupt,
    pub(super) is_json: bool,
}

/// A handle to the thread of a [`LogPrinter`].
pub(super) struct PrinterThread {
    ended: oneshot::Receiver<()>,
}

impl LogPrinter {
    /// Starts a thread that prints entries until the log is closed.
    pub(super) fn spawn(self) -> Result<PrinterThread, Diagnostic> {
        let (running, ended) = oneshot::channel();
        let spawned = thread::Builder::new().name("log".into()).spawn(move || {
            if !self.is_json && Footer::is_supported() {
                self.print_above_summary();
            } else {
                self.print();
            }
            drop(running);
        });
        spawned.map_err(|error| Diagnostic::error(format!("cannot start a thread: {error}")))?;
        Ok(PrinterThread { ended })
    }

    fn print(mut self) {
        while !self.receiver.is_closed() {
            let lines = self.next_lines(Duration::MAX);
            if self.is_json {
                self.console.print_data(&lines);
            } else {
                self.console.print_stderr(&lines);
            }
        }
    }

    /// Prints the entries on a terminal, and keeps a summary of the projects below them.
    fn print_above_summary(mut self) {
        let mut footer = Footer::new(self.console.clone());
        while !self.receiver.is_closed() {
            let lines = self.next_lines(MAX_REDRAW_INTERVAL);
            let draw_started = Instant::now();
            let (heading, details) = summary::render(&self.projects, self.interrupt.is_stopped());
            footer.draw(&lines, &heading, &details);
            if !self.receiver.is_closed() {
                thread::sleep(MIN_REDRAW_INTERVAL.saturating_sub(draw_started.elapsed()));
            }
        }
    }

    /// Waits up to `timeout` for entries, and renders them.
    fn next_lines(&mut self, timeout: Duration) -> String {
        let mut lines = String::new();
        for entry in self.receiver.receive(timeout) {
            if self.is_json {
                lines += &format!("{}\n", entry.into_json());
            } else {
                lines += &render_text(&entry, self.projects.len() > 1);
            }
        }
        lines
    }
}

impl PrinterThread {
    /// Waits a moment for the rest of a closed log to be printed.
    pub(super) async fn wait_briefly(self) {
        tokio::time::timeout(FLUSH_TIMEOUT, self.ended).await.ok();
    }
}

/// Renders an entry for people. Further lines are indented, so that no message can pass for an entry of its own.
fn render_text(entry: &LogEntry, shows_project: bool) -> String {
    let label = match entry.level {
        Level::Debug => return String::new(),
        Level::Info => String::new(),
        Level::Warn => format!(" {}", paint(YELLOW.bold(), "warning:")),
        Level::Error => format!(" {}", paint(RED.bold(), "error:")),
    };
    let project = match &entry.project {
        Some(project) if shows_project => format!(" {}:", paint(BOLD, one_line(project))),
        _ => String::new(),
    };
    let time = paint(DIM, format!("{:.0}", entry.time));
    format!("{time}{label}{project} {}\n", printable(&entry.message).replace('\n', "\n    "))
}

#[cfg(test)]
mod tests {
    use anstream::adapter::strip_str;
    use jiff::Timestamp;

    use super::*;

    #[test]
    fn a_message_can_neither_forge_a_line_nor_control_the_terminal() {
        let mut entry = LogEntry::new(Level::Info, "any", "a\n2026 error: b\u{1b}[2J");
        entry.project = Some("p\nq".into());
        entry.time = Timestamp::UNIX_EPOCH;
        let text = render_text(&entry, true);
        assert!(!text.contains("\u{1b}[2J"));
        assert!(strip_str(&text).to_string().starts_with("1970-01-01T00:00:00Z p\\nq: a\n    2026 error: b"));
    }
}
