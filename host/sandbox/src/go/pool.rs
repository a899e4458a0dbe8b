//! Decides which worker serves an operation, and when another worker is started.
//!
//! A Go provider assumes that it is one process, whose caches see all its writes. So several workers may read only
//! until the first write. From then on there are no more than `limits.writers`, which by default is one.

use std::num::NonZeroUsize;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout};

/// How long operations must have been queueing, for each worker that exists, before another reader is started. A worker
/// costs time, memory and a login.
const GROWTH_DELAY: Duration = Duration::from_millis(10);
/// The share of the processors' time above which another reader would only compete with the others.
const MAX_LOAD_FOR_GROWTH: f64 = 0.8;

/// The workers of one `provider` block.
pub(super) struct Pool<Worker> {
    max_readers: usize,
    max_writers: usize,
    cores: usize,
    /// Returns the processor time that this process has used.
    processor_time: fn() -> Duration,
    /// The queue of the operations that want a worker, first come first served.
    queue: tokio::sync::Mutex<()>,
    state: Mutex<State<Worker>>,
    lease_ended: Notify,
}

struct State<Worker> {
    idle: Vec<Worker>,
    leased_count: usize,
    has_written: bool,
    /// Whether the latest attempt to start a worker has succeeded. Otherwise none is started while there is any, so
    /// that a wrong password is not tried many times at once, and a server that allows few logins gets no more.
    may_grow: bool,
    /// The time since which every operation has had to wait, and the processor time that had been used by then.
    queueing_since: Option<(Instant, Duration)>,
}

/// The right to use one worker. If it has none, its holder starts one.
pub(super) struct Lease<'a, Worker> {
    pool: &'a Pool<Worker>,
    /// The worker, which goes back to the pool with the lease.
    pub(super) worker: Option<Worker>,
}

impl<Worker> Pool<Worker> {
    pub(super) fn new(max_readers: usize, max_writers: usize) -> Self {
        let state =
            State { idle: Vec::new(), leased_count: 0, has_written: false, may_grow: false, queueing_since: None };
        Self {
            max_readers,
            max_writers,
            cores: std::thread::available_parallelism().map_or(1, NonZeroUsize::get),
            queue: tokio::sync::Mutex::new(()),
            state: Mutex::new(state),
            lease_ended: Notify::new(),
            processor_time: bulkhead_sys::process::processor_time,
        }
    }

    /// Notes that a worker has been configured, so that more may be started.
    pub(super) fn note_started(&self) {
        let mut state = self.state.lock();
        state.may_grow = true;
        state.queueing_since = None;
    }

    /// Notes that the holder of a lease could not start a worker. Returns whether there are others to wait for.
    pub(super) fn note_failed_start(&self) -> bool {
        let mut state = self.state.lock();
        state.may_grow = false;
        state.leased_count + state.idle.len() > 1
    }

    /// Waits for a worker, or for the right to start one.
    pub(super) async fn lease(&self, is_write: bool) -> Lease<'_, Worker> {
        let mut has_waited = false;
        let _turn = match self.queue.try_lock() {
            Ok(turn) => turn,
            Err(_) => {
                has_waited = true;
                self.queue.lock().await
            }
        };
        loop {
            let lease_ended = self.lease_ended.notified();
            if let Some(lease) = self.try_lease(is_write, has_waited) {
                return lease;
            }
            has_waited = true;
            let _ = timeout(GROWTH_DELAY, lease_ended).await;
        }
    }

    fn try_lease(&self, is_write: bool, has_waited: bool) -> Option<Lease<'_, Worker>> {
        let mut state = self.state.lock();
        state.has_written |= is_write;
        let capacity = if state.has_written { self.max_writers } else { self.max_readers };
        // The first write waits here until the surplus readers have finished, and so cannot be left with a stale cache.
        let room = capacity.saturating_sub(state.leased_count);
        state.idle.truncate(room);
        if room == 0 {
            return None;
        }
        let worker = state.idle.pop();
        if worker.is_none() && state.leased_count > 0 && !self.should_grow(&mut state) {
            return None;
        }
        if worker.is_none() || !has_waited {
            state.queueing_since = None;
        }
        state.leased_count += 1;
        Some(Lease { pool: self, worker })
    }

    /// Returns whether to start another worker, given that all of them are busy and that there is room for more.
    fn should_grow(&self, state: &mut State<Worker>) -> bool {
        // The user has asked for this many writers.
        if !state.may_grow || state.has_written {
            return state.may_grow;
        }
        let now = || (Instant::now(), (self.processor_time)());
        let (since, processor_time_then) = *state.queueing_since.get_or_insert_with(now);
        if since.elapsed() < GROWTH_DELAY * state.leased_count as u32 {
            return false;
        }
        state.queueing_since = None;
        let used = (self.processor_time)().saturating_sub(processor_time_then);
        used.div_duration_f64(since.elapsed()) < MAX_LOAD_FOR_GROWTH * self.cores as f64
    }
}

impl<Worker> Drop for Lease<'_, Worker> {
    fn drop(&mut self) {
        let mut state = self.pool.state.lock();
        state.leased_count -= 1;
        state.idle.extend(self.worker.take());
        self.pool.lease_ended.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::time::sleep;

    use super::*;

    fn idle_pool() -> Pool<usize> {
        Pool { processor_time: || Duration::ZERO, ..Pool::new(10, 1) }
    }

    #[tokio::test(start_paused = true)]
    async fn no_reader_is_added_while_the_processors_are_busy() {
        static START: std::sync::LazyLock<Instant> = std::sync::LazyLock::new(Instant::now);
        let pool = Pool { processor_time: || START.elapsed() * 2, cores: 2, ..idle_pool() };
        assert_eq!(serve(&pool, 50, false).await.len(), 1);
    }

    /// Runs operations that each wait a second for a server, and returns the worker that served each.
    async fn serve(pool: &Pool<usize>, count: usize, is_write: bool) -> Vec<usize> {
        let operations = (0..count).map(async |index| {
            let mut lease = pool.lease(is_write).await;
            if lease.worker.is_none() {
                lease.worker = Some(index + 100 * usize::from(is_write));
                pool.note_started();
            }
            sleep(Duration::from_secs(1)).await;
            lease.worker.unwrap()
        });
        let mut workers = join_all(operations).await;
        workers.sort_unstable();
        workers.dedup();
        workers
    }

    #[tokio::test(start_paused = true)]
    async fn after_the_first_write_one_worker_serves_everything() {
        let pool = idle_pool();
        assert_eq!(serve(&pool, 50, false).await.len(), 10);
        let writers = serve(&pool, 5, true).await;
        assert!(writers.len() == 1 && writers[0] < 100, "a reader is reused: {writers:?}");
        assert_eq!(serve(&pool, 5, false).await, writers);
    }

    #[tokio::test(start_paused = true)]
    async fn a_write_waits_for_the_other_readers() {
        let pool = idle_pool();
        let write = async {
            sleep(Duration::from_millis(500)).await;
            let _lease = pool.lease(true).await;
            assert_eq!(pool.state.lock().leased_count, 1);
        };
        assert_eq!(tokio::join!(serve(&pool, 3, false), write).0.len(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn no_second_worker_starts_until_the_first_is_configured() {
        let pool = idle_pool();
        let _first = pool.lease(false).await;
        assert!(timeout(Duration::from_secs(60), pool.lease(false)).await.is_err());
    }
}
