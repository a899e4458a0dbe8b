//! Splits `bulkhead exec` into two processes, so that the lock outlasts the child even if Bulkhead gets SIGKILL.
//!
//! The *front* is the process that the user started. It only relays signals, and exits as the *supervisor* does.
//! The supervisor holds the lock, and is the parent of the child, which runs Terraform or OpenTofu. If the front or
//! the supervisor is killed, the other cleans up. This relies on features of Linux.
//!
//! All three processes share a process group, so the child has the terminal as if it ran alone. A signal that reaches
//! the supervisor as well as the front was sent to that group, so the child has received it too.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use bulkhead_provider::Interrupt;
use bulkhead_sys::signals::{DUPLICATE_SIGNAL_WINDOW, hangup_is_ignored};
use nix::sys::prctl::{set_child_subreaper, set_dumpable, set_name};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, raise};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::{process_tree, procfs};

/// A signal that the front has not relayed after this long was sent to the supervisor alone.
const RELAY_TIMEOUT: Duration = Duration::from_secs(1);

/// Something that the supervisor has to act on.
pub(crate) enum SupervisorEvent {
    /// Bulkhead has received a signal. Signals that arrive in quick succession count as one.
    Signal { signal: Signal, received_at: Instant, was_sent_to_group: bool },
    /// The front has been killed.
    FrontKilled,
}

/// What the supervisor process needs in order to run a child.
pub(crate) struct LockSupervisor {
    pub(crate) events: UnboundedReceiver<SupervisorEvent>,
    /// The signal mask that Bulkhead was started with, which the child gets too.
    pub(crate) original_signal_mask: SigSet,
}

impl LockSupervisor {
    /// Forks, and returns only in the supervisor. There, a first signal stops `interrupt` and a second aborts it.
    ///
    /// This must be called before any thread is started.
    #[expect(unsafe_code, reason = "there is no safe way to fork")]
    pub(crate) fn fork(interrupt: Interrupt) -> io::Result<Self> {
        let mut termination_signals = SIGINT | SIGTERM;
        if !hangup_is_ignored() {
            termination_signals.add(SIGHUP);
        }
        let original_signal_mask = (termination_signals | SIGCHLD).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
        // A process that ignores SIGCHLD cannot wait for its children.
        restore_default_handler(SIGCHLD);
        // The shell may have left this process some children, as it does for `> >(tee log)`.
        let inherited_children = procfs::children();
        let (front_socket, supervisor_socket) = UnixStream::pair()?;
        set_child_subreaper(true)?;
        let own_signals = SignalFd::with_flags(&termination_signals, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
        // A signal that has already arrived must take effect before the supervisor starts any work.
        if own_signals.read_signal()?.is_some() {
            interrupt.stop();
        }

        // SAFETY: there is only this thread, so the child process can do everything that the parent could.
        if let ForkResult::Parent { child: supervisor } = unsafe { fork() }? {
            drop(supervisor_socket);
            let result = relay_signals(supervisor, termination_signals | SIGCHLD, &front_socket);
            let has_supervisor_cleaned_up = result.as_ref().is_ok_and(|status| status.signal().is_none());
            if !has_supervisor_cleaned_up {
                process_tree::kill_descendants(&inherited_children);
            }
            exit_with(result?);
        }

        drop(front_socket);
        set_child_subreaper(true)?;
        // Someone who kills `bulkhead` by name should hit only the front.
        set_name(c"lock-keeper")?;
        // The supervisor must keep renewing the lock's lease while the job is suspended.
        (SIGTSTP | SIGTTIN | SIGTTOU | SIGQUIT).thread_block()?;
        SigSet::from(SIGCHLD).thread_unblock()?;
        let (sender, events) = unbounded_channel();
        thread::Builder::new().name("signals".into()).spawn(move || {
            watch_signals(&supervisor_socket, &own_signals, &interrupt, &sender).ok();
            interrupt.stop();
            sender.send(SupervisorEvent::FrontKilled).ok();
        })?;
        Ok(Self { events, original_signal_mask })
    }
}

/// Runs in the front. Writes each of `signals` to `socket` until the supervisor ends, and returns how it ended.
fn relay_signals(supervisor: Pid, signals: SigSet, mut socket: &UnixStream) -> io::Result<ExitStatus> {
    loop {
        let signal = signals.wait()?;
        if signal != SIGCHLD {
            // The write fails only if the supervisor is gone, and then SIGCHLD follows.
            socket.write_all(&[signal as u8]).ok();
            continue;
        }
        match waitpid(supervisor, Some(WaitPidFlag::WNOHANG))? {
            WaitStatus::Exited(_, code) => return Ok(ExitStatus::from_raw(code << 8)),
            WaitStatus::Signaled(_, signal, _) => return Ok(ExitStatus::from_raw(signal as i32)),
            _ => {}
        }
    }
}

/// Runs in the supervisor. Turns signals into `events` until the front is gone.
fn watch_signals(
    socket: &UnixStream,
    own_signals: &SignalFd,
    interrupt: &Interrupt,
    events: &UnboundedSender<SupervisorEvent>,
) -> io::Result<()> {
    // This holds a signal that the supervisor has received itself, while it waits for the front to relay the same.
    let mut awaiting_relay = None;
    loop {
        let relayed = read_relayed_signal(socket, RELAY_TIMEOUT)?;
        let direct = awaiting_relay.take();
        let Some(signal) = relayed.or(direct) else {
            awaiting_relay = take_pending_signals(own_signals);
            continue;
        };
        let received_at = Instant::now();
        if interrupt.is_stopped() {
            interrupt.abort();
        } else {
            interrupt.stop();
        }

        // Discard the repeats of this signal. `timeout`, for example, signals its child first and then the group.
        thread::sleep(DUPLICATE_SIGNAL_WINDOW);
        read_relayed_signal(socket, Duration::from_millis(1))?;
        let has_reached_supervisor = take_pending_signals(own_signals).is_some() || direct.is_some();

        let was_sent_to_group = has_reached_supervisor && relayed.is_some();
        events.send(SupervisorEvent::Signal { signal, received_at, was_sent_to_group }).ok();
    }
}

/// Waits up to `timeout` for the front to relay signals, and returns the first of them. Fails if the front is gone.
fn read_relayed_signal(mut socket: &UnixStream, timeout: Duration) -> io::Result<Option<Signal>> {
    let mut bytes = [0; 64];
    socket.set_read_timeout(Some(timeout))?;
    match socket.read(&mut bytes) {
        Ok(0) => Err(ErrorKind::UnexpectedEof.into()),
        Ok(_) => Ok(Some(Signal::try_from(i32::from(bytes[0]))?)),
        Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
        Err(error) => Err(error),
    }
}

/// Takes all the signals that are pending for this process, and returns the last of them.
fn take_pending_signals(signals: &SignalFd) -> Option<Signal> {
    let mut last = None;
    while let Ok(Some(info)) = signals.read_signal()
        && let Ok(signal) = Signal::try_from(info.ssi_signo.cast_signed())
    {
        last = Some(signal);
    }
    last
}

/// Ends this process as another has ended: with the same exit code, or by the same signal.
pub(crate) fn exit_with(status: ExitStatus) -> ! {
    if let Some(number) = status.signal()
        && let Ok(signal) = Signal::try_from(number)
    {
        // A core file of this process would only hide that of the child.
        set_dumpable(false).ok();
        restore_default_handler(signal);
        if SigSet::from(signal).thread_unblock().is_ok() {
            raise(signal).ok();
        }
    }
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    process::exit(code)
}

#[expect(unsafe_code, reason = "there is no safe way to change what a signal does")]
fn restore_default_handler(signal: Signal) {
    // SAFETY: this installs no handler function.
    unsafe { nix::sys::signal::signal(signal, SigHandler::SigDfl) }.ok();
}
