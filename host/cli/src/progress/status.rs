//! The lines at the foot of a terminal that are redrawn while work goes on.

use std::env;
use std::io::{self, IsTerminal};

use crate::console::Console;
use crate::logging;

const ERASE_BELOW: &str = "\r\x1b[J";
const WRAP_OFF: &str = "\x1b[?7l";
const WRAP_ON: &str = "\x1b[?7h";
const SPINNER: [char; 10] = ['⠋', '⠙', '⠹', '⠸', '⠼', '⠴', '⠦', '⠧', '⠇', '⠏'];

/// Between draws the cursor rests at the start of the status, so that the `^C` which the terminal
/// echoes lands on it and is erased with it. Dropping this erases it for good.
pub(crate) struct Status {
    console: Console,
    draws: usize,
}

impl Status {
    /// Whether stderr is a terminal that can redraw, and that no log is written to.
    pub(crate) fn is_possible() -> bool {
        io::stderr().is_terminal() && env::var_os("TERM").is_some_and(|term| term != "dumb") && !logging::is_on()
    }

    pub(crate) fn new(console: Console) -> Self {
        Self { console, draws: 0 }
    }

    /// Writes `lasting` for good, and beneath it `heading` and `details` until the next time.
    pub(crate) fn draw(&mut self, lasting: &str, heading: &str, details: &[String]) {
        let mut status = format!("{} {heading}", SPINNER[self.draws % SPINNER.len()]);
        status.extend(details.iter().flat_map(|line| ["\n", line]));
        // With no wrapping, each line is one row, however narrow the terminal.
        let up = "\x1b[A".repeat(details.len());
        self.console.draw(lasting, &status, |lasting, status| {
            format!("{ERASE_BELOW}{lasting}{WRAP_OFF}{status}{WRAP_ON}{up}\r")
        });
        self.draws += 1;
    }
}

impl Drop for Status {
    fn drop(&mut self) {
        if self.draws > 0 {
            self.console.draw("", "", |_, _| ERASE_BELOW.to_owned());
        }
    }
}
