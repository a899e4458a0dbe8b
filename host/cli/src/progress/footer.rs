//! The *footer*: lines at the bottom of a terminal that are redrawn while work goes on.

use std::env;
use std::io::{self, IsTerminal};

use crate::console::Console;
use crate::logging;

const ERASE_BELOW: &str = "\r\x1b[J";
const CURSOR_UP: &str = "\x1b[A";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// Draws the footer on stderr, and erases it when dropped.
///
/// Between draws, the cursor is at the start of the footer. So the `^C` that the terminal echoes is erased with it.
pub(crate) struct Footer {
    console: Console,
    draw_count: usize,
}

impl Footer {
    /// Returns whether stderr is a terminal that can redraw, and `TF_LOG` is off.
    pub(crate) fn is_supported() -> bool {
        io::stderr().is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb") && !logging::is_enabled()
    }

    pub(crate) fn new(console: Console) -> Self {
        Self { console, draw_count: 0 }
    }

    /// Prints the `permanent` text, and below it a footer with `heading` and `details`, in place of the last footer.
    pub(crate) fn draw(&mut self, permanent: &str, heading: &str, details: &[String]) {
        let mut footer = format!("{} {heading}", SPINNER[self.draw_count % SPINNER.len()]);
        for line in details {
            footer.push('\n');
            footer.push_str(line);
        }
        // With wrapping off, each line takes one row, however narrow the terminal is.
        let back_to_heading = CURSOR_UP.repeat(details.len());
        self.console.write_stderr(permanent, &footer, |permanent, footer| {
            format!("{ERASE_BELOW}{permanent}{WRAP_OFF}{footer}{WRAP_ON}{back_to_heading}\r")
        });
        self.draw_count += 1;
    }
}

impl Drop for Footer {
    fn drop(&mut self) {
        if self.draw_count > 0 {
            self.console.write_stderr("", "", |_, _| ERASE_BELOW.to_owned());
        }
    }
}
