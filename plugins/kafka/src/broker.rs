//! A connection to one broker, on which API versions have been negotiated and the user has logged in.
//!
//! The host keeps a pool of connections that outlives each call to the provider. A connection goes back to that pool
//! with a *note*: a text from which the next call restores the connection's state.

use std::fmt;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::{serde_json, tcp};

use crate::protocol::session::{ApiVersions, SupportedVersions};
use crate::protocol::{self, Api, BrokerResult, Request};
use crate::{Kafka, sasl, throttle, transport};

const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// The highest API key that this provider uses. Leaving out the higher ones keeps a connection's note small.
const MAX_API_KEY: i16 = 46;
/// A pooled connection that is throttled for longer than this is closed rather than waited for.
const MAX_THROTTLE_FOR_REUSE: Duration = Duration::from_secs(5);
/// The first bytes of every TLS alert.
const TLS_ALERT_PREFIX: [u8; 2] = [0x15, 0x03];

/// The host and port of a broker.
#[derive(Clone, PartialEq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Parses `host:port`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        if let Some((host, port)) = text.rsplit_once(':')
            && !host.is_empty()
            && !host.contains(['/', ',', '@', ' '])
            && let Ok(port) = port.parse()
        {
            return Ok(Self { host: host.to_owned(), port });
        }
        Err(Error::new(format!("{text:?} is not a host and a port"))
            .hint(r#"list each broker by itself, as in ["kafka-1.example.com:9092"]"#))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

/// An open connection to a broker. Its times are measured as by [`throttle::now`].
pub(crate) struct Broker<'a> {
    cx: &'a Context<Kafka>,
    pub(crate) address: Address,
    connection: tcp::Connection,
    versions: SupportedVersions,
    /// The time from which the connection is not reused, because its login is about to expire.
    expires_at: Duration,
    /// The time until which the broker reads nothing from this connection.
    pub(crate) throttled_until: Duration,
}

impl<'a> Broker<'a> {
    /// Takes a usable connection to `address` from the pool, or else sets up a new one.
    pub(crate) fn open(cx: &'a Context<Kafka>, address: &Address) -> Result<Self> {
        let now = throttle::now(cx);
        loop {
            let connection = transport::connect(cx, address)?;
            let Some(note) = connection.note() else {
                return Self::set_up(cx, address, connection, now);
            };
            let (versions, expires_at, throttled_until) = serde_json::from_str(&note)?;
            if now < expires_at && throttled_until <= now + MAX_THROTTLE_FOR_REUSE {
                return Ok(Self { cx, address: address.clone(), connection, versions, expires_at, throttled_until });
            }
        }
    }

    /// Negotiates versions and logs in on a new connection.
    fn set_up(cx: &'a Context<Kafka>, address: &Address, connection: tcp::Connection, now: Duration) -> Result<Self> {
        let mut broker = Self {
            cx,
            address: address.clone(),
            connection,
            // Version 0 of `ApiVersions` is the one request that every broker is known to support.
            versions: vec![(ApiVersions::API.key, 0, 0)],
            expires_at: Duration::MAX,
            throttled_until: Duration::ZERO,
        };
        let offered = broker.call(&ApiVersions)??;
        broker.versions.clear();
        for key in 0..=MAX_API_KEY {
            if let Some(entry) = offered.iter().find(|(offered_key, ..)| *offered_key == key) {
                broker.versions.push(*entry);
            }
        }
        if let Some(session_lifetime) = sasl::log_in(cx, &mut broker)? {
            let usable_lifetime = Duration::from_secs(session_lifetime.as_secs() / 4 * 3);
            broker.expires_at = now.saturating_add(usable_lifetime);
        }
        Ok(broker)
    }

    /// Leaves the connection for a later call to the provider. Every request must have had its response.
    pub(crate) fn return_to_pool(self) {
        let note = serde_json::json!([self.versions, self.expires_at, self.throttled_until]);
        self.connection.hand_back(&note.to_string());
    }

    /// Returns the newest version of `api` that both the broker and this provider support.
    pub(crate) fn negotiated_version(&self, api: &Api) -> Result<i16> {
        let name = api.name;
        let unsupported = |problem: String| Error::new(format!("the broker {} {problem}", self.address)).rejected();
        let Some(&(_, broker_min, broker_max)) = self.versions.iter().find(|(key, ..)| *key == api.key) else {
            let error = unsupported(format!("has no {name} request"));
            return Err(error.hint("all of this provider works from Kafka 2.4 on"));
        };
        let our_min = *api.versions.start();
        let our_max = *api.versions.end();
        let version = broker_max.min(our_max);
        if version < broker_min.max(our_min) {
            return Err(unsupported(format!(
                "speaks versions {broker_min} to {broker_max} of {name}, and this provider {our_min} to {our_max}"
            )));
        }
        Ok(version)
    }

    /// Sends a request, and waits for its response.
    pub(crate) fn call<R: Request>(&mut self, request: &R) -> Result<BrokerResult<R::Response>> {
        self.send(request)?;
        self.receive(request)
    }

    /// Sends a request without waiting for its response. Responses arrive in the order of their requests.
    pub(crate) fn send<R: Request>(&mut self, request: &R) -> Result<()> {
        throttle::wait_until(self.cx, self.throttled_until);
        let version = self.negotiated_version(&R::API)?;
        let bytes = protocol::encode(request, version).map_err(Error::rejected)?;
        self.connection.write(&bytes)
    }

    /// Reads the response to `request`, which must be the oldest request that still lacks one.
    pub(crate) fn receive<R: Request>(&mut self, request: &R) -> Result<BrokerResult<R::Response>> {
        let size_prefix = self.connection.read_exact(4)?;
        if size_prefix.starts_with(&TLS_ALERT_PREFIX) {
            return Err(Error::new(format!("the broker {} expects TLS", self.address)).hint("set `tls_enabled = true`"));
        }
        let size = u32::from_be_bytes(size_prefix[..].try_into()?) as usize;
        if size > MAX_RESPONSE_BYTES {
            return Err(Error::new(format!("{} announced an answer of {size} bytes", self.address))
                .hint("check that this is the port of a Kafka broker"));
        }
        let bytes = self.connection.read_exact(size)?;
        let version = self.negotiated_version(&R::API)?;
        let (result, throttle_time) = protocol::decode(request, version, &bytes).map_err(|problem| {
            Error::new(format!("the answer of {} to {} is malformed: {problem}", self.address, R::API.name))
        })?;
        if !throttle_time.is_zero() {
            self.throttled_until = throttle::now(self.cx) + throttle_time;
        }
        Ok(result)
    }
}
