//! What one provider's calls have learned about an endpoint, so that each need not learn it again.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::Endpoint;
use crate::capability::HostError;
use crate::locked;

/// Timeouts in a row after which an endpoint counts as dead.
const TIMEOUTS_TO_DEATH: u32 = 3;
/// Endpoints remembered, since a wildcard grants any number of them.
const MOST_ENDPOINTS: usize = 1024;
/// The pause after a server first throttles without saying for how long. It doubles from there.
const FIRST_HOLD: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(20);
/// Bounds what a server can ask for. An operation's deadline ends the wait sooner.
const LONGEST_HOLD: Duration = Duration::from_secs(3600);

/// The health of every endpoint that one provider has used.
#[derive(Default)]
pub(crate) struct Endpoints(Mutex<HashMap<Endpoint, Arc<Health>>>);

impl Endpoints {
    pub(super) fn health(&self, endpoint: &Endpoint) -> Arc<Health> {
        let mut known = locked(&self.0);
        if known.len() >= MOST_ENDPOINTS {
            known.retain(|_, health| Arc::strong_count(health) > 1);
        }
        known.entry(endpoint.clone()).or_default().clone()
    }
}

#[derive(Default)]
pub(crate) struct Health(watch::Sender<State>);

#[derive(Default)]
struct State {
    last_answer: Option<Instant>,
    timeouts: u32,
    /// Until when calls fail at once, and with what.
    dead: Option<(Instant, HostError)>,
    /// Until when the server wants no requests.
    held: Option<Instant>,
    backoff: Duration,
}

impl State {
    fn death(&self) -> Option<HostError> {
        self.dead.as_ref().filter(|(until, _)| Instant::now() < *until).map(|(_, error)| error.clone())
    }
}

impl Health {
    /// Fails if the endpoint counts as dead. The error is the timeout that killed it, so that all
    /// the calls that share its fate are reported as one.
    pub(crate) fn check(&self) -> Result<(), HostError> {
        self.0.borrow().death().map_or(Ok(()), Err)
    }

    /// Waits until the endpoint counts as dead.
    pub(crate) async fn died(&self) -> HostError {
        let mut changes = self.0.subscribe();
        loop {
            if let Err(error) = self.check() {
                return error;
            }
            // `self` holds the sender, so this cannot fail.
            let _ = changes.changed().await;
        }
    }

    pub(crate) fn answered(&self) {
        self.0.send_if_modified(|state| {
            (state.last_answer, state.timeouts, state.dead) = (Some(Instant::now()), 0, None);
            false
        });
    }

    pub(super) fn timed_out(&self, started: Instant, error: &HostError, rest: Duration) {
        self.0.send_modify(|state| {
            // A server that answered someone else meanwhile is slow on this request, not dead.
            if state.last_answer.is_none_or(|answer| answer <= started) {
                state.timeouts += 1;
            }
            if state.timeouts >= TIMEOUTS_TO_DEATH {
                state.dead = Some((Instant::now() + rest, error.clone()));
            }
        });
    }

    /// Until when the server wants no requests, if that is still to come.
    pub(crate) fn held_until(&self) -> Option<Instant> {
        self.0.borrow().held.filter(|until| *until > Instant::now())
    }

    /// Holds back every call, for as long as the server `asked` or else for longer each time.
    pub(crate) fn throttled(&self, asked: Option<Duration>) {
        self.0.send_if_modified(|state| {
            let now = Instant::now();
            // Answers to one burst of requests count once, and a quiet spell is a fresh start.
            state.backoff = match state.held {
                Some(until) if until > now => state.backoff,
                Some(until) if until + state.backoff.max(4 * FIRST_HOLD) > now => {
                    (2 * state.backoff).min(LONGEST_BACKOFF)
                }
                _ => FIRST_HOLD,
            };
            let pause = asked.filter(|asked| !asked.is_zero()).unwrap_or(state.backoff);
            state.held = state.held.max(Some(now + pause.min(LONGEST_HOLD)));
            false
        });
    }
}
