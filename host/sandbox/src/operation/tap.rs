//! Shows a provider's host calls to whoever tests it, and lets them make one go wrong.

use std::time::{Duration, Instant};

use super::{Activity, Operation};
use crate::capability::HostError;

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

impl Operation {
    /// Runs a host call past the tap, if there is one. `gist` sums up its result, and has no content.
    pub(crate) async fn tapped<T>(
        &self,
        activity: &Activity,
        (function, is_change): (&'static str, bool),
        target: impl FnOnce() -> String,
        work: impl Future<Output = Result<T, HostError>>,
        gist: impl FnOnce(&T) -> String,
    ) -> Result<T, HostError> {
        let Some(tap) = &self.scope.plugin.host.tap else { return work.await };
        let (target, started) = (self.clean(&target()), Instant::now());
        let call = HostCall { is_change, ..self.host_call(function, &target) };
        heed(tap(&call), activity).await?;
        let result = work.await;
        let answer = result.as_ref().map(gist).map_err(|error| self.clean(&error.message));
        let answer = Some(answer.as_deref().map_err(String::as_str));
        heed(tap(&HostCall { answer, elapsed: started.elapsed(), ..call }), activity).await?;
        result
    }

    /// Tells the tap of a call that never waits, and so is no place for a verdict.
    pub(crate) fn tell_tap(&self, function: &'static str, target: &str, answer: Result<&str, &str>) {
        if let Some(tap) = &self.scope.plugin.host.tap {
            tap(&HostCall { answer: Some(answer), ..self.host_call(function, &self.clean(target)) });
        }
    }

    fn host_call<'a>(&'a self, function: &'static str, target: &'a str) -> HostCall<'a> {
        let (subject, operation) = (&*self.call.subject, self.name);
        HostCall { subject, operation, function, target, is_change: false, answer: None, elapsed: Duration::ZERO }
    }
}

async fn heed(verdict: Verdict, activity: &Activity) -> Result<(), HostError> {
    match verdict {
        Verdict::Proceed => Ok(()),
        Verdict::Fail => Err(HostError::new("io", "the call failed, as a test asked")),
        Verdict::Interrupt => activity.cut().await,
    }
}
