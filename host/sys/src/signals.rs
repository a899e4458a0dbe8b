//! Turns SIGINT, SIGTERM and SIGHUP into the three stages of shutting down.

use std::time::{Duration, Instant};
use std::{fs, io, thread};

use tokio::signal::unix::{SignalKind, signal};

/// Signals within this time count as one.
///
/// Wrappers pass on a signal that the terminal has already delivered, so one Ctrl-C can come twice.
pub const ECHO: Duration = Duration::from_millis(200);

/// How long the process may live after a second signal.
///
/// After a second signal the engine gives a save one second, and the lock two. Whatever else may
/// be stuck gets no longer than that.
pub const LAST_MOMENTS: Duration = Duration::from_secs(4);

/// Calls `stop` on the first signal, `abort` on the second, and `exit` on the third.
///
/// The watcher has a thread of its own, so that it works however busy or stuck the rest is.
pub fn watch(stop: impl Fn() + Send + 'static, abort: impl Fn() + Send + 'static, exit: fn() -> !) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let (mut int, mut term, mut hup) = {
        let _context = runtime.enter();
        let hangup = (!hangup_is_ignored()).then(|| signal(SignalKind::hangup()));
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?, hangup.transpose()?)
    };
    let watcher = async move {
        let mut presses = Presses::default();
        loop {
            tokio::select! {
                _ = int.recv() => {}
                _ = term.recv() => {}
                Some(()) = async { hup.as_mut()?.recv().await } => {}
            }
            match presses.count(Instant::now()) {
                1 => stop(),
                2 => {
                    abort();
                    tokio::spawn(async move {
                        tokio::time::sleep(LAST_MOMENTS).await;
                        exit()
                    });
                }
                _ => exit(),
            }
        }
    };
    thread::Builder::new().name("signals".into()).spawn(move || runtime.block_on(watcher)).map(drop)
}

/// Calls `stop` on a signal. A plugin must outlive a Ctrl-C, to tell Terraform what was done.
pub fn survive(stop: impl Fn() + Clone + Send + 'static) -> io::Result<()> {
    let hangup = (!hangup_is_ignored()).then(SignalKind::hangup);
    for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
        let (mut signals, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move { signals.recv().await.inspect(|()| stop()) });
    }
    Ok(())
}

/// Whether the run was started under `nohup`, whose whole point is that a hangup does not end it.
pub fn hangup_is_ignored() -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & 1 << (SignalKind::hangup().as_raw_value() - 1) != 0)
}

#[derive(Default)]
struct Presses {
    count: u32,
    last: Option<Instant>,
}

impl Presses {
    /// How many distinct signals there have been, with one that arrives `now`.
    fn count(&mut self, now: Instant) -> u32 {
        if self.last.is_none_or(|last| now - last >= ECHO) {
            *self = Self { count: self.count + 1, last: Some(now) };
        }
        self.count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn signals_close_together_count_once_but_a_held_key_gets_through() {
        let (start, mut presses) = (Instant::now(), Presses::default());
        let counts = [0, 5, 199, 200, 390, 410].map(|ms| presses.count(start + Duration::from_millis(ms)));
        assert_eq!(counts, [1, 1, 1, 2, 2, 3]);
    }
}
