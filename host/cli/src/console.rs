//! The only way out to the user: results to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_views::{Output, render};

#[derive(Clone)]
pub(crate) struct Console {
    interrupt: Interrupt,
    stdout_colored: bool,
    stderr_colored: bool,
    /// Whether anything has been written since the last blank line.
    mid_paragraph: Arc<AtomicBool>,
}

impl Console {
    pub(crate) fn new(interrupt: Interrupt, no_color: bool) -> Self {
        let colored = |choice| !no_color && choice != ColorChoice::Never;
        Self {
            interrupt,
            stdout_colored: colored(AutoStream::choice(&io::stdout())),
            stderr_colored: colored(AutoStream::choice(&io::stderr())),
            mid_paragraph: Arc::default(),
        }
    }

    fn track(&self, written: &str) {
        if !written.is_empty() {
            self.mid_paragraph.store(written != "\n", Ordering::Relaxed);
        }
    }

    /// Writes to stderr. `layout` puts its own controls around the two rendered texts:
    /// one that stays, and one that the next draw erases.
    pub(crate) fn draw(&self, lasting: &str, passing: &str, layout: impl FnOnce(&str, &str) -> String) {
        self.track(lasting);
        let [lasting, passing] =
            [lasting, passing].map(|text| if self.stderr_colored { text.to_owned() } else { uncolored(text) });
        // If stderr is gone there is nowhere to complain, and the work matters more than its commentary.
        let _ = io::stderr().write_all(layout(&lasting, &passing).as_bytes());
    }

    /// Results that nobody can read end the run as a signal does.
    fn write_stdout(&self, text: &str) {
        self.track(text);
        let mut stdout = io::stdout().lock();
        let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) else { return };
        // A reader that has seen enough, such as `head`, is no news.
        if error.kind() != io::ErrorKind::BrokenPipe && !self.interrupt.is_stopped() {
            let error = Diagnostic::error(format!("cannot write to stdout: {error}"));
            self.say(&render::diagnostics(&[error], &render::Secrets::default()));
        }
        self.interrupt.stop();
    }
}

impl Output for Console {
    fn print(&self, text: &str) {
        if self.stdout_colored { self.write_stdout(text) } else { self.write_stdout(&uncolored(text)) }
    }

    fn print_data(&self, data: &str) {
        if io::stdout().is_terminal() { self.write_stdout(&printable(data)) } else { self.write_stdout(data) }
    }

    fn say(&self, text: &str) {
        self.draw(text, "", |text, _| text.to_owned());
    }

    /// The blank line goes to stderr, so that stdout is the same with or without progress and warnings.
    fn new_paragraph(&self) {
        if self.mid_paragraph.load(Ordering::Relaxed) {
            self.say("\n");
        }
    }
}

fn uncolored(text: &str) -> String {
    strip_str(text).collect()
}
