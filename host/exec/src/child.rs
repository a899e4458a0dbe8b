//! The child from its start until it is really gone: the signals that it gets, and what ends it.

use std::process::ExitStatus;
use std::time::Duration;
use std::{future, io};

use bulkhead_model::Diagnostic;
use bulkhead_state::Guard;
use bulkhead_sys::signals::LAST_MOMENTS;
use nix::sys::signal::Signal::{SIGHUP, SIGKILL, SIGTERM};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep, sleep_until};

use crate::process_tree;
use crate::supervisor::{LockSupervisor, News};

/// How often the lock is checked. That asks no server.
const PULSE: Duration = Duration::from_millis(20);
/// A signal to the group this soon after the start may have come before it.
const INFANCY: Duration = Duration::from_millis(100);
/// How long the child has to save its state once Bulkhead has been killed.
const ORPHANS_GRACE: Duration = Duration::from_secs(2);

/// Runs the child to its end. If the lock that `guard` holds for it is lost, that comes at once.
pub(crate) async fn run(
    command: &mut Command,
    supervisor: &mut LockSupervisor,
    guard: Option<&Guard>,
) -> io::Result<ExitStatus> {
    let mut deaths = signal(SignalKind::child())?;
    let mut child = process_tree::spawn(command, supervisor.mask)?;
    let (started, mut signals, mut deadline) = (std::time::Instant::now(), 0, None::<Instant>);
    loop {
        tokio::select! {
            biased;
            status = child.wait() => break status,
            // A gentler signal would make it write a state that may be somebody else's by now.
            () = lost(guard) => deadline = Some(Instant::now()),
            () = passed(deadline) => {}
            Some(()) = deaths.recv() => process_tree::reap_orphans(&child),
            Some(news) = supervisor.news.recv() => {
                let patience = match news {
                    News::Signal { signal, at, was_for_group } => {
                        if signal == SIGHUP {
                            process_tree::send(&child, SIGTERM);
                        } else if !was_for_group || at < started + INFANCY {
                            process_tree::send(&child, signal);
                        }
                        signals += 1;
                        (signals > 1).then_some(if signals == 2 { LAST_MOMENTS } else { Duration::ZERO })
                    }
                    News::Orphaned => {
                        // A second one would make it give up saving.
                        if signals == 0 {
                            process_tree::send(&child, SIGTERM);
                        }
                        Some(ORPHANS_GRACE)
                    }
                };
                deadline = deadline.into_iter().chain(patience.map(|patience| Instant::now() + patience)).min();
            }
        }
        if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            process_tree::send(&child, SIGKILL);
            break child.wait().await;
        }
    }
}

/// Fails if the lock did not last as long as the child.
pub(crate) fn check_lock(guard: &Guard) -> Result<(), Diagnostic> {
    guard.check().map_err(|error| {
        Diagnostic::from(error)
            .detail("The command was not left to run without it, so its latest changes may not be in the state.")
            .hint("plan again, and import any object that it had created")
    })
}

async fn lost(guard: Option<&Guard>) {
    let Some(guard) = guard else { return future::pending().await };
    while guard.check().is_ok() {
        sleep(PULSE).await;
    }
}

async fn passed(deadline: Option<Instant>) {
    match deadline {
        Some(deadline) => sleep_until(deadline).await,
        None => future::pending().await,
    }
}
