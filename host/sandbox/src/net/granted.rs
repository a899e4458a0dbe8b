//! The proof that the policy grants an endpoint, and the errors for a connection to that endpoint.

use std::error::Error;
use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::{Diagnostic, codes};
use bulkhead_net::root_cause;
use bulkhead_net::tls::certificate_hint;
use bulkhead_provider::policy::{ConfiguredEndpoints, Effect, Endpoint, Grants, HttpRequest, Intent, Limits};
use tokio::time::Instant;

use super::health::{EndpointHealth, HealthRegistry};
use crate::error::HostError;

/// An endpoint that the policy grants. The only way to get one is to pass the policy's check.
#[derive(Clone)]
pub(crate) struct GrantedEndpoint {
    endpoint: Endpoint,
    health: Arc<EndpointHealth>,
    grants: Arc<Grants>,
}

impl GrantedEndpoint {
    /// Judges `request`, given the endpoints that the user has `configured`. The result is the proof for this request
    /// only, since a rule may grant no other path.
    pub(crate) fn for_http(
        request: &HttpRequest<'_>,
        intent: Intent,
        configured: &ConfiguredEndpoints,
        grants: &Arc<Grants>,
        health_registry: &HealthRegistry,
    ) -> Result<(Self, Effect), Diagnostic> {
        let effect = grants.judge_http(configured, request, intent)?;
        Ok((Self::new(request.endpoint, grants, health_registry), effect))
    }

    /// Checks `endpoint` against `allow.net`, and against the endpoints that the user has `configured`.
    pub(crate) fn for_tcp(
        endpoint: &Endpoint,
        configured: &ConfiguredEndpoints,
        grants: &Arc<Grants>,
        health_registry: &HealthRegistry,
    ) -> Result<Self, Diagnostic> {
        if !grants.grants_whole_endpoint(configured, endpoint) {
            return Err(grants.endpoint_denial(endpoint));
        }
        Ok(Self::new(endpoint, grants, health_registry))
    }

    fn new(endpoint: &Endpoint, grants: &Arc<Grants>, health_registry: &HealthRegistry) -> Self {
        Self { health: health_registry.get(endpoint), endpoint: endpoint.clone(), grants: grants.clone() }
    }

    pub(crate) fn endpoint(&self) -> &Endpoint {
        &self.endpoint
    }

    pub(crate) fn health(&self) -> &EndpointHealth {
        &self.health
    }

    /// Returns the limits of the provider that was granted this endpoint.
    pub(super) fn limits(&self) -> &Limits {
        &self.grants.limits
    }

    /// Returns the error for an endpoint that accepted a connection and then sent nothing.
    pub(crate) fn idle_timeout_error(&self) -> HostError {
        self.timeout_error("sent nothing for", "idle_timeout", self.limits().idle_timeout)
    }

    /// Returns the error for an endpoint that did not accept a connection in time.
    pub(crate) fn connect_timeout_error(&self) -> HostError {
        self.timeout_error("accepted no connection in", "connect_timeout", self.limits().connect_timeout)
    }

    fn timeout_error(&self, problem: &str, policy_key: &str, limit: Duration) -> HostError {
        let message = format!("{} {problem} {}", self.endpoint, humantime::format_duration(limit));
        HostError::new(codes::TIMEOUT, message).hint(self.grants.hint_to_raise_limit(policy_key))
    }

    /// Returns the error for a connection that could not be made.
    pub(crate) fn connect_error(&self, cause: &(dyn Error + 'static)) -> HostError {
        let message = format!("cannot connect to {}: {}", self.endpoint, root_cause(cause));
        let error = HostError::new(codes::CONNECT, message);
        match certificate_hint(cause) {
            Some(hint) => error.hint(hint),
            None => error,
        }
    }

    /// Returns the error for a connection that failed after it was made.
    pub(crate) fn broken_connection_error(&self, cause: &dyn Error) -> HostError {
        HostError::new(codes::IO, format!("the connection to {} failed: {cause}", self.endpoint))
    }

    /// Counts the timeout of a wait that began at `started` against the endpoint's health, and returns its `error`.
    pub(crate) fn record_timeout(&self, started: Instant, error: HostError) -> HostError {
        self.health.record_timeout(started, &error, self.limits().idle_timeout);
        error
    }
}
