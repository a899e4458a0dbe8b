//! Shows an operation's host calls to the [tap](crate::Builder::tap), and injects the faults that the tap asks for.

use std::time::{Duration, Instant};

use bulkhead_model::codes;

use super::Operation;
use crate::activity::Activity;
use crate::error::HostError;
use crate::tap::{HostCall, Verdict};

/// A function of the host, as the tap is told about it.
#[derive(Clone, Copy)]
pub(crate) struct HostFunction {
    /// The name of the function, such as `http.send`.
    pub(crate) name: &'static str,
    /// Whether this call of the function may change something.
    pub(crate) is_change: bool,
}

impl Operation {
    /// Runs `work`, which is a host call. If there is a tap, it gives a verdict before and after.
    ///
    /// The two closures are called only if there is a tap. `summarize` must leave out the content of the result.
    pub(crate) async fn with_tap<T>(
        &self,
        activity: &Activity,
        function: HostFunction,
        describe_target: impl FnOnce() -> String,
        work: impl Future<Output = Result<T, HostError>>,
        summarize: impl FnOnce(&T) -> String,
    ) -> Result<T, HostError> {
        let Some(tap) = self.scope.host().tap() else { return work.await };
        let target = self.sanitize(&describe_target());
        let started = Instant::now();
        let before = self.describe_host_call(function, &target);
        apply_verdict(tap(&before), activity).await?;

        let result = work.await;
        let summary = match &result {
            Ok(value) => Ok(summarize(value)),
            Err(error) => Err(self.sanitize(&error.message)),
        };
        let answer = Some(summary.as_deref().map_err(String::as_str));
        let after = HostCall { answer, elapsed: started.elapsed(), ..before };
        apply_verdict(tap(&after), activity).await?;
        result
    }

    /// Tells the tap about a host call that never waits. No fault can be injected there, so the verdict is ignored.
    pub(crate) fn notify_tap(&self, function_name: &'static str, target: &str, answer: Result<&str, &str>) {
        if let Some(tap) = self.scope.host().tap() {
            let function = HostFunction { name: function_name, is_change: false };
            let target = self.sanitize(target);
            tap(&HostCall { answer: Some(answer), ..self.describe_host_call(function, &target) });
        }
    }

    /// Describes a host call that has not been carried out yet.
    fn describe_host_call<'a>(&'a self, function: HostFunction, target: &'a str) -> HostCall<'a> {
        HostCall {
            subject: &self.call.subject,
            operation: self.kind.as_str(),
            function: function.name,
            target,
            is_change: function.is_change,
            answer: None,
            elapsed: Duration::ZERO,
        }
    }
}

async fn apply_verdict(verdict: Verdict, activity: &Activity) -> Result<(), HostError> {
    match verdict {
        Verdict::Proceed => Ok(()),
        Verdict::Fail => Err(HostError::new(codes::IO, "the call failed because a test injected a fault")),
        Verdict::Interrupt => activity.cancel().await,
    }
}
