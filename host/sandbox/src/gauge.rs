//! Counts the locks and sockets that guests hold.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Counts the things of one kind that are alive.
#[derive(Default)]
pub(crate) struct Gauge(Arc<AtomicUsize>);

/// Counts as one on a [`Gauge`] until it is dropped.
pub(crate) struct Counted(Arc<AtomicUsize>);

impl Gauge {
    pub(crate) fn get(&self) -> usize {
        self.0.load(Ordering::Relaxed)
    }

    pub(crate) fn count(&self) -> Counted {
        self.0.fetch_add(1, Ordering::Relaxed);
        Counted(self.0.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::Relaxed);
    }
}
