//! How many HTTP requests one provider has under way at one endpoint.
//!
//! The limit works like TCP's congestion window. It starts at what OpenTofu would send, and doubles with each round
//! of answers. It halves when the server shows that it is overloaded, and for a while then grows only slowly. It also
//! shrinks when answers take longer than they do under little load, since more requests would then only queue.

use std::collections::BTreeMap;
use std::pin::pin;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

/// OpenTofu's default parallelism. A server that works with OpenTofu takes this many requests at once.
const INITIAL_LIMIT: f64 = 10.0;
/// How long the limit grows only slowly after an overload.
const CAUTION: Duration = Duration::from_secs(10);
/// Answers count as delayed once they take twice their usual time, but the difference must be within these bounds.
const LEAST_DELAY: Duration = Duration::from_millis(100);
const GREATEST_DELAY: Duration = Duration::from_secs(2);
/// When nothing has been answered for this long, more requests are let through. Those under way may all be stuck.
const STALL: Duration = Duration::from_secs(1);
/// A server may take up requests that were sent within this time of each other in any order.
const SAME_BURST: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(crate) struct Concurrency {
    state: Mutex<State>,
    /// Requests line up here, first come first served. Only the first waits for `room`.
    queue: tokio::sync::Mutex<()>,
    room: Notify,
}

struct State {
    limit: f64,
    under_way: BTreeMap<u64, UnderWay>,
    next_id: u64,
    waiting: usize,
    /// How long an answer takes under little load, and how long the latest ones took. Both are running averages.
    usual_time: Option<Duration>,
    recent_time: Option<Duration>,
    last_overload: Option<Instant>,
    /// When a request last ended, or the limit last grew for a stall.
    last_movement: Instant,
    /// How many more requests the next stall lets through.
    stall_allowance: f64,
}

#[derive(Clone, Copy)]
struct UnderWay {
    sent: Instant,
    /// How many requests were under way when it was sent, itself included.
    load: f64,
    /// When it was sent, or when the server last answered a request that it may have been queueing behind.
    silent_since: Instant,
}

/// The right to have one request under way. It is given back when dropped.
pub(crate) struct Permit<'a> {
    concurrency: &'a Concurrency,
    id: u64,
}

/// Counts a request as waiting, however its wait ends.
struct Waiting<'a>(&'a Concurrency);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.0.state.lock().waiting -= 1;
    }
}

impl Default for State {
    fn default() -> Self {
        Self {
            limit: INITIAL_LIMIT,
            under_way: BTreeMap::new(),
            next_id: 0,
            waiting: 0,
            usual_time: None,
            recent_time: None,
            last_overload: None,
            last_movement: Instant::now(),
            stall_allowance: 1.0,
        }
    }
}

impl Concurrency {
    /// A permit, if there is room and nobody is waiting for it.
    pub(crate) fn try_acquire(&self) -> Option<Permit<'_>> {
        let mut state = self.state.lock();
        let id = if state.waiting == 0 { state.admit()? } else { return None };
        Some(Permit { concurrency: self, id })
    }

    pub(crate) async fn acquire(&self) -> Permit<'_> {
        self.state.lock().waiting += 1;
        let _waiting = Waiting(self);
        let _first = self.queue.lock().await;
        loop {
            let next_stall = {
                let mut state = self.state.lock();
                state.grow_if_stalled();
                match state.admit() {
                    Some(id) => return Permit { concurrency: self, id },
                    None => state.next_stall(),
                }
            };
            timeout_at(next_stall, self.room.notified()).await.ok();
        }
    }
}

impl State {
    fn admit(&mut self) -> Option<u64> {
        let (now, load) = (Instant::now(), self.under_way.len() as f64 + 1.0);
        if load > self.limit {
            return None;
        }
        if self.under_way.is_empty() {
            self.last_movement = now;
        }
        self.next_id += 1;
        self.under_way.insert(self.next_id, UnderWay { sent: now, load, silent_since: now });
        Some(self.next_id)
    }

    fn is_cautious(&self) -> bool {
        self.last_overload.is_some_and(|overload| overload.elapsed() < CAUTION)
    }

    fn next_stall(&self) -> Instant {
        self.last_movement + STALL.max(2 * self.usual_time.unwrap_or_default())
    }

    fn grow_if_stalled(&mut self) {
        if Instant::now() < self.next_stall() {
            return;
        }
        self.last_movement = Instant::now();
        let is_full = self.under_way.len() as f64 + 1.0 > self.limit;
        if is_full && (!self.is_cautious() || self.limit < INITIAL_LIMIT) {
            self.limit += self.stall_allowance;
            self.stall_allowance *= 2.0;
        }
    }

    fn answered(&mut self, request: UnderWay) {
        let now = Instant::now();
        for other in self.under_way.values_mut().filter(|other| request.sent <= other.sent + SAME_BURST) {
            other.silent_since = now;
        }
        let time = now - request.sent;
        let average =
            |so_far: Option<Duration>, weight: u32| so_far.map_or(time, |it| (it * (weight - 1) + time) / weight);
        if request.load <= INITIAL_LIMIT {
            self.usual_time = Some(average(self.usual_time, 16));
        }
        let (usual, recent) = (self.usual_time.unwrap_or_default(), average(self.recent_time, 4));
        (self.recent_time, self.stall_allowance) = (Some(recent), 1.0);

        if recent > usual + usual.clamp(LEAST_DELAY, GREATEST_DELAY) {
            self.limit = (self.limit - 0.5).max(self.limit.min(INITIAL_LIMIT));
        } else if self.waiting > 0 {
            self.limit += if self.is_cautious() { 1.0 / self.limit } else { 1.0 };
        }
    }

    fn overloaded(&mut self, request: UnderWay) {
        // The failures of one burst of requests count once.
        if self.last_overload.is_none_or(|overload| overload <= request.sent) {
            self.limit = (self.limit.min(request.load) / 2.0).max(1.0);
            self.last_overload = Some(Instant::now());
        }
    }
}

impl Permit<'_> {
    fn request(&self) -> UnderWay {
        self.concurrency.state.lock().under_way[&self.id]
    }

    /// Notes that the request goes out now, after whatever else it had to wait for.
    pub(crate) fn sending(&self) {
        let mut state = self.concurrency.state.lock();
        let (now, load) = (Instant::now(), state.under_way.len() as f64);
        state.under_way.insert(self.id, UnderWay { sent: now, load, silent_since: now });
    }

    /// Whether more requests were under way than OpenTofu would have sent, so that a failure may be our own doing.
    pub(crate) fn was_crowded(&self) -> bool {
        self.request().load > INITIAL_LIMIT
    }

    /// Waits for the start of the `answer`, or gives `None` after `patience` of silence. The time that the server
    /// spends on our earlier requests is not silence.
    pub(crate) async fn unless_silent<T>(&self, patience: Duration, answer: impl Future<Output = T>) -> Option<T> {
        let mut answer = pin!(answer);
        loop {
            let since = self.request().silent_since;
            match timeout_at(since + patience, answer.as_mut()).await {
                Ok(answer) => return Some(answer),
                Err(_) if self.request().silent_since == since => return None,
                Err(_) => {}
            }
        }
    }

    pub(crate) fn answered(self) {
        let request = self.request();
        self.concurrency.state.lock().answered(request);
    }

    pub(crate) fn overloaded(self) {
        let request = self.request();
        self.concurrency.state.lock().overloaded(request);
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        let mut state = self.concurrency.state.lock();
        state.under_way.remove(&self.id);
        state.last_movement = Instant::now();
        self.concurrency.room.notify_one();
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

    /// What 64 callers did to a server with `count` requests.
    struct Run {
        elapsed: Duration,
        /// How many requests were under way as each was sent.
        loads: Vec<usize>,
        refused: usize,
        timed_out: usize,
    }

    /// The server works on `workers` requests at once, and refuses those past `capacity`.
    async fn run(count: usize, workers: usize, capacity: usize, time: impl Fn(usize) -> Duration) -> Run {
        let (concurrency, workers, started) = (Concurrency::default(), Semaphore::new(workers), Instant::now());
        let (load, loads, refused, timed_out) = (Cell::new(0), RefCell::new(Vec::new()), Cell::new(0), Cell::new(0));
        let request = async |index| loop {
            let permit = concurrency.acquire().await;
            if load.get() == capacity {
                refused.update(|count| count + 1);
                permit.overloaded();
                sleep(SECOND / 10).await;
                continue;
            }
            load.update(|load| load + 1);
            loads.borrow_mut().push(load.get());
            let work = async {
                let _worker = workers.acquire().await;
                sleep(time(index)).await;
            };
            match permit.unless_silent(30 * SECOND, work).await {
                Some(()) => permit.answered(),
                None => timed_out.update(|count| count + 1),
            }
            return load.update(|load| load - 1);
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
