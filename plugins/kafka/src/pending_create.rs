//! Finds an object whose create was interrupted, and may still be making its way through the cluster.
//!
//! Before a create is sent, the provider writes a checkpoint: a record in Bulkhead's journal of the object that it
//! intends to create. That checkpoint carries a marker in the object's private state. If the run is then killed, the
//! next run's read sees the marker, and gives the object a moment to appear.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::Kafka;

/// The private state of an object whose create has not been confirmed.
const PENDING_MARKER: &[u8] = b"intended";
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1200)];

/// Puts the marker on the checkpoint that `write_checkpoint` writes, and on no later one.
pub(crate) fn mark_checkpoint(cx: &Context<Kafka>, write_checkpoint: impl FnOnce()) {
    cx.set_private(PENDING_MARKER.to_vec());
    write_checkpoint();
    cx.set_private(Vec::new());
}

/// Returns what `lookup` finds. If the object has the marker, a lookup that finds nothing is retried a few times.
pub(crate) fn find<T>(cx: &Context<Kafka>, lookup: impl Fn() -> Result<Option<T>>) -> Result<Option<T>> {
    if cx.private() == PENDING_MARKER {
        cx.set_private(Vec::new());
        for delay in RETRY_DELAYS {
            if let Some(found) = lookup()? {
                return Ok(Some(found));
            }
            cx.sleep(delay);
        }
    }
    lookup()
}
