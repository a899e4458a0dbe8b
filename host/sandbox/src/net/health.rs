//! What one provider's calls have learned about an endpoint, so that each need not learn it again.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_net::retry::with_jitter;
use bulkhead_provider::policy::Endpoint;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use super::concurrency::Concurrency;
use crate::error::HostError;

/// Timeouts in a row after which an endpoint counts as dead.
const TIMEOUTS_TO_DEATH: u32 = 3;
/// Endpoints remembered, since a wildcard grants any number of them.
const MAX_ENDPOINTS: usize = 1024;
/// The pause after a server first throttles without saying for how long. It doubles from there.
const FIRST_HOLD: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);
/// The gap between requests once a server has throttled. Each one that it accepts narrows the gap.
const FIRST_GAP: Duration = Duration::from_millis(50);
const NARROWEST_GAP: Duration = Duration::from_millis(1);
/// Bounds what a server can ask for. An operation's deadline ends the wait sooner.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// The health of every endpoint that one provider has used.
#[derive(Default)]
pub(crate) struct Endpoints(Mutex<HashMap<Endpoint, Arc<Health>>>);

impl Endpoints {
    pub(super) fn health(&self, endpoint: &Endpoint) -> Arc<Health> {
        let mut known = self.0.lock();
        if known.len() >= MAX_ENDPOINTS {
            known.retain(|_, health| Arc::strong_count(health) > 1);
        }
        known.entry(endpoint.clone()).or_default().clone()
    }
}

#[derive(Default)]
pub(crate) struct Health {
    state: watch::Sender<State>,
    /// Throttled calls line up here, first come first served.
    queue: tokio::sync::Mutex<()>,
    pub(crate) concurrency: Concurrency,
}

#[derive(Default)]
struct State {
    last_answer: Option<Instant>,
    timeouts: u32,
    /// Until when calls fail at once, and with what.
    dead: Option<(Instant, HostError)>,
    /// Until when the server wants no requests.
    held: Option<Instant>,
    backoff: Duration,
    gap: Duration,
    last_turn: Option<Instant>,
}

impl State {
    fn death(&self) -> Option<HostError> {
        self.dead.as_ref().filter(|(until, _)| Instant::now() < *until).map(|(_, error)| error.clone())
    }

    /// When the next request may go, if that is still to come.
    fn next_turn(&self) -> Option<Instant> {
        self.held.max(self.last_turn.map(|turn| turn + self.gap)).filter(|turn| *turn > Instant::now())
    }
}

impl Health {
    /// Fails if the endpoint counts as dead. The error is the timeout that killed it, so that all
    /// the calls that share its fate are reported as one.
    pub(crate) fn check(&self) -> Result<(), HostError> {
        self.state.borrow().death().map_or(Ok(()), Err)
    }

    /// Waits until the endpoint counts as dead.
    pub(crate) async fn died(&self) -> HostError {
        let mut changes = self.state.subscribe();
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn answered(&self) {
        self.quietly(|state| (state.last_answer, state.timeouts, state.dead) = (Some(Instant::now()), 0, None));
    }

    pub(super) fn timed_out(&self, started: Instant, error: &HostError, rest: Duration) {
        self.state.send_modify(|state| {
            // A server that answered someone else meanwhile is slow on this request, not dead.
            if state.last_answer.is_none_or(|answer| answer <= started) {
                state.timeouts += 1;
            }
            if state.timeouts >= TIMEOUTS_TO_DEATH {
                state.dead = Some((Instant::now() + rest, error.clone()));
            }
        });
    }

    /// Whether requests have to wait for their [`turn`](Self::turn).
    pub(crate) fn is_throttling(&self) -> bool {
        let state = self.state.borrow();
        !state.gap.is_zero() || state.next_turn().is_some()
    }

    /// Waits until one more request may go. Were all let go at once, most would be throttled again.
    pub(crate) async fn turn(&self) {
        let _first = self.queue.lock().await;
        let next_turn = || self.state.borrow().next_turn();
        while let Some(turn) = next_turn() {
            sleep_until(turn).await;
        }
        self.quietly(|state| state.last_turn = Some(Instant::now()));
    }

    /// Holds back every call, for as long as the server `asked` or else for longer each time.
    pub(crate) fn throttled(&self, asked: Option<Duration>) {
        self.quietly(|state| {
            let now = Instant::now();
            // Answers to one burst of requests count once.
            let growth = if state.held.is_some_and(|until| until > now) { 1 } else { 2 };
            state.backoff = (growth * state.backoff).clamp(FIRST_HOLD, LONGEST_BACKOFF);
            let pause = asked.filter(|asked| !asked.is_zero()).unwrap_or_else(|| with_jitter(state.backoff));
            (state.held, state.gap) = (state.held.max(Some(now + pause.min(LONGEST_HOLD))), FIRST_GAP);
        });
    }

    /// Notes an answer that was not throttled. A server that lets some through is only busy, and
    /// ever longer pauses would run the calls that wait for it into their deadlines.
    pub(crate) fn accepted(&self) {
        self.quietly(|state| {
            state.backoff = Duration::ZERO;
            state.gap = Some(state.gap * 9 / 10).filter(|gap| *gap >= NARROWEST_GAP).unwrap_or_default();
        });
    }

    /// Makes a change that cannot kill the endpoint, and so need not wake those who wait for that.
    fn quietly(&self, change: impl FnOnce(&mut State)) {
        self.state.send_if_modified(|state| {
            change(state);
            false
        });
    }
}
