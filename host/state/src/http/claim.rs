//! The *claim*, which takes the place of the lock when the backend has no `lock_address`.
//!
//! A run puts its lock ID in each state that it writes, in the field `bulkhead_claim`. After its first write it waits
//! and reads the state back, so of two runs that start together only the later writer continues. Before each further
//! write it reads the state again. Another run's write can still come between that read and the write that follows it,
//! and the protocol has no way to prevent that.

use std::time::Duration;

use bytes::Bytes;
use parking_lot::Mutex;
use serde::Deserialize;

/// The shortest time for which a first write must stay in place. It covers the time between another run's read and its
/// write.
const MIN_CONFIRMATION_DELAY: Duration = Duration::from_secs(1);
const MAX_CONFIRMATION_DELAY: Duration = Duration::from_secs(10);

/// One run's claim on a state.
pub(super) struct Claim {
    lock_id: String,
    /// The state as this run read it. It is `None` once the run is known to have replaced that state.
    initial_state: Mutex<Option<Bytes>>,
}

/// A view of a state file that reads only its claim.
#[derive(Deserialize)]
struct ClaimField {
    bulkhead_claim: String,
}

impl Claim {
    pub(super) fn new(lock_id: &str) -> Self {
        Self { lock_id: lock_id.to_owned(), initial_state: Mutex::new(Some(Bytes::new())) }
    }

    pub(super) fn set_initial_state(&self, state: Bytes) {
        *self.initial_state.lock() = Some(state);
    }

    /// Returns whether the run has written the state, and has found its claim still there after the wait.
    pub(super) fn is_confirmed(&self) -> bool {
        self.initial_state.lock().is_none()
    }

    pub(super) fn confirm(&self) {
        *self.initial_state.lock() = None;
    }

    /// Returns `state`, which must be a JSON object, with this claim as its first field.
    pub(super) fn add_to(&self, state: &[u8]) -> Bytes {
        let opening = format!("{{\n  \"bulkhead_claim\": \"{}\",", self.lock_id);
        let other_fields = state.strip_prefix(b"{").unwrap_or(state);
        [opening.as_bytes(), other_fields].concat().into()
    }

    /// Returns whether the `stored` state has this claim.
    pub(super) fn is_in(&self, stored: &[u8]) -> bool {
        serde_json::from_slice::<ClaimField>(stored).is_ok_and(|field| field.bulkhead_claim == self.lock_id)
    }

    /// Returns whether `stored` shows no write by another run: it is a state that this run has read or written.
    pub(super) fn is_unchallenged(&self, stored: &Bytes) -> bool {
        self.initial_state.lock().as_ref() == Some(stored) || self.is_in(stored)
    }
}

/// Returns how long to wait before reading back a first write, when that write and the read before it took `elapsed`.
pub(super) fn confirmation_delay(elapsed: Duration) -> Duration {
    (2 * elapsed).clamp(MIN_CONFIRMATION_DELAY, MAX_CONFIRMATION_DELAY)
}
