//! What a test sees of a provider's host calls, and how it can make one go wrong.

use std::time::Duration;

pub(crate) type Tap = dyn Fn(&HostCall<'_>) -> Verdict + Send + Sync;

/// One call of a provider to the host. Its texts are redacted and fit to print.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HostCall<'a> {
    /// The subject of the operation's [`Call`](crate::Call).
    pub subject: &'a str,
    /// The export that is running, such as `create`.
    pub operation: &'static str,
    /// The function, such as `http.send` or `files.write`.
    pub function: &'static str,
    /// What it is about, such as a method and URL, or a path.
    pub target: &'a str,
    /// Whether it may change the world, as far as the host can tell.
    pub is_change: bool,
    /// None before it is carried out. Then the gist of its result, or its error.
    pub answer: Option<Result<&'a str, &'a str>>,
    /// How long it has taken.
    pub elapsed: Duration,
}

/// What is to become of a [`HostCall`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// It takes its course.
    Proceed,
    /// The provider gets an `io` error. If the call has been carried out, only its answer is lost.
    Fail,
    /// The operation ends here, as if it had been aborted.
    Interrupt,
}
