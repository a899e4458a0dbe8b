//! The pauses that a broker asks for when this client is over a quota.
//!
//! A broker answers at once, and then reads nothing more from that connection for the time that it named (KIP-219).

use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;

use crate::Kafka;

/// The cache key of the time before which no change is sent.
const NEXT_CHANGE: &str = "next change";

/// The time of day, as the time since 1970. Unlike the monotonic clock, it means the same to every call.
pub(crate) fn now(cx: &Context<Kafka>) -> Duration {
    cx.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

pub(crate) fn wait_until(cx: &Context<Kafka>, end: Duration) {
    let pause = end.saturating_sub(now(cx));
    if !pause.is_zero() {
        cx.progress(&format!("waiting {} s for the cluster's quota", pause.as_secs().max(1)));
        cx.sleep(pause);
    }
}

/// Holds back the changes of all calls until `end`. They share one quota, whichever connection they use.
pub(crate) fn hold_changes_until(cx: &Context<Kafka>, end: Duration) -> Result<()> {
    let pause = end.saturating_sub(now(cx));
    let is_later = !pause.is_zero() && cx.recall(NEXT_CHANGE).is_none_or(|held_until: Duration| held_until < end);
    if is_later { cx.remember(NEXT_CHANGE, pause, &end) } else { Ok(()) }
}

/// Waits until changes are no longer held back. It fails at once if that is past this call's deadline.
pub(crate) fn wait_for_next_change(cx: &Context<Kafka>) -> Result<()> {
    let mut waited_until = Duration::ZERO;
    while let Some(end) = cx.recall::<Duration>(NEXT_CHANGE).filter(|end| *end > waited_until) {
        let pause = end.saturating_sub(now(cx));
        if pause >= cx.time_left() {
            let error = Error::new(format!("the cluster's quota allows no change for {} s", pause.as_secs()));
            return Err(error.hint("apply again after that, or raise `limits.write_timeout`").rejected());
        }
        wait_until(cx, end);
        waited_until = end;
    }
    Ok(())
}
