//! Shows a provider's host calls to whoever tests it, and lets them make one go wrong.

use std::time::{Duration, Instant};

use bulkhead_model::codes;

use crate::activity::Activity;
use crate::error::HostError;
use crate::operation::Operation;
use crate::tap::{HostCall, Verdict};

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
        Verdict::Fail => Err(HostError::new(codes::IO, "the call failed, as a test asked")),
        Verdict::Interrupt => activity.cut().await,
    }
}
