//! One try at a request: from sending it to the last byte of its answer.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_net::retry::TransientFailure;
use bulkhead_net::tls::certificate_hint;
use bulkhead_provider::policy::{Grants, Limit};
use reqwest::header::HeaderValue;
use tokio::time::{Instant, timeout};

use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::{self, Granted, Held, Permit};

/// Silence cannot be told from a slow upload, so a body gets a second for each of these bytes.
const SLOWEST_UPLOAD: usize = 100_000;

/// What came of one try.
pub(super) struct Attempt {
    pub(super) result: Result<Response, HostError>,
    /// Set if another try may fare better.
    pub(super) transient: Option<TransientFailure>,
    /// Whether the request reached the server, as far as anyone can tell.
    pub(super) was_sent: bool,
}

impl Attempt {
    /// A failure before anything was sent, which another try would not change.
    pub(super) fn unsent(error: HostError) -> Self {
        Self { result: Err(error), transient: None, was_sent: false }
    }

    /// The same after the request may have been sent.
    pub(super) fn failed(error: HostError) -> Self {
        Self { was_sent: true, ..Self::unsent(error) }
    }
}

pub(super) struct Transfer<'a> {
    pub(super) grants: &'a Grants,
    pub(super) granted: &'a Granted,
    pub(super) permit: &'a Permit<'a>,
    /// Counts the body, after it is unpacked.
    pub(super) held: &'a mut Held,
}

impl Transfer<'_> {
    pub(super) async fn run(self, request: reqwest::RequestBuilder, body_size: usize) -> Attempt {
        let Self { grants, granted, permit, held } = self;
        let (limits, started) = (&grants.limits, Instant::now());
        let silent = || Attempt::failed(granted.timed_out(started, granted.silent()));

        permit.sending();
        let upload = Duration::from_secs((body_size / SLOWEST_UPLOAD) as u64);
        let mut response = match permit.unless_silent(limits.idle_timeout + upload, request.send()).await {
            Some(Ok(response)) => response,
            Some(Err(error)) if error.is_connect() => return unconnected(granted, started, &error),
            Some(Err(error)) => return broken(granted, error),
            None => return silent(),
        };
        let mut body = Vec::new();
        loop {
            let chunk = match timeout(limits.idle_timeout, response.chunk()).await {
                Ok(Ok(Some(chunk))) => chunk,
                Ok(Ok(None)) => break,
                Ok(Err(error)) => return broken(granted, error),
                Err(_) => return silent(),
            };
            if !held.grow(chunk.len(), limits.value) {
                let others = if held.has_company() { ", with those that the provider has not read," } else { "" };
                let what = format!("the response from {}{others}", granted.endpoint());
                return Attempt::failed(grants.exceeded(Limit::Value, &what).into());
            }
            body.extend_from_slice(&chunk);
        }
        granted.health().answered();
        let transient = TransientFailure::of(response.status(), response.headers(), &body);
        let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
        let headers = response.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
        Attempt {
            result: Ok(Response { status: response.status().as_u16(), headers, body }),
            transient,
            was_sent: true,
        }
    }
}

fn unconnected(granted: &Granted, started: Instant, error: &reqwest::Error) -> Attempt {
    if error.is_timeout() {
        return Attempt::unsent(granted.timed_out(started, granted.unreachable()));
    }
    let refusal = granted.refused(error);
    if certificate_hint(error).is_some() || net::is_link_local_refusal(error) {
        return Attempt::unsent(refusal);
    }
    Attempt { transient: Some(TransientFailure::UNSENT), ..Attempt::unsent(refusal) }
}

fn broken(granted: &Granted, error: reqwest::Error) -> Attempt {
    let message = format!("the connection to {} failed: {}", granted.endpoint(), net::root_cause(&error.without_url()));
    Attempt { transient: Some(TransientFailure::UNANSWERED), ..Attempt::failed(HostError::new(codes::IO, message)) }
}
