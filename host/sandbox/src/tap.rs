//! The public types of the *tap*: a callback with which a test watches a provider's host calls, and injects faults.

use std::time::Duration;

/// A function that sees each host call, and decides whether it goes ahead.
pub(crate) type Tap = dyn Fn(&HostCall<'_>) -> Verdict + Send + Sync;

/// One call of a provider to the host. Its texts are redacted and fit to print.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HostCall<'a> {
    /// The subject of the operation's [`Call`](crate::Call).
    pub subject: &'a str,
    /// The name of the operation, such as `create`.
    pub operation: &'static str,
    /// The name of the host function, such as `http.send` or `files.write`.
    pub function: &'static str,
    /// What the call is about, such as a method and URL, or a path.
    pub target: &'a str,
    /// Whether the call may change something, as far as the host can tell.
    pub is_change: bool,
    /// A summary of the call's result, or its error. It is `None` before the call has been carried out.
    pub answer: Option<Result<&'a str, &'a str>>,
    /// The time that the call has taken so far.
    pub elapsed: Duration,
}

/// A tap's decision about a [`HostCall`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Verdict {
    /// The call goes on as usual.
    Proceed,
    /// The provider gets an `io` error. If the call has been carried out, only its answer is lost.
    Fail,
    /// The operation ends here, as if it had been aborted.
    Interrupt,
}
