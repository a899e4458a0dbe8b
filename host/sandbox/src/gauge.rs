//! Counts the locks and sockets that guests hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// The number of things of one kind that are alive.
#[derive(Default)]
pub(crate) struct Gauge(Arc<AtomicUsize>);

/// A guard that counts as one on its [`Gauge`] until it is dropped.
pub(crate) struct GaugeGuard(Arc<AtomicUsize>);

impl Gauge {
    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    /// Adds one to the gauge, until the returned guard is dropped.
    pub(crate) fn increment(&self) -> GaugeGuard {
        self.0.fetch_add(1, Ordering::Relaxed);
        GaugeGuard(self.0.clone())
    }
}

impl Drop for GaugeGuard {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
