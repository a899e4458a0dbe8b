//! Runs the child, which is Terraform or OpenTofu, until it has ended. Passes signals on to it, and kills it if needed.

use std::process::ExitStatus;
use std::time::Duration;
use std::{future, io};

use bulkhead_state::Guard;
use bulkhead_sys::signals::ABORT_GRACE_PERIOD;
use nix::sys::signal::Signal::{SIGHUP, SIGKILL, SIGTERM};
use tokio::process::{Child, Command};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use crate::process_tree;
use crate::supervisor::{LockSupervisor, SupervisorEvent};

/// How often the lock is checked. The check sends no request to the backend.
const LOCK_CHECK_INTERVAL: Duration = Duration::from_millis(20);
/// A signal to the process group this soon after the child's start may have been sent before the child existed.
const STARTUP_WINDOW: Duration = Duration::from_millis(100);
/// How long the child has to save its state once Bulkhead has been killed.
const GRACE_PERIOD_AFTER_KILL: Duration = Duration::from_secs(2);

/// Runs the child until it ends. If the lock that `guard` holds is lost, the child is killed at once.
pub(crate) async fn run(
    command: &mut Command,
    supervisor: &mut LockSupervisor,
    guard: Option<&Guard>,
) -> io::Result<ExitStatus> {
    let mut sigchld = signal(SignalKind::child())?;
    let mut child = process_tree::spawn(command, supervisor.original_signal_mask)?;
    let mut forwarder = SignalForwarder { child_started: std::time::Instant::now(), signal_count: 0 };
    let mut kill_at: Option<Instant> = None;
    loop {
        tokio::select! {
            biased;
            status = child.wait() => return status,
            // After a gentler signal than SIGKILL, the child would write a state that somebody else may have locked.
            () = wait_until_lock_is_lost(guard) => kill_at = Some(Instant::now()),
            () = sleep_until_if_set(kill_at) => {}
            Some(()) = sigchld.recv() => process_tree::reap_orphans(&child),
            Some(event) = supervisor.events.recv() => {
                if let Some(grace_period) = forwarder.forward(event, &child) {
                    let deadline = Instant::now() + grace_period;
                    if kill_at.is_none_or(|kill_at| deadline < kill_at) {
                        kill_at = Some(deadline);
                    }
                }
            }
        }
        if kill_at.is_some_and(|kill_at| kill_at <= Instant::now()) {
            process_tree::send_signal(&child, SIGKILL);
            return child.wait().await;
        }
    }
}

/// Decides which signals the child gets.
struct SignalForwarder {
    child_started: std::time::Instant,
    /// How many signals Bulkhead has received while the child has been running.
    signal_count: u32,
}

impl SignalForwarder {
    /// Signals the child as `event` requires. Returns how much longer the child may live, if there is a limit.
    fn forward(&mut self, event: SupervisorEvent, child: &Child) -> Option<Duration> {
        match event {
            SupervisorEvent::Signal { signal, received_at, was_sent_to_group } => {
                let has_reached_child = was_sent_to_group && received_at >= self.child_started + STARTUP_WINDOW;
                if signal == SIGHUP {
                    process_tree::send_signal(child, SIGTERM);
                } else if !has_reached_child {
                    process_tree::send_signal(child, signal);
                }
                self.signal_count += 1;
                match self.signal_count {
                    1 => None,
                    2 => Some(ABORT_GRACE_PERIOD),
                    _ => Some(Duration::ZERO),
                }
            }
            SupervisorEvent::FrontKilled => {
                // A second signal would make the child give up saving its state.
                if self.signal_count == 0 {
                    process_tree::send_signal(child, SIGTERM);
                }
                Some(GRACE_PERIOD_AFTER_KILL)
            }
        }
    }
}

/// Returns once the lock is lost. Never returns if Bulkhead holds no lock.
async fn wait_until_lock_is_lost(guard: Option<&Guard>) {
    let Some(guard) = guard else { return future::pending().await };
    while guard.check().is_ok() {
        sleep(LOCK_CHECK_INTERVAL).await;
    }
}

/// Sleeps until `deadline`, or for ever if there is none.
async fn sleep_until_if_set(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}
