//! Counts the bytes of the HTTP bodies that the host keeps in memory for a guest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One body's share of a total that several bodies may count towards. It leaves the total when it is dropped.
#[derive(Default)]
pub(crate) struct BodyReservation {
    total: Arc<AtomicU64>,
    bytes: u64,
}

impl BodyReservation {
    /// Returns an empty reservation that counts towards the same total.
    pub(crate) fn sibling(&self) -> Self {
        Self { total: self.total.clone(), bytes: 0 }
    }

    /// Adds `bytes`, and returns whether the total is still within `max_total`.
    pub(crate) fn grow(&mut self, bytes: usize, max_total: u64) -> bool {
        let bytes = bytes as u64;
        self.bytes += bytes;
        let total = self.total.fetch_add(bytes, Ordering::Relaxed) + bytes;
        total <= max_total
    }

    /// Returns whether other bodies make up a part of the total.
    pub(crate) fn shares_total(&self) -> bool {
        self.total.load(Ordering::Relaxed) > self.bytes
    }
}

impl Drop for BodyReservation {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
