//! What stands in for the lock when the server has none.
//!
//! A run puts its id in each state that it writes. It waits after the first, and reads it back, so of two
//! runs that start together only the later writer goes on. Before each further write it looks again. A
//! write can still come between a look and the write that follows it: the protocol allows no more.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;

/// The least time for which a first write must stand. It covers another run's way from its look to its write.
const SHORTEST_WAIT: Duration = Duration::from_secs(1);
const LONGEST_WAIT: Duration = Duration::from_secs(10);

/// One run's claim on a state.
pub(super) struct Claim {
    id: String,
    /// The state as this run read it, until the run is known to have replaced it.
    first_read: Mutex<Option<Bytes>>,
}

#[derive(Deserialize)]
struct Claimed {
    bulkhead_claim: String,
}

impl Claim {
    pub(super) fn new(id: &str) -> Self {
        Self { id: id.to_owned(), first_read: Mutex::new(Some(Bytes::new())) }
    }

    pub(super) fn has_read(&self, state: Bytes) {
        *self.first_read.lock() = Some(state);
    }

    /// Whether the run has written, and read that back after the wait.
    pub(super) fn is_confirmed(&self) -> bool {
        self.first_read.lock().is_none()
    }

    pub(super) fn confirm(&self) {
        self.first_read.lock().take();
    }

    /// `state`, which is a JSON object, with this claim in it.
    pub(super) fn sign(&self, state: &[u8]) -> Bytes {
        let field = format!("{{\n  \"bulkhead_claim\": \"{}\",", self.id);
        [field.as_bytes(), state.strip_prefix(b"{").unwrap_or(state)].concat().into()
    }

    pub(super) fn is_signed(&self, stored: &[u8]) -> bool {
        serde_json::from_slice::<Claimed>(stored).is_ok_and(|claimed| claimed.bulkhead_claim == self.id)
    }

    /// Whether nobody else has written since this run last looked.
    pub(super) fn holds(&self, stored: &Bytes) -> bool {
        self.first_read.lock().as_ref() == Some(stored) || self.is_signed(stored)
    }
}

/// How long to wait before reading back a first write, when looking and writing took `elapsed`.
pub(super) fn wait_after(elapsed: Duration) -> Duration {
    (2 * elapsed).clamp(SHORTEST_WAIT, LONGEST_WAIT)
}
