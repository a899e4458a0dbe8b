//! Shows progress on stderr: a bar on a terminal, and plain lines anywhere else. With `-json`, the lines are events
//! on stdout.
//!
//! The engine's threads only record what happens. A separate thread prints it, so a slow terminal delays no operation.

pub(crate) mod downloads;
pub(crate) mod footer;
pub(crate) mod slow;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{mem, thread};

use anstream::adapter::strip_str;
use bulkhead_engine::{Event, OperationKind};
use bulkhead_sandbox::{Interrupt, Sandbox};
use bulkhead_views::Output;
use bulkhead_views::json::events;
use bulkhead_views::render::style::{BOLD, CYAN, DIM, RED, YELLOW, paint};
use bulkhead_views::render::text::{duration, one_line};
use parking_lot::Mutex;

use self::footer::Footer;
use crate::console::Console;

/// How often the display is updated. Work that ends sooner never shows a bar.
const UPDATE_INTERVAL: Duration = Duration::from_millis(100);
const BAR_WIDTH: usize = 30;

/// Collects the engine's events and shows them. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Progress {
    recorded: Arc<Mutex<Recorded>>,
    console: Console,
    interrupt: Interrupt,
    sandbox: Sandbox,
    has_bar: bool,
    is_json: bool,
    is_concise: Arc<AtomicBool>,
}

/// What the engine has reported during the current phase, such as planning or applying.
#[derive(Default)]
struct Recorded {
    done: usize,
    total: usize,
    /// A description of what is happening, which is shown until there are operations to count.
    activity: String,
    /// The lines that have not been printed yet.
    lines: String,
}

impl Progress {
    pub(crate) fn new(console: Console, interrupt: Interrupt, sandbox: Sandbox, is_json: bool) -> Self {
        let has_bar = Footer::is_supported() && !is_json;
        Self { recorded: Arc::default(), console, interrupt, sandbox, has_bar, is_json, is_concise: Arc::default() }
    }

    /// Sets whether to leave out the lines of text for operations that start or succeed.
    pub(crate) fn set_concise(&self, is_concise: bool) {
        self.is_concise.store(is_concise, Ordering::Relaxed);
    }

    /// Records an event of the engine, to be shown at the next update.
    pub(crate) fn record(&self, event: Event<'_>) {
        if let Event::Compiling { provider } = event {
            tracing::info!(provider, "loading a provider");
        }
        let line = if self.is_json { events::progress(event) } else { self.render_event(event) };
        let mut recorded = self.recorded.lock();
        if let Some(line) = line {
            recorded.lines += &line;
        }
        match event {
            Event::Compiling { provider } => recorded.activity = format!("loading provider {}", one_line(provider)),
            Event::WaitingForLock { .. } => recorded.activity = "waiting for the state lock".to_owned(),
            Event::Queued { count } => recorded.total += count,
            Event::Started { .. } => {}
            Event::Finished { .. } | Event::Failed { .. } => recorded.done += 1,
        }
    }

    /// Runs one phase of a command, and shows its progress under `title`.
    pub(crate) async fn during<T>(&self, title: &'static str, work: impl Future<Output = T>) -> T {
        *self.recorded.lock() = Recorded::default();
        let (running, ended) = mpsc::channel::<()>();
        let mut display = PhaseDisplay::new(self.clone(), title);
        let display_thread = thread::Builder::new().name("progress".into()).spawn(move || {
            while ended.recv_timeout(UPDATE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                display.update();
            }
        });
        let result = work.await;
        drop(running);
        // If the thread could not be started, the only loss is that the lines come at the end.
        if let Ok(display_thread) = display_thread {
            display_thread.join().ok();
        }
        let lines = mem::take(&mut self.recorded.lock().lines);
        self.print(&lines, "");
        result
    }

    /// Prints recorded `lines`, and then `notices`, which are text about the phase as a whole.
    fn print(&self, lines: &str, notices: &str) {
        if self.is_json {
            self.console.print_data(&format!("{lines}{}", events::log(&strip_str(notices).to_string())));
        } else {
            self.console.print_stderr(&format!("{lines}{notices}"));
        }
    }

    /// Returns the line of text for an event, if the event gets one.
    fn render_event(&self, event: Event<'_>) -> Option<String> {
        let (addr, message) = match event {
            Event::WaitingForLock { holder } => {
                return Some(format!("Waiting for the state lock, held by {}\n", one_line(holder)));
            }
            Event::Started { .. } | Event::Finished { .. } if self.is_concise.load(Ordering::Relaxed) => return None,
            Event::Started { addr, work, .. } if !self.has_bar => {
                let (doing, _) = verb_forms(work)?;
                (addr, format!("{doing}..."))
            }
            Event::Finished { addr, work, elapsed, id } => {
                let (_, done) = verb_forms(work)?;
                let mut message = format!("{done} in {}", duration(elapsed));
                if let Some(id) = id {
                    message += &format!(" {}", paint(DIM, format_args!("[id={}]", one_line(id))));
                }
                (addr, message)
            }
            Event::Failed { addr, work, elapsed } => {
                let (doing, _) = verb_forms(work)?;
                let status = if self.interrupt.is_stopped() { "stopped" } else { "failed" };
                (addr, format!("{doing} {} after {}", paint(RED, status), duration(elapsed)))
            }
            _ => return None,
        };
        Some(format!("{}: {message}\n", paint(BOLD, one_line(addr))))
    }
}

/// Returns the words for an operation that is running and for one that is done. Planning is counted, but gets no line.
fn verb_forms(kind: OperationKind) -> Option<(&'static str, &'static str)> {
    match kind {
        OperationKind::Plan => None,
        OperationKind::Read => Some(("reading", "read")),
        OperationKind::Create => Some(("creating", "created")),
        OperationKind::Update => Some(("updating", "updated")),
        OperationKind::Delete => Some(("destroying", "destroyed")),
        OperationKind::Import => Some(("importing", "imported")),
    }
}

/// The state of the thread that prints the progress of one phase.
struct PhaseDisplay {
    progress: Progress,
    title: &'static str,
    started: Instant,
    footer: Footer,
    /// When the last reminder was printed. Without a bar, a reminder says now and then how far the phase has come.
    last_reminder: Instant,
    last_reminder_had_slow_operations: bool,
    has_announced_interrupt: bool,
}

impl PhaseDisplay {
    fn new(progress: Progress, title: &'static str) -> Self {
        let now = Instant::now();
        Self {
            footer: Footer::new(progress.console.clone()),
            progress,
            title,
            started: now,
            last_reminder: now,
            last_reminder_had_slow_operations: false,
            has_announced_interrupt: false,
        }
    }

    fn update(&mut self) {
        let Recorded { done, total, activity, lines } = {
            let mut recorded = self.progress.recorded.lock();
            Recorded { lines: mem::take(&mut recorded.lines), activity: recorded.activity.clone(), ..*recorded }
        };
        let mut notices = String::new();
        if self.progress.interrupt.is_stopped() && !self.has_announced_interrupt {
            self.has_announced_interrupt = true;
            let advice = "Changes already sent get a moment to finish; interrupt again to abandon them.";
            notices += &format!("{} {advice}\n", paint(YELLOW.bold(), "Stopping."));
        }
        let slow_lines = slow::describe(self.progress.sandbox.running());
        let elapsed = duration(self.started.elapsed());
        if self.progress.has_bar {
            let stage = if total > 0 { format!("{} {done}/{total}", render_bar(done, total)) } else { activity };
            let heading = format!("{} {stage}  {}", paint(CYAN.bold(), self.title), paint(DIM, elapsed));
            self.footer.draw(&(lines + &notices), &heading, &slow_lines);
            return;
        }

        let has_become_slow = !slow_lines.is_empty() && !self.last_reminder_had_slow_operations;
        if has_become_slow || self.last_reminder.elapsed() >= slow::THRESHOLD {
            self.last_reminder = Instant::now();
            self.last_reminder_had_slow_operations = !slow_lines.is_empty();
            let stage = if total > 0 { format!("{done} of {total} done") } else { activity };
            notices += &format!("{} for {elapsed}: {stage}\n", self.title);
            for line in slow_lines {
                notices += &format!("{line}\n");
            }
        }
        self.progress.print(&lines, &notices);
    }
}

fn render_bar(done: usize, total: usize) -> String {
    let filled = done.min(total) * BAR_WIDTH / total;
    format!("{}{}", paint(CYAN, "━".repeat(filled)), paint(DIM, "─".repeat(BAR_WIDTH - filled)))
}
