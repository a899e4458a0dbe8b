//! One attempt at a request, from sending it to the last byte of its response.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_net::retry::TransientFailure;
use bulkhead_net::root_cause;
use bulkhead_net::tls::certificate_hint;
use bulkhead_provider::policy::{Grants, Limit};
use reqwest::RequestBuilder;
use reqwest::header::HeaderMap;
use tokio::time::{Instant, timeout};

use super::hop::Hop;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::{BodyReservation, GrantedEndpoint, Permit, is_link_local_refusal};

/// The slowest upload that is allowed for. A silent server cannot be told from a slow upload, so the idle timeout
/// is one second longer for each this many bytes of a request's body.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 100_000;

/// The result of sending a request once.
pub(super) struct Attempt {
    pub(super) result: Result<Response, HostError>,
    /// The kind of failure, if another attempt may do better.
    pub(super) transient: Option<TransientFailure>,
    /// Whether the request may have reached the server.
    pub(super) was_sent: bool,
}

impl Attempt {
    /// Returns an attempt that failed before anything was sent, and is not worth repeating.
    pub(super) fn failed_before_sending(error: HostError) -> Self {
        Self { result: Err(error), transient: None, was_sent: false }
    }

    /// Returns an attempt that failed after the request may have been sent, and is not worth repeating.
    pub(super) fn failed_after_sending(error: HostError) -> Self {
        Self { result: Err(error), transient: None, was_sent: true }
    }

    /// Returns the status of the response, if there was one.
    pub(super) fn status(&self) -> Option<u16> {
        self.result.as_ref().ok().map(|response| response.status)
    }

    /// Returns whether the server may have acted on the request.
    pub(super) fn may_be_applied(&self) -> bool {
        self.was_sent && self.transient.is_none_or(|failure| failure.may_be_applied)
    }
}

/// Sends `request`, which was built from `hop`, and reads its whole response.
///
/// `reservation` counts the body of the response as it is after decompression.
pub(super) async fn transfer(
    request: RequestBuilder,
    hop: &Hop,
    grants: &Grants,
    permit: &Permit<'_>,
    reservation: &mut BodyReservation,
) -> Attempt {
    let granted = hop.granted();
    let limits = &grants.limits;
    let started = Instant::now();
    let timed_out = || Attempt::failed_after_sending(granted.record_timeout(started, granted.idle_timeout_error()));

    permit.record_send();
    let upload_time = Duration::from_secs((hop.request.body.len() / MIN_UPLOAD_BYTES_PER_SECOND) as u64);
    let mut response = match permit.with_idle_timeout(limits.idle_timeout + upload_time, request.send()).await {
        Some(Ok(response)) => response,
        Some(Err(error)) if error.is_connect() => return connect_failure(granted, started, &error),
        Some(Err(error)) => return broken_connection(granted, error),
        None => return timed_out(),
    };
    let mut body = Vec::new();
    loop {
        let chunk = match timeout(limits.idle_timeout, response.chunk()).await {
            Ok(Ok(Some(chunk))) => chunk,
            Ok(Ok(None)) => break,
            Ok(Err(error)) => return broken_connection(granted, error),
            Err(_) => return timed_out(),
        };
        if !reservation.grow(chunk.len(), limits.value) {
            return Attempt::failed_after_sending(response_too_large(granted, grants, reservation));
        }
        body.extend_from_slice(&chunk);
    }
    granted.health().record_answer();

    let transient = TransientFailure::of(response.status(), response.headers(), &body);
    let response = Response { status: response.status().as_u16(), headers: headers_as_text(response.headers()), body };
    Attempt { result: Ok(response), transient, was_sent: true }
}

fn headers_as_text(headers: &HeaderMap) -> Vec<(String, String)> {
    let as_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    // Only the host may tell a provider that it is in a dry run.
    let from_server = headers.iter().filter(|(name, _)| *name != "bulkhead-dry-run");
    from_server.map(|(name, value)| (name.to_string(), as_text(value.as_bytes()))).collect()
}

fn response_too_large(granted: &GrantedEndpoint, grants: &Grants, reservation: &BodyReservation) -> HostError {
    let mut what = format!("the response from {}", granted.endpoint());
    if reservation.shares_total() {
        what += ", together with the responses that the provider has not read yet,";
    }
    grants.limit_exceeded(Limit::Value, &what).into()
}

/// Returns the attempt for a connection that could not be made. It is worth repeating unless it timed out, the
/// server's certificate was refused, or the name led to a link-local address.
fn connect_failure(granted: &GrantedEndpoint, started: Instant, error: &reqwest::Error) -> Attempt {
    if error.is_timeout() {
        return Attempt::failed_before_sending(granted.record_timeout(started, granted.connect_timeout_error()));
    }
    let attempt = Attempt::failed_before_sending(granted.connect_error(error));
    if certificate_hint(error).is_some() || is_link_local_refusal(error) {
        return attempt;
    }
    Attempt { transient: Some(TransientFailure::UNSENT), ..attempt }
}

/// Returns the attempt for a connection that failed after the request may have been sent.
fn broken_connection(granted: &GrantedEndpoint, error: reqwest::Error) -> Attempt {
    let message = format!("the connection to {} failed: {}", granted.endpoint(), root_cause(&error.without_url()));
    let attempt = Attempt::failed_after_sending(HostError::new(codes::IO, message));
    Attempt { transient: Some(TransientFailure::UNANSWERED), ..attempt }
}
