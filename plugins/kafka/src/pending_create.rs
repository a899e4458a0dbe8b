//! Finds an object whose create may still be making its way through the cluster.
//!
//! The controller accepts a create before any broker shows the object. So until the provider has seen the object, the
//! checkpoints that it writes to Bulkhead's journal carry a marker in the object's private state. If the run then ends,
//! the next run's read sees the marker, and gives the object time to appear.

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::Kafka;
use crate::cluster::Cluster;

/// The private state of an object whose create has been sent, and has not been confirmed.
const INTENDED_MARKER: &[u8] = b"intended";
/// The private state of an object whose create the controller has confirmed, but which no broker has shown yet.
const CONFIRMED_MARKER: &[u8] = b"confirmed";
const RETRY_DELAYS: [Duration; 3] =
    [Duration::from_millis(200), Duration::from_millis(600), Duration::from_millis(1200)];

/// Puts the marker on the `intended` checkpoint that `write_checkpoint` writes.
pub(crate) fn mark_checkpoint(cx: &Context<Kafka>, write_checkpoint: impl FnOnce()) {
    cx.set_private(INTENDED_MARKER.to_vec());
    write_checkpoint();
    cx.set_private(Vec::new());
}

/// Waits for a new object of this `kind` to become visible.
///
/// If Kafka has confirmed the create, `write_checkpoint` records that first. A failed wait is then only a warning,
/// because an error would taint the object, and the next apply would replace it.
pub(crate) fn wait_until_visible(
    cx: &Context<Kafka>,
    kind: &str,
    is_confirmed: bool,
    write_checkpoint: impl FnOnce(),
    exists: impl Fn() -> Result<bool>,
) -> Result<()> {
    if is_confirmed {
        cx.set_private(CONFIRMED_MARKER.to_vec());
        write_checkpoint();
    }
    match Cluster::new(cx).wait_for(&format!("the {kind} to show"), exists) {
        Ok(()) => cx.set_private(Vec::new()),
        Err(error) if is_confirmed => {
            cx.warn(
                Error::new(format!("the {kind} was created, but could not be read back")).detail(error.to_string()),
            );
        }
        Err(error) => return Err(error),
    }
    Ok(())
}

/// Returns what `lookup` finds. If the object has a marker, a lookup that finds nothing is repeated for a while.
///
/// `controller_has_it` asks the controller, which knows of an object before the brokers do, if there is a way to ask.
pub(crate) fn find<T>(
    cx: &Context<Kafka>,
    lookup: impl Fn() -> Result<Option<T>>,
    controller_has_it: impl FnOnce() -> Result<bool>,
) -> Result<Option<T>> {
    let marker = cx.private();
    let is_intended = marker == INTENDED_MARKER;
    if !is_intended && marker != CONFIRMED_MARKER {
        return lookup();
    }
    cx.set_private(Vec::new());
    for delay in RETRY_DELAYS {
        if let Some(found) = lookup()? {
            return Ok(Some(found));
        }
        cx.sleep(delay);
    }
    let look_again = || Ok(lookup()?.map_or_else(|| Poll::Pending(String::new()), Poll::Ready));
    let timeout = Cluster::new(cx).failover_timeout();
    let event = "the brokers to show a new object";
    if controller_has_it()? {
        return cx.poll_within(timeout, event, look_again).map(Some);
    }
    if is_intended {
        return lookup();
    }
    // Someone may have deleted the object since, so brokers that stay without it are believed in the end.
    match cx.poll_within(timeout, event, look_again) {
        Err(error) if error.code() == Some("timeout") => lookup(),
        result => result.map(Some),
    }
}
