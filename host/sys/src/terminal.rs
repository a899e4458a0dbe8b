//! Hides what is typed at the terminal.

use std::io::{self, stdin};

use nix::sys::termios::{LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

/// While this lives, the terminal on stdin shows nothing that is typed but the end of the line.
pub struct NoEcho(Termios);

impl NoEcho {
    /// Turns the echo off. This fails if stdin is no terminal.
    pub fn start() -> io::Result<Self> {
        let before = tcgetattr(stdin())?;
        let mut quiet = before.clone();
        quiet.local_flags.remove(LocalFlags::ECHO);
        quiet.local_flags.insert(LocalFlags::ECHONL);
        tcsetattr(stdin(), SetArg::TCSANOW, &quiet)?;
        Ok(Self(before))
    }
}

impl Drop for NoEcho {
    fn drop(&mut self) {
        // This fails only if the terminal is gone.
        let _ = tcsetattr(stdin(), SetArg::TCSANOW, &self.0);
    }
}
