//! The time limits of an operation, which do not count the time that its requests spend in the host's own queues.

use std::pin::pin;
use std::time::Duration;

use tokio::time::{Instant, sleep_until, timeout_at};

use super::Activity;

/// Time in a queue extends a time limit, but by no more than this many times the limit, so that everything still ends.
const MAX_QUEUE_TIME_PER_LIMIT: u32 = 4;

/// The time that an operation's requests have spent in a queue behind the provider's other requests.
#[derive(Default)]
pub(super) struct QueueTime {
    /// The total length of the earlier periods during which a request was queued.
    completed: Duration,
    /// The number of requests that are queued at present.
    queued_requests: usize,
    /// The start of the current period, if a request is queued.
    queued_since: Option<Instant>,
}

impl QueueTime {
    fn total(&self) -> Duration {
        match self.queued_since {
            Some(since) => self.completed + since.elapsed(),
            None => self.completed,
        }
    }

    fn enter(&mut self) {
        self.queued_requests += 1;
        self.queued_since.get_or_insert_with(Instant::now);
    }

    fn leave(&mut self) {
        self.queued_requests -= 1;
        if self.queued_requests == 0 {
            self.completed = self.total();
            self.queued_since = None;
        }
    }
}

/// Counts one request as queued until it is dropped.
struct QueueGuard<'a>(&'a Activity);

impl<'a> QueueGuard<'a> {
    fn enter(activity: &'a Activity) -> Self {
        activity.state.lock().queue_time.enter();
        Self(activity)
    }
}

impl Drop for QueueGuard<'_> {
    fn drop(&mut self) {
        self.0.state.lock().queue_time.leave();
    }
}

impl Activity {
    /// Waits in one of the host's own queues, as [`wait`](Self::wait) does. The time in the queue counts against no
    /// time limit.
    pub(crate) async fn wait_in_queue<T>(&self, description: String, turn: impl Future<Output = T>) -> T {
        let _queued = QueueGuard::enter(self);
        self.wait(description, turn).await
    }

    /// Returns the time by which the operation must have ended. More time in a queue moves it later.
    pub(crate) fn deadline(&self) -> Instant {
        self.extended_deadline(self.started, self.time_limit, Duration::ZERO)
    }

    /// Waits until the operation's deadline has passed.
    pub(crate) async fn deadline_passed(&self) {
        loop {
            sleep_until(self.deadline()).await;
            if self.deadline() <= Instant::now() {
                return;
            }
        }
    }

    /// Returns the result of `work`, or `None` if it takes longer than `limit`, not counting time in a queue.
    pub(crate) async fn timeout<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        let queue_time_at_start = self.state.lock().queue_time.total();
        let start = Instant::now();
        let deadline = || self.extended_deadline(start, limit, queue_time_at_start);
        let mut work = pin!(work);
        loop {
            if let Ok(result) = timeout_at(deadline(), work.as_mut()).await {
                return Some(result);
            }
            if deadline() <= Instant::now() {
                return None;
            }
        }
    }

    /// Returns the end of a `limit` that began at `start`, extended by the time spent in queues since then.
    fn extended_deadline(&self, start: Instant, limit: Duration, queue_time_at_start: Duration) -> Instant {
        let queued = self.state.lock().queue_time.total().saturating_sub(queue_time_at_start);
        start + limit + queued.min(limit * MAX_QUEUE_TIME_PER_LIMIT)
    }
}
