//! Sends queries and changes to the cluster, and waits for changes to take effect.
//!
//! A *query* is an exchange with a broker that changes nothing, so it is safe to repeat. A *change* is a request that
//! creates, alters or deletes something. An *operation* is one call from Bulkhead to the provider, such as a read.
//! Operations run concurrently and share no memory, so what they have in common goes through the host's cache.
//!
//! [`routing`] chooses the broker for a request, and [`existence`] makes sure that a missing object is really gone.

mod existence;
mod routing;

use std::time::Duration;

use bulkhead_sdk::prelude::*;

use crate::broker::Broker;
use crate::protocol::error::{NOT_CONTROLLER, REQUEST_TIMED_OUT};
use crate::protocol::{BrokerError, BrokerResult, Request};
use crate::{Kafka, throttle};

/// How long to allow for a failover. A cluster keeps advertising a dead broker until that broker's session ends, by
/// default within 18 seconds.
const FAILOVER_TIMEOUT: Duration = Duration::from_secs(20);

/// The cluster that the `provider` block names, as one operation uses it.
#[derive(Clone, Copy)]
pub(crate) struct Cluster<'a> {
    cx: &'a Context<Kafka>,
}

/// The final response to a change.
pub(crate) struct ChangeResponse {
    result: BrokerResult<()>,
    /// Whether the change first went to a controller that was stepping down, which may have applied it after all.
    was_resent: bool,
}

impl ChangeResponse {
    /// Returns `true` if Kafka confirmed the change, and `false` if the broker timed out, in which case the change may
    /// still go through. Either way, the caller has to wait for its effect.
    ///
    /// Any other error from the broker is converted with `to_error`, and is marked as rejected if the change was
    /// certainly not applied.
    pub(crate) fn check(self, to_error: impl FnOnce(BrokerError) -> Error) -> Result<bool> {
        match self.result {
            Ok(()) => Ok(true),
            Err(BrokerError { code: REQUEST_TIMED_OUT, .. }) => Ok(false),
            Err(error) if error.is_definite_rejection() && !self.was_resent => Err(to_error(error).rejected()),
            Err(error) => Err(to_error(error)),
        }
    }

    /// Returns whether the broker responded with one of these error codes.
    pub(crate) fn failed_with(&self, codes: &[i16]) -> bool {
        self.result.as_ref().is_err_and(|error| codes.contains(&error.code))
    }
}

/// Returns whether `error` means that a broker could not be reached, or stopped responding.
fn is_unreachable(error: &Error) -> bool {
    matches!(error.code(), Some("connect" | "timeout" | "io"))
}

/// Returns whether `error` means that Bulkhead's policy does not let the provider connect to an address.
fn is_denied(error: &Error) -> bool {
    error.code() == Some("denied")
}

impl<'a> Cluster<'a> {
    pub(crate) fn new(cx: &'a Context<Kafka>) -> Self {
        Self { cx }
    }

    /// Sends one request that changes nothing to any bootstrap server, and returns the response.
    pub(crate) fn query<R: Request>(self, request: &R) -> Result<BrokerResult<R::Response>> {
        self.query_with(|broker| broker.call(request))
    }

    /// Runs an exchange that changes nothing on any bootstrap server.
    pub(crate) fn query_with<T>(
        self,
        exchange: impl Fn(&mut Broker) -> Result<BrokerResult<T>>,
    ) -> Result<BrokerResult<T>> {
        self.retry_transient_errors(|| {
            self.try_bootstrap_servers(|address| self.run_exchange(|| Broker::open(self.cx, address), &exchange))
        })
    }

    /// Runs an exchange that changes nothing, and that only the controller can answer.
    pub(crate) fn query_controller_with<T>(
        self,
        exchange: impl Fn(&mut Broker) -> Result<BrokerResult<T>>,
    ) -> Result<BrokerResult<T>> {
        self.retry_transient_errors(|| {
            let open = || Ok(self.open_route_to_controller()?.broker);
            let result = self.run_exchange(open, &exchange)?;
            if matches!(result, Err(BrokerError { code: NOT_CONTROLLER, .. })) {
                self.reroute_to_controller()?;
            }
            Ok(result)
        })
    }

    /// Sends a change. The change is sent again only if a broker responds that it is not the controller.
    pub(crate) fn send_change(self, request: &impl Request<Response = ()>) -> Result<ChangeResponse> {
        let mut was_resent = false;
        throttle::wait_for_next_change(self.cx)?;
        self.cx.poll_within(self.timeout(), "a controller", || {
            let mut route = match self.open_route_to_controller() {
                Ok(route) => route,
                Err(error) if was_resent => return Err(error),
                // No controller has seen the change, so it was certainly not applied.
                Err(error) => return Err(error.rejected()),
            };
            let result = route.broker.call(request)?;
            throttle::delay_changes_until(self.cx, route.broker.throttled_until)?;
            route.broker.return_to_pool();
            match result {
                Err(error) if error.code == NOT_CONTROLLER => {
                    was_resent |= route.is_direct;
                    self.reroute_to_controller()?;
                    Ok(Poll::Retry(error.into()))
                }
                result => Ok(Poll::Ready(ChangeResponse { result, was_resent })),
            }
        })
    }

    /// Waits for a change to take effect. `event` completes the words "waiting for" in messages.
    pub(crate) fn wait_for(self, event: &str, has_happened: impl Fn() -> Result<bool>) -> Result<()> {
        self.wait_with_progress(event, || {
            if has_happened()? { Ok(Poll::Ready(())) } else { Ok(Poll::Pending(String::new())) }
        })
    }

    /// Waits for a change to take effect, with a `check` that can say what is still missing.
    pub(crate) fn wait_with_progress(self, event: &str, check: impl Fn() -> Result<Poll<()>>) -> Result<()> {
        self.cx.poll_within(self.timeout(), event, check).map_err(|error| match error.code() {
            Some("timeout") => error.hint("Kafka may yet finish; to wait longer, raise the provider's `timeout`"),
            _ => error,
        })
    }

    fn timeout(self) -> Duration {
        Duration::from_secs(self.cx.timeout.into())
    }

    /// Returns how long a broker may take to catch up with the cluster, or to be replaced.
    pub(crate) fn failover_timeout(self) -> Duration {
        self.timeout().min(FAILOVER_TIMEOUT)
    }

    /// Repeats `attempt` while the broker responds with a transient error, up to the provider's `timeout`.
    fn retry_transient_errors<T>(self, attempt: impl Fn() -> Result<BrokerResult<T>>) -> Result<BrokerResult<T>> {
        self.cx.poll_within(self.timeout(), "Kafka to be ready", || match attempt()? {
            Err(error) if error.is_transient() => Ok(Poll::Retry(error.into())),
            result => Ok(Poll::Ready(result)),
        })
    }
}
