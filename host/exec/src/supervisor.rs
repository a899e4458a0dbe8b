//! Splits `exec` into two processes, so that its lock outlasts its child even under SIGKILL. This is Linux's.
//!
//! The *front* is the process that the user started. It only relays signals, and ends as the *supervisor*
//! does. The supervisor holds the lock and is the child's parent. Each clears up if the other is killed.
//!
//! All three share a process group, so the child has the terminal as if it ran alone. And a signal
//! that reached the supervisor as well as the front was sent to the group, so the child has had it too.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::process::{self, ExitStatus};
use std::thread;
use std::time::{Duration, Instant};

use bulkhead_provider::Interrupt;
use bulkhead_sys::signals::{ECHO, hangup_is_ignored};
use nix::sys::prctl::{set_child_subreaper, set_dumpable, set_name};
use nix::sys::signal::Signal::{self, SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGTTIN, SIGTTOU};
use nix::sys::signal::{SigHandler, SigSet, SigmaskHow, raise, signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::{ForkResult, Pid, fork};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use crate::process_tree;

/// A signal that the front has not relayed after this long was sent to the supervisor alone.
const RELAY_TIME: Duration = Duration::from_secs(1);

/// What the supervisor has to act on.
pub(crate) enum News {
    /// One signal, with all its echoes.
    Signal { signal: Signal, at: Instant, was_for_group: bool },
    /// The front has been killed.
    Orphaned,
}

pub(crate) struct LockSupervisor {
    pub(crate) news: UnboundedReceiver<News>,
    /// The signal mask that Bulkhead was started with, for the child.
    pub(crate) mask: SigSet,
}

/// Returns only in the supervisor, where a first signal stops `interrupt` and a second aborts it.
///
/// It must be called before any thread is started.
#[expect(unsafe_code, reason = "there is no safe way to fork")]
pub(crate) fn split(interrupt: Interrupt) -> io::Result<LockSupervisor> {
    let ending: SigSet = [SIGINT, SIGTERM].into_iter().chain((!hangup_is_ignored()).then_some(SIGHUP)).collect();
    let mask = (ending | SIGCHLD).thread_swap_mask(SigmaskHow::SIG_BLOCK)?;
    // If it is ignored, no child can be waited for.
    restore_default(SIGCHLD);
    // The shell may have left us children, as for `> >(tee log)`.
    let (inherited, (relay, relayed)) = (process_tree::children(), UnixStream::pair()?);
    set_child_subreaper(true)?;
    let own = SignalFd::with_flags(&ending, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)?;
    // One that has come already must not race the supervisor.
    if own.read_signal()?.is_some() {
        interrupt.stop();
    }
    // SAFETY: there is only this thread, so the copy can do all that the original could.
    if let ForkResult::Parent { child } = unsafe { fork() }? {
        drop(relayed);
        let status = front(child, ending | SIGCHLD, &relay);
        if status.as_ref().map_or(true, |status| status.signal().is_some()) {
            process_tree::end_descendants(&inherited);
        }
        end_like(status?);
    }
    drop(relay);
    set_child_subreaper(true)?;
    // Whoever ends `bulkhead` by name means the front.
    set_name(c"lock-supervisor")?;
    // The lease of a job that is suspended still has to be renewed.
    (SIGTSTP | SIGTTIN | SIGTTOU | SIGQUIT).thread_block()?;
    SigSet::from(SIGCHLD).thread_unblock()?;
    let (sender, news) = unbounded_channel();
    thread::Builder::new().name("signals".into()).spawn(move || {
        listen(&relayed, &own, &interrupt, &sender).ok();
        interrupt.stop();
        sender.send(News::Orphaned).ok();
    })?;
    Ok(LockSupervisor { news, mask })
}

fn front(supervisor: Pid, signals: SigSet, mut relay: &UnixStream) -> io::Result<ExitStatus> {
    loop {
        match signals.wait()? {
            SIGCHLD => match waitpid(supervisor, Some(WaitPidFlag::WNOHANG))? {
                WaitStatus::Exited(_, code) => return Ok(ExitStatus::from_raw(code << 8)),
                WaitStatus::Signaled(_, signal, _) => return Ok(ExitStatus::from_raw(signal as i32)),
                _ => {}
            },
            // If the supervisor is gone, SIGCHLD follows.
            signal => drop(relay.write_all(&[signal as u8])),
        }
    }
}

/// Reports signals until the front is gone.
fn listen(
    mut relayed: &UnixStream,
    own: &SignalFd,
    interrupt: &Interrupt,
    news: &UnboundedSender<News>,
) -> io::Result<()> {
    let mut next = |patience| {
        let mut bytes = [0; 64];
        relayed.set_read_timeout(Some(patience))?;
        match relayed.read(&mut bytes) {
            Ok(0) => Err(io::Error::from(ErrorKind::UnexpectedEof)),
            Ok(_) => Ok(Some(Signal::try_from(i32::from(bytes[0]))?)),
            Err(error) if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) => Ok(None),
            Err(error) => Err(error),
        }
    };
    let received =
        || std::iter::from_fn(|| Signal::try_from(own.read_signal().ok()??.ssi_signo.cast_signed()).ok()).last();
    let mut unrelayed = None;
    loop {
        let (from_front, direct) = (next(RELAY_TIME)?, unrelayed.take());
        let Some(signal) = from_front.or(direct) else {
            unrelayed = received();
            continue;
        };
        let at = Instant::now();
        if interrupt.is_stopped() {
            interrupt.abort()
        } else {
            interrupt.stop()
        }
        // `timeout`, for one, signals its child first and then the group.
        thread::sleep(ECHO);
        next(Duration::from_millis(1))?;
        let was_for_group = received().or(direct).is_some() && from_front.is_some();
        news.send(News::Signal { signal, at, was_for_group }).ok();
    }
}

/// Ends this process with the exit code, or by the signal, that another ended with.
pub(crate) fn end_like(status: ExitStatus) -> ! {
    if let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        // A core file of ours would only hide the child's.
        set_dumpable(false).ok();
        restore_default(signal);
        SigSet::from(signal).thread_unblock().and_then(|()| raise(signal)).ok();
    }
    process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}

#[expect(unsafe_code, reason = "there is no safe way to change what a signal does")]
fn restore_default(which: Signal) {
    // SAFETY: this installs no handler.
    unsafe { signal(which, SigHandler::SigDfl) }.ok();
}
