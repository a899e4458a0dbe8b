//! Observes the pauses that a broker asks for when this client is over a quota.
//!
//! A broker responds at once, and then reads nothing more from that connection for the time that it named (KIP-219).

use std::time::{Duration, SystemTime};

use bulkhead_sdk::prelude::*;

use crate::Kafka;

/// The cache key of the time before which no change is sent.
const NEXT_CHANGE_KEY: &str = "next change";

/// Returns the time since the Unix epoch. Unlike the monotonic clock, it means the same in every call to the provider.
pub(crate) fn now(cx: &Context<Kafka>) -> Duration {
    cx.now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// Sleeps until `end`, if that is in the future, and tells the user why.
pub(crate) fn wait_until(cx: &Context<Kafka>, end: Duration) {
    let pause = end.saturating_sub(now(cx));
    if !pause.is_zero() {
        cx.progress(&format!("waiting {} s for the cluster's quota", pause.as_secs().max(1)));
        cx.sleep(pause);
    }
}

/// Delays the changes of all calls to the provider until `end`. They share one quota, whichever connection they use.
pub(crate) fn delay_changes_until(cx: &Context<Kafka>, end: Duration) -> Result<()> {
    let pause = end.saturating_sub(now(cx));
    if pause.is_zero() {
        return Ok(());
    }
    if let Some(current_end) = cx.recall::<Duration>(NEXT_CHANGE_KEY)
        && current_end >= end
    {
        return Ok(());
    }
    cx.remember(NEXT_CHANGE_KEY, pause, &end)
}

/// Waits until a change may be sent. Fails at once if that time is past this call's deadline.
pub(crate) fn wait_for_next_change(cx: &Context<Kafka>) -> Result<()> {
    let mut waited_until = Duration::ZERO;
    // Another call may extend the delay while this one sleeps.
    while let Some(end) = cx.recall::<Duration>(NEXT_CHANGE_KEY)
        && end > waited_until
    {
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
