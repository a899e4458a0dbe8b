//! Waiting for a server to get somewhere, by looking again and again.

use std::time::Duration;

use crate::{Context, Error, Result};

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);
/// Kept back from the deadline, so that the wait's error is reported rather than the host's.
const RESERVE: Duration = Duration::from_millis(500);

/// What one look at the server showed, for [`Context::poll`].
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Poll<T> {
    /// The wait is over.
    Ready(T),
    /// Not yet. The text says how things stand, as in "2 of 3 replicas", and may be empty.
    Pending(String),
    /// The look failed in a way that may pass.
    Retry(Error),
}

/// Waiting.
impl<P> Context<P> {
    /// Calls `look` until it is [`Ready`](Poll::Ready) or fails, with pauses that grow from 50 ms to
    /// 2 s. `what` completes "waiting for …" in the progress line.
    ///
    /// Shortly before the call's deadline, the wait fails with the [code](Error::code) `timeout`. That
    /// error says what was awaited, how things last stood, and the last error that was retried.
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

    /// Like [`poll`](Self::poll), but gives up after `limit` if that comes before the deadline.
    pub fn poll_within<T>(&self, limit: Duration, what: &str, mut look: impl FnMut() -> Result<Poll<T>>) -> Result<T> {
        let (start, mut pause) = (self.monotonic(), FIRST_PAUSE);
        let (mut standing, mut failure) = (String::new(), None);
        loop {
            let asked = self.monotonic();
            match look()? {
                Poll::Ready(value) => return Ok(value),
                Poll::Pending(text) => standing = if text.is_empty() { text } else { format!(" ({text})") },
                Poll::Retry(error) => failure = Some(error),
            }
            let answered = self.monotonic();
            // The next look is taken to be as slow as this one, and must end in time too.
            let until_deadline = self.time_left().saturating_sub(RESERVE + (answered - asked));
            let left = until_deadline.min(limit.saturating_sub(answered - start));
            if left.is_zero() {
                return Err(Error::timeout(format!("timed out waiting for {what}{standing}"), failure));
            }
            self.progress(&format!("waiting for {what}{standing}"));
            self.sleep(pause.min(left));
            pause = LONGEST_PAUSE.min(pause * 2);
        }
    }
}
