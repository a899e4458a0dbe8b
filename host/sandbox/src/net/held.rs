//! Counts the bytes of bodies that the host keeps for a guest.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// One body's part of a total. It is given back when dropped.
#[derive(Default)]
pub(crate) struct Held {
    total: Arc<AtomicU64>,
    bytes: u64,
}

impl Held {
    /// An empty part of the same total.
    pub(crate) fn another(&self) -> Self {
        Self { total: self.total.clone(), bytes: 0 }
    }

    /// Adds `bytes`, and says whether the total is still within `most`.
    pub(crate) fn grow(&mut self, bytes: usize, most: u64) -> bool {
        self.bytes += bytes as u64;
        self.total.fetch_add(bytes as u64, Ordering::Relaxed) + bytes as u64 <= most
    }

    /// Whether other bodies are part of the total.
    pub(crate) fn has_company(&self) -> bool {
        self.total.load(Ordering::Relaxed) > self.bytes
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.total.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
