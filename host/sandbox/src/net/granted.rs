//! The proof that an endpoint is granted.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_net::root_cause;
use bulkhead_net::tls::certificate_hint;
use bulkhead_provider::policy::{Endpoint, Grants, UsersEndpoints};

use super::health::Health;
use crate::error::HostError;
use crate::net::Endpoints;

/// An endpoint that the policy grants. There is no other way to make one than to pass the check.
#[derive(Clone)]
pub(crate) struct Granted {
    endpoint: Endpoint,
    health: Arc<Health>,
    grants: Arc<Grants>,
}

impl Granted {
    /// Checks `endpoint` against `allow.net`, and against those that the user `configured`.
    pub(crate) fn check(
        endpoint: Endpoint,
        configured: &UsersEndpoints,
        grants: &Arc<Grants>,
        endpoints: &Endpoints,
    ) -> Result<Self, HostError> {
        let grants = grants.clone();
        if !configured.grant(&endpoint) && !grants.allow.net.iter().any(|pattern| pattern.matches(&endpoint)) {
            let hint = grants.allowing("net", &endpoint.to_string());
            return Err(HostError::denied(format!("the policy does not grant {endpoint}")).hint(hint));
        }
        Ok(Self { health: endpoints.health(&endpoint), endpoint, grants })
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) fn health(&self) -> &Health {
        &self.health
    }

    /// The error for an endpoint that accepted a connection and then went silent.
    pub(crate) fn silent(&self) -> HostError {
        self.timeout("sent nothing for", "idle_timeout", self.grants.limits.idle_timeout)
    }

    /// The error for an endpoint that did not even accept a connection in time.
    pub(crate) fn unreachable(&self) -> HostError {
        self.timeout("accepted no connection in", "connect_timeout", self.grants.limits.connect_timeout)
    }

    fn timeout(&self, what: &str, key: &str, limit: Duration) -> HostError {
        let message = format!("{} {what} {}", self.endpoint, humantime::format_duration(limit));
        HostError::new(codes::TIMEOUT, message).hint(self.grants.raising(key))
    }

    /// The error for a connection that failed.
    pub(crate) fn refused(&self, cause: &(dyn Error + 'static)) -> HostError {
        let error =
            HostError::new(codes::CONNECT, format!("cannot connect to {}: {}", self.endpoint, root_cause(cause)));
        match certificate_hint(cause) {
            Some(hint) => error.hint(hint),
            None => error,
        }
    }

    /// Counts a timeout of an exchange that began at `started` against the endpoint.
    pub(crate) fn timed_out(&self, started: tokio::time::Instant, error: HostError) -> HostError {
        self.health.timed_out(started, &error, self.grants.limits.idle_timeout);
        error
    }
}
