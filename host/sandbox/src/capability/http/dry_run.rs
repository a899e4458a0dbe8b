//! Decides what becomes of a request in a dry run, once the policy has allowed that request.
//!
//! A dry run must change nothing even on a server that deletes on a GET. So it sends only what a plan sends anyway.

use bulkhead_provider::policy::Effect;
use bytes::Bytes;

use super::Request;
use super::hop::Hop;
use super::oauth::find_oauth_client;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::operation::Operation;
use crate::placeholder;

/// Deals with a dry run's request if its method or its URL has a placeholder in it, so that the policy cannot judge it.
/// A create's check that its name is free gets a response. Any other such request ends the dry run.
pub(super) async fn intercept_placeholder(operation: &Operation, request: &Request) -> Option<Response> {
    let dry_run = operation.dry_run()?;
    if !placeholder::is_in(request.url()) && !placeholder::is_in(request.method()) {
        return None;
    }
    let has_rules = !operation.grants().allow.http.is_empty();
    if has_rules && dry_run.is_of_create() && request.method().eq_ignore_ascii_case("GET") {
        return Some(not_found());
    }
    dry_run.finish().await
}

/// Returns the response that a dry run gets in place of the server's, or `None` if `hop` is to be sent. If the dry run
/// can learn nothing more, this ends it and never returns.
pub(super) async fn intercept(operation: &Operation, hop: &Hop) -> Result<Option<Response>, HostError> {
    let has_rules = !operation.grants().allow.http.is_empty();
    let state = operation.scope().dry_runs();
    let Some(dry_run) = operation.dry_run() else {
        if has_rules && operation.rehearsal().is_none() && !operation.is_applying() {
            state.note_read(&hop.request.url);
        }
        return Ok(None);
    };
    // The grants for a token are checked even if none is going to be fetched.
    if let Some(client) = find_oauth_client(hop) {
        Hop::for_token(operation, client, &hop.request.tls, Bytes::new())?;
    }

    Ok(match hop.authorization.effect {
        // Without rules, whatever follows at this endpoint is granted too.
        _ if !has_rules => dry_run.finish().await,
        Effect::Change => dry_run.finish().await,
        Effect::KnownRead | Effect::ListedRead(_) if placeholder::is_in(&hop.request.body) => dry_run.finish().await,
        Effect::KnownRead | Effect::ListedRead(_) => None,
        // A create usually starts by checking that its name is free. In a replacement, it is not free yet.
        Effect::SafeMethod if dry_run.is_of_create() => Some(not_found()),
        Effect::SafeMethod if state.was_read(&hop.request.url) => None,
        Effect::SafeMethod => dry_run.finish().await,
    })
}

/// Returns a 404. Its header tells a provider that it need not look for its own API's words for a missing object.
fn not_found() -> Response {
    let headers = [("content-type", "application/json"), ("bulkhead-dry-run", "not-found")];
    Response {
        status: 404,
        headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        body: b"{}".into(),
    }
}
