//! Endpoints, and the proof that one is granted.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use url::{Host, Url};

use super::health::Health;
use crate::capability::HostError;
use crate::policy::{Grants, UsersEndpoints};
use crate::scope::Plugin;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Scheme {
    Http,
    Https,
    Tcp,
}

impl Scheme {
    const ALL: [(Self, &str); 3] = [(Self::Http, "http"), (Self::Https, "https"), (Self::Tcp, "tcp")];

    pub(crate) fn parse(text: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|(_, name)| name.eq_ignore_ascii_case(text)).map(|(scheme, _)| scheme)
    }

    pub(crate) fn default_port(self) -> Option<u16> {
        match self {
            Self::Http => Some(80),
            Self::Https => Some(443),
            Self::Tcp => None,
        }
    }
}

/// A scheme, a host and a port. It never holds credentials, so it is safe to print.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Endpoint {
    pub(crate) scheme: Scheme,
    pub(crate) host: Host,
    pub(crate) port: u16,
}

impl Endpoint {
    /// Reads a URL, or a bare `host:port` as TCP.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("tcp://{text}")) };
        Self::of(&url.ok()?)
    }

    pub(crate) fn of(url: &Url) -> Option<Self> {
        // Parsing again lowers the case and spots addresses, which `Url` does only for HTTP.
        let host = Host::parse(url.host_str()?).ok()?;
        Some(Self { scheme: Scheme::parse(url.scheme())?, host, port: url.port_or_known_default()? })
    }
}

/// As `allow.net` would write it.
impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}://{}", Scheme::ALL[self.scheme as usize].1, self.host)?;
        if self.scheme.default_port() == Some(self.port) { Ok(()) } else { write!(f, ":{}", self.port) }
    }
}

/// An endpoint that the policy grants. There is no other way to make one than to pass the check.
#[derive(Clone)]
pub(crate) struct Granted {
    endpoint: Endpoint,
    health: Arc<Health>,
    grants: Arc<Grants>,
}

impl Granted {
    /// Checks `endpoint` against `allow.net`, and against those that the user `configured`.
    pub(crate) fn check(endpoint: Endpoint, configured: &UsersEndpoints, plugin: &Plugin) -> Result<Self, HostError> {
        let grants = plugin.grants.clone();
        if !configured.grant(&endpoint) && !grants.allow.net.iter().any(|pattern| pattern.matches(&endpoint)) {
            let hint = grants.allowing("net", &endpoint.to_string());
            return Err(HostError::denied(format!("the policy does not grant {endpoint}")).hint(hint));
        }
        Ok(Self { health: plugin.endpoints.health(&endpoint), endpoint, grants })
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
        HostError::new("timeout", message).hint(self.grants.raising(key))
    }

    /// The error for a connection that failed.
    pub(crate) fn refused(&self, cause: &str) -> HostError {
        let error = HostError::new("connect", format!("cannot connect to {}: {cause}", self.endpoint));
        match cause.contains("UnknownIssuer") {
            true => error.hint("no trusted authority signed the server's certificate; give the provider its CA"),
            false => error,
        }
    }

    /// Counts a timeout of an exchange that began at `started` against the endpoint.
    pub(crate) fn timed_out(&self, started: tokio::time::Instant, error: HostError) -> HostError {
        self.health.timed_out(started, &error, self.grants.limits.idle_timeout);
        error
    }
}
