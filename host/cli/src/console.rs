//! All output to the user goes through the [`Console`]: results to stdout, and everything else to stderr.

use std::io::{self, IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::adapter::strip_str;
use anstream::{AutoStream, ColorChoice};
use bulkhead_model::{Diagnostic, printable};
use bulkhead_sandbox::Interrupt;
use bulkhead_views::{Output, render};

/// Writes to stdout and stderr, with colours where they are wanted. Cloning is cheap.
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

    fn track_paragraph(&self, written: &str) {
        if !written.is_empty() {
            self.mid_paragraph.store(written != "\n", Ordering::Relaxed);
        }
    }

    /// Writes two texts to stderr: a `permanent` one, and a `footer` that the next write erases.
    /// `layout` joins them, and adds the terminal's control sequences, which must survive the removal of colours.
    pub(crate) fn write_stderr(&self, permanent: &str, footer: &str, layout: impl FnOnce(&str, &str) -> String) {
        self.track_paragraph(permanent);
        let text = if self.stderr_colored {
            layout(permanent, footer)
        } else {
            layout(&strip_colors(permanent), &strip_colors(footer))
        };
        // If stderr is gone, there is nowhere to report that, and the work matters more than its progress.
        io::stderr().write_all(text.as_bytes()).ok();
    }

    /// Writes to stdout. If that fails, nobody can read the results, so the run stops as it does after a signal.
    fn write_stdout(&self, text: &str) {
        self.track_paragraph(text);
        let mut stdout = io::stdout().lock();
        let Err(error) = stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) else { return };
        // A broken pipe needs no message, since it means that a reader such as `head` has seen enough.
        if error.kind() != io::ErrorKind::BrokenPipe && !self.interrupt.is_stopped() {
            let error = Diagnostic::error(format!("cannot write to stdout: {error}"));
            self.print_stderr(&render::diagnostics(&[error], &render::Secrets::default()));
        }
        self.interrupt.stop();
    }
}

impl Output for Console {
    fn print(&self, text: &str) {
        if self.stdout_colored { self.write_stdout(text) } else { self.write_stdout(&strip_colors(text)) }
    }

    fn print_data(&self, data: &str) {
        if io::stdout().is_terminal() { self.write_stdout(&printable(data)) } else { self.write_stdout(data) }
    }

    fn print_stderr(&self, text: &str) {
        self.write_stderr(text, "", |text, _| text.to_owned());
    }

    /// The blank line goes to stderr, so that stdout is the same with or without progress and warnings.
    fn new_paragraph(&self) {
        if self.mid_paragraph.load(Ordering::Relaxed) {
            self.print_stderr("\n");
        }
    }
}

fn strip_colors(text: &str) -> String {
    strip_str(text).collect()
}
