//! Starts a child that cannot outlive Bulkhead, and kills the processes that the child has started.
//!
//! Bulkhead is a Linux *subreaper*: a descendant whose parent ends becomes a child of Bulkhead, and not of init.

use std::io;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::{Pid, getpid, getppid};
use tokio::process::{Child, Command};

use crate::procfs;

/// Starts a child with this `signal_mask`. The kernel kills the child when the calling thread ends.
#[expect(unsafe_code, reason = "only the child itself can ask for that, between fork and exec")]
pub(crate) fn spawn(command: &mut Command, signal_mask: SigSet) -> io::Result<Child> {
    let parent = getpid();
    let prepare = move || {
        set_pdeathsig(Signal::SIGKILL)?;
        // The parent may have ended before that took effect.
        if getppid() != parent {
            return Err(io::ErrorKind::Interrupted.into());
        }
        // SIGHUP would end Terraform with its state unsaved, so it ignores that signal and gets SIGTERM instead.
        // SAFETY: this installs no handler function.
        unsafe { signal(Signal::SIGHUP, SigHandler::SigIgn) }?;
        Ok(signal_mask.thread_set_mask()?)
    };
    // SAFETY: `prepare` makes only system calls, and neither allocates nor locks.
    unsafe { command.pre_exec(prepare) }.spawn()
}

/// Sends a signal to a child, unless the child has been reaped.
pub(crate) fn send_signal(child: &Child, signal: Signal) {
    if let Some(id) = child.id() {
        kill(Pid::from_raw(id.cast_signed()), signal).ok();
    }
}

/// Reaps the orphaned descendants that have ended, as init would, but leaves `child` itself to Tokio.
/// Otherwise a process that waits for one of them to disappear would see it for ever.
pub(crate) fn reap_orphans(child: &Child) {
    let peek = WaitPidFlag::WEXITED | WaitPidFlag::WNOHANG | WaitPidFlag::WNOWAIT | WaitPidFlag::__WNOTHREAD;
    while let Ok(status) = waitid(Id::All, peek)
        && let Some(ended) = status.pid()
        && child.id() != Some(ended.as_raw().cast_unsigned())
    {
        waitpid(ended, None).ok();
    }
}

/// Kills every descendant except the `spared` children, and waits until they are gone.
///
/// The caller is a subreaper, so each generation becomes its children in turn. The ID of a child cannot pass to
/// another process before the child is reaped here.
pub(crate) fn kill_descendants(spared: &[Pid]) {
    loop {
        let mut killed = Vec::new();
        for child in procfs::children() {
            if !spared.contains(&child) && kill(child, Signal::SIGKILL).is_ok() {
                killed.push(child);
            }
        }
        let mut has_reaped_any = false;
        for child in killed {
            has_reaped_any |= waitpid(child, None).is_ok();
        }
        if !has_reaped_any {
            return;
        }
    }
}
