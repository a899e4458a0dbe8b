//! An adaptive limit on the number of HTTP requests that one provider has in flight at one endpoint.
//!
//! The limit works like TCP's congestion window. It starts at what OpenTofu would send, and doubles with each round
//! of answers. It halves when the server shows that it is overloaded, and for a while then grows only slowly. It also
//! shrinks when answers take longer than they do under little load, since more requests would then only queue.
//!
//! A *stall* is a period in which no request ends. All requests in flight may be stuck, so a stall raises the limit.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// OpenTofu's default parallelism. A server that works with OpenTofu takes this many requests at once.
const INITIAL_LIMIT: f64 = 10.0;
/// The time after an overload during which the limit grows only slowly.
const RECOVERY_PERIOD: Duration = Duration::from_secs(10);
/// Answers count as delayed once they take twice their baseline time, but the extra time that is tolerated is kept
/// within these two bounds.
const MIN_TOLERATED_DELAY: Duration = Duration::from_millis(100);
const MAX_TOLERATED_DELAY: Duration = Duration::from_secs(2);
/// The shortest time without an answer that counts as a stall.
const MIN_STALL_TIME: Duration = Duration::from_secs(1);
/// A server may take up requests that were sent within this time of each other in any order.
const BURST_WINDOW: Duration = Duration::from_secs(1);

/// Hands out the permits to send requests to one endpoint.
#[derive(Default)]
pub(crate) struct ConcurrencyLimiter {
    state: Mutex<State>,
    /// The queue of waiting requests, first come first served. Only the first one waits for `permit_released`.
    queue: tokio::sync::Mutex<()>,
    permit_released: Notify,
}

struct State {
    limit: f64,
    in_flight: BTreeMap<u64, InFlightRequest>,
    last_id: u64,
    /// The number of requests that are waiting for a permit.
    waiting: usize,
    /// The moving average of the time that an answer takes under little load.
    baseline_latency: Option<Duration>,
    /// The moving average of the time that the latest answers took.
    recent_latency: Option<Duration>,
    last_overload: Option<Instant>,
    /// The time from which the next stall is measured: when a request last ended, or a stall was last handled.
    last_progress: Instant,
    /// The amount by which the next stall raises the limit.
    stall_increment: f64,
}

#[derive(Clone, Copy)]
struct InFlightRequest {
    sent_at: Instant,
    /// The number of requests that were in flight when this one was sent, including this one.
    load: f64,
    /// When this request was sent, or when the server last answered a request that this one may have queued behind.
    silent_since: Instant,
}

/// The right to have one request in flight. It is given back when dropped.
pub(crate) struct Permit<'a> {
    limiter: &'a ConcurrencyLimiter,
    id: u64,
}

/// Counts a request as waiting until it is dropped, however the wait ends.
struct WaitingGuard<'a>(&'a ConcurrencyLimiter);

impl<'a> WaitingGuard<'a> {
    fn new(limiter: &'a ConcurrencyLimiter) -> Self {
        limiter.state.lock().waiting += 1;
        Self(limiter)
    }
}

impl Drop for WaitingGuard<'_> {
    fn drop(&mut self) {
        self.0.state.lock().waiting -= 1;
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            limit: INITIAL_LIMIT,
            in_flight: BTreeMap::new(),
            last_id: 0,
            waiting: 0,
            baseline_latency: None,
            recent_latency: None,
            last_overload: None,
            last_progress: Instant::now(),
            stall_increment: 1.0,
        }
    }
}

impl ConcurrencyLimiter {
    /// Returns a permit, if there is room for one more request and no other is waiting.
    pub(crate) fn try_acquire(&self) -> Option<Permit<'_>> {
        let mut state = self.state.lock();
        if state.waiting > 0 {
            return None;
        }
        let id = state.admit()?;
        Some(Permit { limiter: self, id })
    }

    /// Waits behind the earlier requests until there is room for one more.
    pub(crate) async fn acquire(&self) -> Permit<'_> {
        let _waiting = WaitingGuard::new(self);
        let _first_in_queue = self.queue.lock().await;
        loop {
            let next_stall = {
                let mut state = self.state.lock();
                state.grow_if_stalled();
                if let Some(id) = state.admit() {
                    return Permit { limiter: self, id };
                }
                state.next_stall()
            };
            let _ = timeout_at(next_stall, self.permit_released.notified()).await;
        }
    }
}

impl State {
    /// Adds a request to those in flight and returns its id, unless the limit has been reached.
    fn admit(&mut self) -> Option<u64> {
        if self.is_full() {
            return None;
        }
        let now = Instant::now();
        if self.in_flight.is_empty() {
            self.last_progress = now;
        }
        let load = self.in_flight.len() as f64 + 1.0;
        self.last_id += 1;
        self.in_flight.insert(self.last_id, InFlightRequest { sent_at: now, load, silent_since: now });
        Some(self.last_id)
    }

    fn is_full(&self) -> bool {
        self.in_flight.len() as f64 + 1.0 > self.limit
    }

    fn is_recovering(&self) -> bool {
        self.last_overload.is_some_and(|overload| overload.elapsed() < RECOVERY_PERIOD)
    }

    /// Returns the time at which there will be a stall, unless a request ends first.
    fn next_stall(&self) -> Instant {
        self.last_progress + MIN_STALL_TIME.max(2 * self.baseline_latency.unwrap_or_default())
    }

    fn grow_if_stalled(&mut self) {
        if Instant::now() < self.next_stall() {
            return;
        }
        self.last_progress = Instant::now();
        let may_grow = !self.is_recovering() || self.limit < INITIAL_LIMIT;
        if self.is_full() && may_grow {
            self.limit += self.stall_increment;
            self.stall_increment *= 2.0;
        }
    }

    fn record_answer(&mut self, request: InFlightRequest) {
        let now = Instant::now();
        for other in self.in_flight.values_mut() {
            let may_have_queued_behind = request.sent_at <= other.sent_at + BURST_WINDOW;
            if may_have_queued_behind {
                other.silent_since = now;
            }
        }
        self.stall_increment = 1.0;

        let latency = now - request.sent_at;
        if request.load <= INITIAL_LIMIT {
            self.baseline_latency = Some(moving_average(self.baseline_latency, latency, 16));
        }
        let baseline = self.baseline_latency.unwrap_or_default();
        let recent = moving_average(self.recent_latency, latency, 4);
        self.recent_latency = Some(recent);

        let is_delayed = recent > baseline + baseline.clamp(MIN_TOLERATED_DELAY, MAX_TOLERATED_DELAY);
        if is_delayed {
            // Delays alone never take the limit below its initial value.
            let floor = self.limit.min(INITIAL_LIMIT);
            self.limit = (self.limit - 0.5).max(floor);
        } else if self.waiting > 0 {
            self.limit += if self.is_recovering() { 1.0 / self.limit } else { 1.0 };
        }
    }

    fn record_overload(&mut self, request: InFlightRequest) {
        // The failures of one burst of requests count once.
        if self.last_overload.is_none_or(|overload| overload <= request.sent_at) {
            self.limit = (self.limit.min(request.load) / 2.0).max(1.0);
            self.last_overload = Some(Instant::now());
        }
    }
}

/// Adds a `sample` to an exponential moving average, in which the sample has a weight of one in `window`.
fn moving_average(average: Option<Duration>, sample: Duration, window: u32) -> Duration {
    match average {
        Some(average) => (average * (window - 1) + sample) / window,
        None => sample,
    }
}

impl Permit<'_> {
    fn request(&self) -> InFlightRequest {
        self.limiter.state.lock().in_flight[&self.id]
    }

    /// Records that the request is being sent at this moment, after whatever else it had to wait for.
    pub(crate) fn record_send(&self) {
        let mut state = self.limiter.state.lock();
        let now = Instant::now();
        let load = state.in_flight.len() as f64;
        state.in_flight.insert(self.id, InFlightRequest { sent_at: now, load, silent_since: now });
    }

    /// Returns whether more requests were in flight than OpenTofu would have sent, so that Bulkhead itself may have
    /// caused a failure.
    pub(crate) fn was_under_high_load(&self) -> bool {
        self.request().load > INITIAL_LIMIT
    }

    /// Waits for the start of the `answer`, or returns `None` once the server has been silent for `idle_timeout`.
    /// The time that the server spends on the provider's earlier requests does not count as silence.
    pub(crate) async fn with_idle_timeout<T>(
        &self,
        idle_timeout: Duration,
        answer: impl Future<Output = T>,
    ) -> Option<T> {
        let mut answer = pin!(answer);
        loop {
            let silent_since = self.request().silent_since;
            if let Ok(answer) = timeout_at(silent_since + idle_timeout, answer.as_mut()).await {
                return Some(answer);
            }
            if self.request().silent_since == silent_since {
                return None;
            }
        }
    }

    /// Gives the permit back after an answer that showed no overload.
    pub(crate) fn release_answered(self) {
        let request = self.request();
        self.limiter.state.lock().record_answer(request);
    }

    /// Gives the permit back after a failure that suggests that the server is overloaded.
    pub(crate) fn release_overloaded(self) {
        let request = self.request();
        self.limiter.state.lock().record_overload(request);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.limiter.state.lock();
        state.in_flight.remove(&self.id);
        state.last_progress = Instant::now();
        self.limiter.permit_released.notify_one();
    }
}

#[cfg(test)]
mod tests {
    use std::cell::{Cell, RefCell};

    use futures::{StreamExt, stream};
    use tokio::sync::Semaphore;
    use tokio::time::sleep;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    /// The result of one simulated run.
    struct Run {
        elapsed: Duration,
        /// The number of requests that were in flight as each was sent.
        loads: Vec<usize>,
        refused: usize,
        timed_out: usize,
    }

    /// Sends `count` requests from 64 callers, to a server that works on `workers` requests at once, refuses those
    /// past `capacity`, and takes `time` for each.
    async fn run(count: usize, workers: usize, capacity: usize, time: impl Fn(usize) -> Duration) -> Run {
        let limiter = ConcurrencyLimiter::default();
        let workers = Semaphore::new(workers);
        let started = Instant::now();
        let load = Cell::new(0);
        let loads = RefCell::new(Vec::new());
        let refused = Cell::new(0);
        let timed_out = Cell::new(0);
        let request = async |index| loop {
            let permit = limiter.acquire().await;
            if load.get() == capacity {
                refused.update(|count| count + 1);
                permit.release_overloaded();
                sleep(SECOND / 10).await;
                continue;
            }
            load.update(|load| load + 1);
            loads.borrow_mut().push(load.get());
            let work = async {
                let _worker = workers.acquire().await;
                sleep(time(index)).await;
            };
            match permit.with_idle_timeout(30 * SECOND, work).await {
                Some(()) => permit.release_answered(),
                None => timed_out.update(|count| count + 1),
            }
            load.update(|load| load - 1);
            return;
        };
        stream::iter(0..count).for_each_concurrent(64, &request).await;
        Run { elapsed: started.elapsed(), loads: loads.take(), refused: refused.get(), timed_out: timed_out.get() }
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_keeps_up_soon_gets_every_request_at_once() {
        let run = run(640, 1000, 1000, |_| SECOND / 10).await;
        assert_eq!((run.loads[..10].iter().max(), run.loads.iter().max()), (Some(&10), Some(&64)));
        assert!(run.elapsed <= 12 * SECOND / 10, "{:?} for ten rounds of 64", run.elapsed);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_with_a_cap_seldom_has_to_refuse() {
        let run = run(2000, 1000, 20, |_| SECOND / 4).await;
        assert!(run.refused < 100, "{}", run.refused);
        assert!(run.elapsed < 50 * SECOND, "{:?} is no faster than ten at once", run.elapsed);
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_queues_gets_few_requests_and_is_not_taken_for_silent() {
        let run = run(200, 1, 1000, |_| 4 * SECOND).await;
        assert_eq!(run.timed_out, 0);
        assert!(run.loads.iter().all(|load| *load < 25), "{:?}", run.loads);
    }

    #[tokio::test(start_paused = true)]
    async fn requests_that_hang_do_not_keep_the_others_waiting_for_their_timeouts() {
        let run = run(300, 1000, 1000, |index| if index < 40 { 3600 * SECOND } else { SECOND / 10 }).await;
        assert_eq!(run.timed_out, 40);
        assert!(run.elapsed < 40 * SECOND, "{:?}", run.elapsed);
    }
}
