//! Hides what is typed at the terminal.

use std::io::{self, stdin};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// A guard that turns off the echo of the terminal on stdin until it is dropped. Only the end of a line is still shown.
pub struct NoEcho {
    original_settings: Termios,
}

impl NoEcho {
    /// Turns the echo off. This fails if stdin is not a terminal.
    pub fn start() -> io::Result<Self> {
        let original_settings = tcgetattr(stdin())?;
        let mut settings = original_settings.clone();
        settings.local_flags.remove(LocalFlags::ECHO);
        settings.local_flags.insert(LocalFlags::ECHONL);
        tcsetattr(stdin(), SetArg::TCSANOW, &settings)?;
        Ok(Self { original_settings })
    }
}

impl Drop for NoEcho {
    fn drop(&mut self) {
        // This fails only if the terminal is gone.
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.original_settings);
    }
}
