//! Shows on stderr how the work is going: a bar on a terminal, and plain lines anywhere else.
//! With `-json`, the lines are events on stdout.
//!
//! The engine's threads only take notes. A thread of its own does the writing, so a slow terminal
//! holds up no operation.

pub(crate) mod slow;
pub(crate) mod status;

use std::sync::Arc;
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
use parking_lot::{Mutex, MutexGuard};

use self::status::Status;
use crate::console::Console;

/// How often the display is brought up to date. Work that ends sooner never shows a bar.
const TICK: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub(crate) struct Progress {
    notes: Arc<Mutex<Notes>>,
    console: Console,
    interrupt: Interrupt,
    sandbox: Sandbox,
    has_bar: bool,
    is_json: bool,
}

#[derive(Default)]
struct Notes {
    done: usize,
    total: usize,
    /// What is happening before there is anything to count.
    activity: String,
    /// Lines not yet written.
    lines: String,
}

impl Progress {
    pub(crate) fn new(console: Console, interrupt: Interrupt, sandbox: Sandbox, is_json: bool) -> Self {
        let has_bar = Status::is_possible() && !is_json;
        Self { notes: Arc::default(), console, interrupt, sandbox, has_bar, is_json }
    }

    /// Takes note of what the engine reports.
    pub(crate) fn observe(&self, event: Event<'_>) {
        if let Event::Compiling { provider } = event {
            tracing::info!(provider, "loading a provider");
        }
        let line = if self.is_json { events::progress(event) } else { self.line(event).map(|line| line + "\n") };
        let mut notes = self.notes();
        notes.lines.extend(line);
        match event {
            Event::Compiling { provider } => notes.activity = format!("loading provider {}", one_line(provider)),
            Event::WaitingForLock { .. } => notes.activity = "waiting for the state lock".to_owned(),
            Event::Queued { count } => notes.total += count,
            Event::Started { .. } => {}
            Event::Finished { .. } | Event::Failed { .. } => notes.done += 1,
        }
    }

    /// Shows progress under `title` for as long as `work` runs.
    pub(crate) async fn during<T>(&self, title: &'static str, work: impl Future<Output = T>) -> T {
        *self.notes() = Notes::default();
        let (running, ended) = mpsc::channel::<()>();
        let mut display = Display::new(self.clone(), title);
        let writer = thread::Builder::new().name("progress".into()).spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                display.update();
            }
        });
        let result = work.await;
        drop(running);
        // Without that thread, the work is only less well narrated.
        let _ = writer.map(thread::JoinHandle::join);
        let lines = mem::take(&mut self.notes().lines);
        self.write(&lines, "");
        result
    }

    /// Writes noted `lines`, and then rendered `remarks` about the work as a whole.
    fn write(&self, lines: &str, remarks: &str) {
        if self.is_json {
            self.console.print_data(&format!("{lines}{}", events::log(&strip_str(remarks).to_string())));
        } else {
            self.console.say(&format!("{lines}{remarks}"));
        }
    }

    fn line(&self, event: Event<'_>) -> Option<String> {
        let (addr, news) = match event {
            Event::WaitingForLock { holder } => {
                return Some(format!("Waiting for the state lock, held by {}", one_line(holder)));
            }
            Event::Started { addr, work, .. } if !self.has_bar => (addr, format!("{}...", verb(work)?.0)),
            Event::Finished { addr, work, elapsed, id } => {
                let id = id.map(|id| format!(" {}", paint(DIM, format_args!("[id={}]", one_line(id)))));
                (addr, format!("{} in {}{}", verb(work)?.1, duration(elapsed), id.unwrap_or_default()))
            }
            Event::Failed { addr, work, elapsed } => {
                let status = if self.interrupt.is_stopped() { "stopped" } else { "failed" };
                (addr, format!("{} {} after {}", verb(work)?.0, paint(RED, status), duration(elapsed)))
            }
            _ => return None,
        };
        Some(format!("{}: {news}", paint(BOLD, one_line(addr))))
    }

    fn notes(&self) -> MutexGuard<'_, Notes> {
        self.notes.lock()
    }
}

/// What to call work as it begins and once it is done. Planning is only counted.
fn verb(work: OperationKind) -> Option<(&'static str, &'static str)> {
    match work {
        OperationKind::Plan => None,
        OperationKind::Read => Some(("reading", "read")),
        OperationKind::Create => Some(("creating", "created")),
        OperationKind::Update => Some(("updating", "updated")),
        OperationKind::Delete => Some(("destroying", "destroyed")),
        OperationKind::Import => Some(("importing", "imported")),
    }
}

/// The writing side of one stretch of work.
struct Display {
    progress: Progress,
    title: &'static str,
    started: Instant,
    status: Status,
    /// When plain lines last told of the work as a whole, or of slow operations.
    last_reminder: Instant,
    told_of_slow: bool,
    told_of_interrupt: bool,
}

impl Display {
    fn new(progress: Progress, title: &'static str) -> Self {
        let now = Instant::now();
        Self {
            status: Status::new(progress.console.clone()),
            progress,
            title,
            started: now,
            last_reminder: now,
            told_of_slow: false,
            told_of_interrupt: false,
        }
    }

    fn update(&mut self) {
        let (lines, done, total, activity) = {
            let mut notes = self.progress.notes();
            (mem::take(&mut notes.lines), notes.done, notes.total, notes.activity.clone())
        };
        let mut remarks = String::new();
        if self.progress.interrupt.is_stopped() && !mem::replace(&mut self.told_of_interrupt, true) {
            let advice = "Changes already sent get a moment to finish; interrupt again to abandon them.";
            remarks += &format!("{} {advice}\n", paint(YELLOW.bold(), "Stopping."));
        }
        let slow = slow::lines(self.progress.sandbox.running());
        let elapsed = duration(self.started.elapsed());
        if self.progress.has_bar {
            let stage = if total > 0 { format!("{} {done}/{total}", meter(done, total)) } else { activity };
            let heading = format!("{} {stage}  {}", paint(CYAN.bold(), self.title), paint(DIM, elapsed));
            return self.status.draw(&(lines + &remarks), &heading, &slow);
        }
        if self.last_reminder.elapsed() >= slow::THRESHOLD || (!slow.is_empty() && !self.told_of_slow) {
            (self.last_reminder, self.told_of_slow) = (Instant::now(), !slow.is_empty());
            let stage = if total > 0 { format!("{done} of {total} done") } else { activity };
            remarks += &format!("{} for {elapsed}: {stage}\n", self.title);
            remarks.extend(slow.into_iter().map(|line| line + "\n"));
        }
        self.progress.write(&lines, &remarks);
    }
}

fn meter(done: usize, total: usize) -> String {
    const WIDTH: usize = 30;
    let filled = done.min(total) * WIDTH / total;
    format!("{}{}", paint(CYAN, "━".repeat(filled)), paint(DIM, "─".repeat(WIDTH - filled)))
}
