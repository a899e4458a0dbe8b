//! Polling a server until an object reaches the state that the provider is waiting for.

use std::time::Duration;

use crate::{Context, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(2);
/// How long before the call's deadline polling gives up, so that the user sees its error rather than the host's.
const DEADLINE_MARGIN: Duration = Duration::from_millis(500);

/// The result of one attempt in [`Context::poll`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Poll<T> {
    /// The wait is over.
    Ready(T),
    /// The wait continues. The text describes the current status, as in "2 of 3 replicas", and may be empty.
    Pending(String),
    /// The attempt failed with an error that may be temporary, so the wait continues.
    Retry(Error),
}

/// Polling.
impl<P> Context<P> {
    /// Calls `look` until it is [`Ready`](Poll::Ready) or fails, with pauses that grow from 50 ms to
    /// 2 s. `what` completes "waiting for …" in the progress line.
    ///
    /// Shortly before the call's deadline, the wait fails with the [code](Error::code) `timeout`. That
    /// error names what was awaited, the last status, and the last error that was retried.
    ///
    /// ```
    /// # use bulkhead_sdk::prelude::*;
    /// # fn wait<P>(cx: &Context<P>, api: http::Client) -> Result<()> {
    /// cx.poll("the queue to open", || {
    ///     let status: String = api.get(["status"]).send()?.success()?.json()?;
    ///     Ok(if status == "open" { Poll::Ready(()) } else { Poll::Pending(status) })
    /// })
    /// # }
    /// ```
    pub fn poll<T>(&self, what: &str, look: impl FnMut() -> Result<Poll<T>>) -> Result<T> {
        self.poll_within(Duration::MAX, what, look)
    }

    /// Polls as [`poll`](Self::poll) does, but gives up after `limit` if that comes before the deadline.
    pub fn poll_within<T>(&self, limit: Duration, what: &str, mut look: impl FnMut() -> Result<Poll<T>>) -> Result<T> {
        let start = self.monotonic();
        let mut pause = FIRST_PAUSE;
        let mut status = String::new();
        let mut last_error = None;
        loop {
            let attempt_start = self.monotonic();
            match look()? {
                Poll::Ready(value) => return Ok(value),
                Poll::Pending(text) => status = if text.is_empty() { text } else { format!(" ({text})") },
                Poll::Retry(error) => last_error = Some(error),
            }
            let attempt_end = self.monotonic();

            // The next attempt is assumed to be as slow as this one, and must also end before the deadline.
            let until_deadline = self.time_left().saturating_sub(DEADLINE_MARGIN + (attempt_end - attempt_start));
            let until_limit = limit.saturating_sub(attempt_end - start);
            let remaining = until_deadline.min(until_limit);
            if remaining.is_zero() {
                return Err(Error::timeout(format!("timed out waiting for {what}{status}"), last_error));
            }
            self.progress(&format!("waiting for {what}{status}"));
            self.sleep(pause.min(remaining));
            pause = MAX_PAUSE.min(pause * 2);
        }
    }
}
