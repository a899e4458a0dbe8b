//! A connection to one broker: opened or taken over, versions agreed, logged in, and handed back.

use std::fmt;
use std::time::Duration;

use bulkhead_sdk::prelude::*;
use bulkhead_sdk::{serde_json, tcp};

use crate::protocol::session::{ApiVersions, Versions};
use crate::protocol::{self, Api, Request, Verdict};
use crate::{Kafka, sasl, throttle, transport};

const LARGEST_ANSWER: usize = 64 << 20;
/// No API with a higher key is used here. Leaving those out keeps a connection's note small.
const LAST_API: i16 = 46;
/// A connection that is throttled for longer than this is not worth waiting for.
const LONGEST_USEFUL_THROTTLE: Duration = Duration::from_secs(5);
/// How every TLS alert starts.
const TLS_ALERT: [u8; 2] = [0x15, 0x03];

#[derive(Clone, PartialEq)]
pub(crate) struct Address {
    pub(crate) host: String,
    pub(crate) port: u16,
}

impl Address {
    /// Reads `host:port`.
    pub(crate) fn parse(text: &str) -> Result<Self> {
        let parts = text.rsplit_once(':').filter(|(host, _)| !host.is_empty() && !host.contains(['/', ',', '@', ' ']));
        let address = parts.and_then(|(host, port)| Some(Self { host: host.to_owned(), port: port.parse().ok()? }));
        address.ok_or_else(|| {
            Error::new(format!("{text:?} is not a host and a port"))
                .hint(r#"list each broker by itself, as in ["kafka-1.example.com:9092"]"#)
        })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}

pub(crate) struct Broker<'a> {
    cx: &'a Context<Kafka>,
    pub(crate) address: Address,
    connection: tcp::Connection,
    versions: Versions,
    /// When to stop using the connection, because its login is about to end. Times are by [`throttle::now`].
    expiry: Duration,
    /// Until when the broker reads nothing from this connection.
    pub(crate) throttled_until: Duration,
}

impl<'a> Broker<'a> {
    pub(crate) fn open(cx: &'a Context<Kafka>, address: &Address) -> Result<Self> {
        let now = throttle::now(cx);
        let connection = loop {
            let connection = transport::connect(cx, address)?;
            let Some(note) = connection.note() else { break connection };
            let (versions, expiry, throttled_until) = serde_json::from_str(&note)?;
            if now < expiry && throttled_until <= now + LONGEST_USEFUL_THROTTLE {
                return Ok(Self { cx, address: address.clone(), connection, versions, expiry, throttled_until });
            }
        };
        let mut broker = Self {
            cx,
            address: address.clone(),
            connection,
            versions: vec![(ApiVersions::API.key, 0, 0)],
            expiry: Duration::MAX,
            throttled_until: Duration::ZERO,
        };
        let offered = broker.ask(&ApiVersions)??;
        broker.versions = (0..=LAST_API).filter_map(|key| offered.iter().find(|api| api.0 == key).copied()).collect();
        if let Some(lifetime) = sasl::log_in(cx, &mut broker)? {
            broker.expiry = now.saturating_add(Duration::from_secs(lifetime.as_secs() / 4 * 3));
        }
        Ok(broker)
    }

    /// Leaves the connection for a later call. Every request must have had its answer.
    pub(crate) fn hand_back(self) {
        let note = serde_json::json!([self.versions, self.expiry, self.throttled_until]);
        self.connection.hand_back(&note.to_string());
    }

    /// The newest version of `api` that both sides speak.
    pub(crate) fn version(&self, api: &Api) -> Result<i16> {
        let Api { name, key, versions: ours, .. } = api;
        let lacking = |what: String| Error::new(format!("the broker {} {what}", self.address)).rejected();
        let Some(&(_, oldest, newest)) = self.versions.iter().find(|offered| offered.0 == *key) else {
            return Err(lacking(format!("has no {name} request")).hint("all of this provider works from Kafka 2.4 on"));
        };
        Some(newest.min(*ours.end())).filter(|version| *version >= oldest.max(*ours.start())).ok_or_else(|| {
            let (from, to) = (ours.start(), ours.end());
            lacking(format!("speaks versions {oldest} to {newest} of {name}, and this provider {from} to {to}"))
        })
    }

    pub(crate) fn ask<R: Request>(&mut self, request: &R) -> Result<Verdict<R::Answer>> {
        self.send(request)?;
        self.receive(request)
    }

    /// Sends a request without waiting. Answers come in the order of their requests.
    pub(crate) fn send<R: Request>(&mut self, request: &R) -> Result<()> {
        throttle::wait_until(self.cx, self.throttled_until);
        self.connection.write(&protocol::encode(request, self.version(&R::API)?).map_err(Error::rejected)?)
    }

    pub(crate) fn receive<R: Request>(&mut self, request: &R) -> Result<Verdict<R::Answer>> {
        let head = self.connection.read_exact(4)?;
        if head.starts_with(&TLS_ALERT) {
            return Err(Error::new(format!("the broker {} expects TLS", self.address)).hint("set `tls_enabled = true`"));
        }
        let size = u32::from_be_bytes(head[..].try_into()?) as usize;
        if size > LARGEST_ANSWER {
            return Err(Error::new(format!("{} announced an answer of {size} bytes", self.address))
                .hint("check that this is the port of a Kafka broker"));
        }
        let bytes = self.connection.read_exact(size)?;
        let (verdict, throttle_time) =
            protocol::decode(request, self.version(&R::API)?, &bytes).map_err(|problem| {
                Error::new(format!("the answer of {} to {} is malformed: {problem}", self.address, R::API.name))
            })?;
        if !throttle_time.is_zero() {
            self.throttled_until = throttle::now(self.cx) + throttle_time;
        }
        Ok(verdict)
    }
}
