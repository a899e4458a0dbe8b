//! Turns SIGINT, SIGTERM and SIGHUP into the three stages of shutting down: stop, abort and exit.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tokio::signal::unix::{Signal, SignalKind, signal};

/// The time within which several signals count as one.
///
/// Wrappers pass on a signal that the terminal has already delivered, so one Ctrl-C can come twice.
pub const DUPLICATE_SIGNAL_WINDOW: Duration = Duration::from_millis(200);

/// The time for which the process may keep running after a second signal.
///
/// After a second signal, the engine allows one second to save the state and two to release the lock.
/// Anything else that is stuck must not keep the process alive for longer.
pub const ABORT_GRACE_PERIOD: Duration = Duration::from_secs(4);

/// Calls `stop` on the first signal, `abort` on the second, and `exit` on the third.
///
/// `exit` is also called once [`ABORT_GRACE_PERIOD`] has passed since the second signal. The watcher has a thread of its
/// own, so that it works however busy or stuck the rest of the process is.
pub fn watch(stop: impl Fn() + Send + 'static, abort: impl Fn() + Send + 'static, exit: fn() -> !) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let mut signals = {
        let _context = runtime.enter();
        ShutdownSignals::listen()?
    };
    let watcher = async move {
        let mut counter = SignalCounter::default();
        loop {
            signals.next().await;
            match counter.record(Instant::now()) {
                1 => stop(),
                2 => {
                    abort();
                    tokio::spawn(async move {
                        tokio::time::sleep(ABORT_GRACE_PERIOD).await;
                        exit()
                    });
                }
                _ => exit(),
            }
        }
    };
    thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(watcher))?;
    Ok(())
}

/// Calls `stop` on a signal, and keeps the process running.
///
/// A plugin must outlive a Ctrl-C, so that it can tell Terraform what it has done.
pub fn stop_without_exiting(stop: impl Fn() + Clone + Send + 'static) -> io::Result<()> {
    let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate()];
    if !hangup_is_ignored() {
        kinds.push(SignalKind::hangup());
    }
    for kind in kinds {
        let mut signals = signal(kind)?;
        let stop = stop.clone();
        tokio::spawn(async move {
            if signals.recv().await.is_some() {
                stop();
            }
        });
    }
    Ok(())
}

/// Returns whether the process ignores SIGHUP, as it does under `nohup`. A hangup must then not end the run.
pub fn hangup_is_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let hangup_bit = 1 << (SignalKind::hangup().as_raw_value() - 1);
    for line in status.lines() {
        if let Some(mask) = line.strip_prefix("SigIgn:")
            && let Ok(ignored_signals) = u64::from_str_radix(mask.trim(), 16)
        {
            return ignored_signals & hangup_bit != 0;
        }
    }
    false
}

/// The signals that ask the process to shut down.
struct ShutdownSignals {
    interrupt: Signal,
    terminate: Signal,
    /// The listener for SIGHUP, unless the process ignores that signal.
    hangup: Option<Signal>,
}

impl ShutdownSignals {
    fn listen() -> io::Result<Self> {
        let hangup = if hangup_is_ignored() { None } else { Some(signal(SignalKind::hangup())?) };
        let interrupt = signal(SignalKind::interrupt())?;
        let terminate = signal(SignalKind::terminate())?;
        Ok(Self { interrupt, terminate, hangup })
    }

    /// Waits until any of the signals arrives.
    async fn next(&mut self) {
        let hangup = async { self.hangup.as_mut()?.recv().await };
        tokio::select! {
            _ = self.interrupt.recv() => {}
            _ = self.terminate.recv() => {}
            Some(()) = hangup => {}
        }
    }
}

/// Counts signals, and treats a signal as a duplicate if it arrives within [`DUPLICATE_SIGNAL_WINDOW`] of a counted
/// signal.
#[derive(Default)]
struct SignalCounter {
    count: u32,
    last_counted_at: Option<Instant>,
}

impl SignalCounter {
    /// Records a signal that arrives at `now`, and returns how many distinct signals there have been.
    fn record(&mut self, now: Instant) -> u32 {
        let is_duplicate = self.last_counted_at.is_some_and(|last| now - last < DUPLICATE_SIGNAL_WINDOW);
        if !is_duplicate {
            self.count += 1;
            self.last_counted_at = Some(now);
        }
        self.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_close_together_count_once_but_a_held_key_gets_through() {
        let start = Instant::now();
        let mut counter = SignalCounter::default();
        let counts = [0, 5, 199, 200, 390, 410].map(|ms| counter.record(start + Duration::from_millis(ms)));
        assert_eq!(counts, [1, 1, 1, 2, 2, 3]);
    }
}
