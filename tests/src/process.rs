//! A command that a test has started: what it has printed so far, signals to it, and how it ended.

use std::fmt;
use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread;

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill};
use nix::sys::termios::{LocalFlags, tcgetattr};
use nix::unistd::Pid;
use parking_lot::Mutex;

use crate::watched::Watched;

/// A running command, whose stdin stays open. Dropping it kills the command.
pub struct Process {
    child: Arc<Mutex<Child>>,
    stdin: Option<File>,
    output: Arc<Watched<Output>>,
}

#[derive(Default)]
struct Output {
    /// Stdout and stderr.
    streams: [Vec<u8>; 2],
    open: usize,
}

impl Output {
    fn text(&self) -> [String; 2] {
        self.streams.each_ref().map(|bytes| String::from_utf8_lossy(bytes).into_owned())
    }
}

impl Process {
    /// Starts `command` with pipes for its input and output.
    pub fn start(command: &mut Command) -> Self {
        Self::start_with_stdout(command, Stdio::piped())
    }

    /// The same, but with its stdout elsewhere.
    pub fn start_with_stdout(command: &mut Command, stdout: impl Into<Stdio>) -> Self {
        let mut child = spawn(command.stdin(Stdio::piped()).stdout(stdout).stderr(Stdio::piped()));
        let stdin = child.stdin.take().map(OwnedFd::from);
        let streams = [child.stdout.take().map(OwnedFd::from), child.stderr.take().map(OwnedFd::from)];
        Self::watch(child, stdin, streams)
    }

    /// Starts `command` on a terminal. All that the terminal shows counts as stdout.
    pub fn start_on_terminal(mut command: Command) -> Self {
        let size = Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
        let pty = openpty(&size, None).expect("a pseudo-terminal");
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).expect("an open descriptor");
        }
        let copy = |end: &OwnedFd| end.try_clone().expect("a free descriptor");
        command.env("TERM", "xterm").stdin(copy(&pty.slave)).stdout(copy(&pty.slave)).stderr(pty.slave);
        Self::watch(spawn(&mut command), Some(copy(&pty.master)), [Some(pty.master), None])
    }

    fn watch(child: Child, stdin: Option<OwnedFd>, streams: [Option<OwnedFd>; 2]) -> Self {
        let output = Arc::<Watched<Output>>::default();
        for (index, stream) in streams.into_iter().enumerate() {
            let (Some(mut stream), output) = (stream.map(File::from), Arc::clone(&output)) else { continue };
            output.with(|output| output.open += 1);
            thread::spawn(move || {
                let mut buffer = [0; 8192];
                while let Ok(length @ 1..) = stream.read(&mut buffer) {
                    output.with(|output| output.streams[index].extend(&buffer[..length]));
                }
                output.with(|output| output.open -= 1);
            });
        }
        Self { child: Arc::new(Mutex::new(child)), stdin: stdin.map(File::from), output }
    }

    /// Waits until the command has printed `text`, to stdout or stderr.
    pub fn wait_for(&self, text: &str) {
        let printed = |output: &Output| output.text().iter().any(|stream| stream.contains(text));
        let ended = self.output.wait_until(|output| output.open == 0 || printed(output));
        let (printed, so_far) = self.output.with(|output| (printed(output), output.text().join("\n")));
        assert!(ended && printed, "the command never printed {text:?}, only:\n{so_far}");
    }

    /// What it has printed to stdout so far.
    pub fn stdout(&self) -> String {
        self.output.with(|output| String::from_utf8_lossy(&output.streams[0]).into_owned())
    }

    /// Types `text`.
    pub fn send(&mut self, text: &str) {
        self.stdin.as_mut().expect("an open stdin").write_all(text.as_bytes()).expect("a command that reads");
    }

    /// Closes the command's stdin.
    pub fn close_stdin(&mut self) {
        self.stdin = None;
    }

    /// Whether the command's terminal shows what is typed.
    pub fn terminal_echoes(&self) -> bool {
        let terminal = self.stdin.as_ref().expect("an open stdin");
        tcgetattr(terminal).expect("a terminal").local_flags.contains(LocalFlags::ECHO)
    }

    /// Its process id.
    pub fn id(&self) -> u32 {
        self.child.lock().id()
    }

    /// Sends a signal to the command alone.
    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.id().cast_signed()), signal).expect("a child that has not been reaped");
    }

    /// Sends SIGKILL when it is called, from any thread, unless the command is gone by then.
    pub fn killer(&self) -> impl Fn() + Send + Sync + use<> {
        let child = Arc::clone(&self.child);
        move || drop(child.lock().kill())
    }

    /// Whether the command has closed its output, as it does when it ends.
    pub fn has_ended(&self) -> bool {
        self.output.with(|output| output.open == 0)
    }

    /// Waits for the command to end.
    pub fn finish(&mut self) -> Finished {
        let ended = self.output.wait_until(|output| output.open == 0);
        let [stdout, stderr] = self.output.with(|output| output.text());
        assert!(ended, "the command never ended. It printed:\n{stdout}\n{stderr}");
        Finished { code: self.child.lock().wait().expect("a child to wait for").code(), stdout, stderr }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let mut child = self.child.lock();
        drop(child.kill());
        drop(child.wait());
    }
}

fn spawn(command: &mut Command) -> Child {
    command.spawn().unwrap_or_else(|error| panic!("cannot start {:?}: {error}", command.get_program()))
}

/// How a command ended. It prints in the form that snapshots keep.
#[derive(Debug)]
pub struct Finished {
    /// The exit code, unless a signal killed the command.
    pub code: Option<i32>,
    /// All of stdout.
    pub stdout: String,
    /// All of stderr.
    pub stderr: String,
}

impl Finished {
    /// Asserts the exit code.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{self}");
        self
    }

    /// Asserts that stdout holds `text`.
    #[track_caller]
    pub fn prints(self, text: &str) -> Self {
        assert!(self.stdout.contains(text), "stdout lacks {text:?}\n{self}");
        self
    }

    /// Asserts that stderr holds `text`.
    #[track_caller]
    pub fn reports(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "stderr lacks {text:?}\n{self}");
        self
    }

    /// Asserts that neither stream holds `text`.
    #[track_caller]
    pub fn never_shows(self, text: &str) -> Self {
        assert!(!self.stdout.contains(text) && !self.stderr.contains(text), "the output holds {text:?}\n{self}");
        self
    }
}

impl fmt::Display for Finished {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let code = self.code.map_or("none".to_owned(), |code| code.to_string());
        write!(f, "exit code: {code}\n----- stdout -----\n{}----- stderr -----\n{}", self.stdout, self.stderr)
    }
}
