//! What one provider's calls have learned about an endpoint, so that each call need not learn it again.
//!
//! After several timeouts in a row, an endpoint counts as *dead* for a while, and calls to it fail at once. When a
//! server throttles one request, all requests pause, and then go out one by one.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_net::retry::with_jitter;
use bulkhead_provider::policy::Endpoint;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::concurrency::ConcurrencyLimiter;
use crate::error::HostError;

/// The number of timeouts in a row after which an endpoint counts as dead.
const MAX_CONSECUTIVE_TIMEOUTS: u32 = 3;
/// The number of endpoints at which the host forgets unused endpoints. A wildcard grants any number of endpoints.
const MAX_ENDPOINTS: usize = 1024;
/// The pause after a server first throttles without saying for how long. It doubles from there.
const INITIAL_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(10);
/// The interval between requests once a server has throttled. Each request that it accepts shortens the interval.
const INITIAL_INTERVAL: Duration = Duration::from_millis(50);
/// The shortest interval between requests. Below this, requests are not spaced out at all.
const MIN_INTERVAL: Duration = Duration::from_millis(1);
/// The longest pause that a server can ask for. An operation's deadline ends the wait sooner.
const MAX_PAUSE: Duration = Duration::from_secs(3600);

/// The health of every endpoint that one provider has used.
#[derive(Default)]
pub(crate) struct HealthRegistry(Mutex<HashMap<Endpoint, Arc<EndpointHealth>>>);

impl HealthRegistry {
    pub(super) fn get(&self, endpoint: &Endpoint) -> Arc<EndpointHealth> {
        let mut by_endpoint = self.0.lock();
        if by_endpoint.len() >= MAX_ENDPOINTS {
            by_endpoint.retain(|_, health| Arc::strong_count(health) > 1);
        }
        by_endpoint.entry(endpoint.clone()).or_default().clone()
    }
}

/// Whether one endpoint is answering, and how many requests it can take.
#[derive(Default)]
pub(crate) struct EndpointHealth {
    state: watch::Sender<State>,
    /// The queue of throttled calls, first come first served.
    queue: tokio::sync::Mutex<()>,
    concurrency: ConcurrencyLimiter,
}

#[derive(Default)]
struct State {
    last_answer: Option<Instant>,
    consecutive_timeouts: u32,
    outage: Option<Outage>,
    /// The time until which the server wants no requests.
    paused_until: Option<Instant>,
    /// The length of the latest pause that the host chose itself.
    backoff: Duration,
    /// The time that must pass between two requests.
    interval: Duration,
    /// The time at which a throttled call last left the queue.
    last_turn: Option<Instant>,
}

/// A period during which an endpoint counts as dead.
struct Outage {
    until: Instant,
    /// The timeout that began the period, with which every call fails until it is over.
    error: HostError,
}

impl State {
    /// Returns the time at which the next request may be sent, if that is still to come.
    fn next_turn(&self) -> Option<Instant> {
        let after_interval = self.last_turn.map(|turn| turn + self.interval);
        let next_turn = self.paused_until.max(after_interval)?;
        if next_turn > Instant::now() { Some(next_turn) } else { None }
    }
}

impl EndpointHealth {
    pub(crate) fn concurrency(&self) -> &ConcurrencyLimiter {
        &self.concurrency
    }

    /// Fails if the endpoint counts as dead. Every such call gets the same error, so that they are reported as one.
    pub(crate) fn check_alive(&self) -> Result<(), HostError> {
        match &self.state.borrow().outage {
            Some(outage) if Instant::now() < outage.until => Err(outage.error.clone()),
            _ => Ok(()),
        }
    }

    /// Waits until the endpoint counts as dead, and returns the error for that.
    pub(crate) async fn wait_until_dead(&self) -> HostError {
        let mut changes = self.state.subscribe();
        loop {
            if let Err(error) = self.check_alive() {
                return error;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    /// Records that the endpoint has answered, which shows that it is alive.
    pub(crate) fn record_answer(&self) {
        self.update_without_waking(|state| {
            state.last_answer = Some(Instant::now());
            state.consecutive_timeouts = 0;
            state.outage = None;
        });
    }

    /// Records the timeout of a wait that began at `started`. If it is one too many, the endpoint counts as dead for
    /// `outage_length`.
    pub(super) fn record_timeout(&self, started: Instant, error: &HostError, outage_length: Duration) {
        self.state.send_modify(|state| {
            // A server that has answered another request meanwhile is slow on this request, but is not dead.
            if state.last_answer.is_none_or(|answer| answer <= started) {
                state.consecutive_timeouts += 1;
            }
            if state.consecutive_timeouts >= MAX_CONSECUTIVE_TIMEOUTS {
                state.outage = Some(Outage { until: Instant::now() + outage_length, error: error.clone() });
            }
        });
    }

    /// Returns whether a request has to call [`wait_for_turn`](Self::wait_for_turn) before it is sent.
    pub(crate) fn is_throttling(&self) -> bool {
        let state = self.state.borrow();
        !state.interval.is_zero() || state.next_turn().is_some()
    }

    /// Waits until one more request may be sent. If all were sent at once, most would be throttled again.
    pub(crate) async fn wait_for_turn(&self) {
        let _first_in_queue = self.queue.lock().await;
        // The closure ends the borrow of the state before each sleep.
        let next_turn = || self.state.borrow().next_turn();
        while let Some(turn) = next_turn() {
            sleep_until(turn).await;
        }
        self.update_without_waking(|state| state.last_turn = Some(Instant::now()));
    }

    /// Pauses every call, for as long as the server asked in `retry_after`, or else for longer each time.
    pub(crate) fn record_throttled(&self, retry_after: Option<Duration>) {
        self.update_without_waking(|state| {
            let now = Instant::now();
            // The answers to one burst of requests count once.
            let is_paused = state.paused_until.is_some_and(|until| until > now);
            let backoff = if is_paused { state.backoff } else { 2 * state.backoff };
            state.backoff = backoff.clamp(INITIAL_BACKOFF, MAX_BACKOFF);
            let pause = match retry_after {
                Some(pause) if !pause.is_zero() => pause,
                _ => with_jitter(state.backoff),
            };
            state.paused_until = state.paused_until.max(Some(now + pause.min(MAX_PAUSE)));
            state.interval = INITIAL_INTERVAL;
        });
    }

    /// Records an answer that was not throttled, and resets the backoff. A server that lets some requests through is
    /// only busy, and ever longer pauses would run the calls that wait for it into their deadlines.
    pub(crate) fn record_not_throttled(&self) {
        self.update_without_waking(|state| {
            state.backoff = Duration::ZERO;
            let shorter = state.interval * 9 / 10;
            state.interval = if shorter >= MIN_INTERVAL { shorter } else { Duration::ZERO };
        });
    }

    /// Makes a change that cannot begin an outage, and so need not wake [`wait_until_dead`](Self::wait_until_dead).
    fn update_without_waking(&self, change: impl FnOnce(&mut State)) {
        self.state.send_if_modified(|state| {
            change(state);
            false
        });
    }
}
