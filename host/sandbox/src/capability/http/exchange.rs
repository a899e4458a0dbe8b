//! Carries out one request of a guest: it checks the grant, follows redirects, retries, and applies timeouts.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_net::aws::ServiceError;
use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bulkhead_provider::audit::Outcome;
use bulkhead_provider::policy::Effect;
use bytes::Bytes;
use reqwest::{Method, RequestBuilder, header};
use tokio::time::{Instant, sleep};
use url::Url;

use super::client::http_client;
use super::credentials::headers_with_credentials;
use super::dry_run;
use super::hop::{Hop, find_header};
use super::transfer::{Attempt, transfer};
use crate::activity::Activity;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::request::{Credential, Request};
use crate::net::{BodyReservation, EndpointHealth, GrantedEndpoint, Permit};
use crate::operation::{HostFunction, Operation};
use crate::scope::ConfigScope;

const MAX_REDIRECTS: usize = 5;
/// The shortest timeout of a request that counts against its endpoint. A request that gives up sooner says nothing
/// about the server's health.
const MIN_TIMEOUT_FOR_HEALTH: Duration = Duration::from_secs(1);

/// One request of a guest, from its first attempt to its final response.
///
/// An exchange has a [`Hop`] for each URL that it is redirected to, and a hop has an [`Attempt`] for each try.
pub(in crate::capability) struct Exchange<'a> {
    pub(super) operation: &'a Operation,
    pub(super) activity: &'a Activity,
    /// The reservation for the body of the latest response.
    response_body: BodyReservation,
    may_be_applied: bool,
    /// The last failure that was worth another try.
    last_error: Option<String>,
}

impl<'a> Exchange<'a> {
    /// Starts an exchange. The body of its response counts towards the same total as `response_body`.
    pub(in crate::capability) fn new(
        operation: &'a Operation,
        activity: &'a Activity,
        response_body: BodyReservation,
    ) -> Self {
        Self { operation, activity, response_body, may_be_applied: false, last_error: None }
    }

    /// Returns whether the server may have acted on the request.
    pub(super) fn may_be_applied(&self) -> bool {
        self.may_be_applied
    }

    /// Ends the exchange, and returns the reservation that counts the body of its response.
    pub(in crate::capability) fn into_response_reservation(self) -> BodyReservation {
        self.response_body
    }

    pub(super) fn scope(&self) -> &'a ConfigScope {
        self.operation.scope()
    }

    /// Checks and sends a request, and returns its final response.
    pub(in crate::capability) async fn run(&mut self, request: Request, body: Bytes) -> Result<Response, HostError> {
        let operation = self.operation;
        let activity = self.activity;
        let is_safe = ["GET", "HEAD", "OPTIONS"].iter().any(|safe| request.method().eq_ignore_ascii_case(safe));
        let function = HostFunction { name: "http.send", is_change: !is_safe };
        let target = || describe_target(&request);
        let summarize = |response: &Response| format!("{}, {} bytes", response.status, response.body.len());
        operation.with_tap(activity, function, target, self.send_with_timeout(&request, body), summarize).await
    }

    async fn send_with_timeout(&mut self, request: &Request, body: Bytes) -> Result<Response, HostError> {
        if let Some(response) = dry_run::intercept_placeholder(self.operation, request).await {
            return Ok(response);
        }
        let hop = Hop::new(self.operation, request, body)?;
        let activity = self.activity;
        let granted = hop.granted().clone();
        let started = Instant::now();
        let send = Box::pin(self.follow_redirects(hop));
        let Some(limit) = request.timeout() else { return send.await };
        if let Some(result) = activity.timeout(limit, send).await {
            return result;
        }
        Err(self.timeout_error(&granted, started, limit))
    }

    /// Returns the error for a request that passed its own time `limit`, and counts that against the endpoint if the
    /// server was silent.
    fn timeout_error(&self, granted: &GrantedEndpoint, started: Instant, limit: Duration) -> HostError {
        let message = format!("{} did not answer in {}", granted.endpoint(), humantime::format_duration(limit));
        if let Some(last_error) = &self.last_error {
            return HostError::new(codes::TIMEOUT, format!("{message}; the last failure: {last_error}"));
        }
        let error = HostError::new(codes::TIMEOUT, message);
        // If this did not count, a user's short timeout would make a dead endpoint cost one timeout per resource.
        if self.may_be_applied && limit >= MIN_TIMEOUT_FOR_HEALTH {
            return granted.record_timeout(started, error);
        }
        error
    }

    async fn follow_redirects(&mut self, mut hop: Hop) -> Result<Response, HostError> {
        // This is the 303 response that turned a write into a GET, once there has been one.
        let mut see_other = None;
        for _ in 0..=MAX_REDIRECTS {
            if let Some(response) = dry_run::intercept(self.operation, &hop).await? {
                return Ok(response);
            }
            let response = self.send_with_oauth(&hop).await?;
            let Some(next) = hop.redirect(&response, self.operation)? else {
                return match see_other {
                    Some(see_other) => Ok(response_to_write(see_other, response)),
                    None => Ok(response),
                };
            };
            if next.request.method != hop.request.method {
                see_other = Some(Response { body: Vec::new(), ..response });
            }

            hop = next;
        }
        Err(HostError::new(
            codes::IO,
            format!("{} redirected more than {MAX_REDIRECTS} times", hop.granted().endpoint()),
        ))
    }

    /// Sends `hop` until there is a response worth returning, or no point in trying again.
    pub(super) async fn send_with_retries(&mut self, hop: &Hop) -> Result<Response, HostError> {
        let endpoint = hop.granted().endpoint();
        let is_for_aws = hop.request.credentials.iter().any(|credential| matches!(credential, Credential::SigV4(_)));
        // The retries need no time limit of their own, since the operation has a deadline.
        let policy = RetryPolicy { time_limit: Duration::MAX, ..RetryPolicy::STANDARD };
        let mut retries = policy.start();
        loop {
            let permit = self.acquire_permit(hop).await?;
            let was_applied_before = self.may_be_applied;
            let attempt = self.attempt(hop, &permit).await;
            self.may_be_applied = was_applied_before || attempt.may_be_applied();

            let status = attempt.status();
            let was_under_high_load = permit.was_under_high_load();
            let transient = match status {
                // Some servers shed load with a 403. A real refusal will be repeated once the load has dropped.
                Some(403) if was_under_high_load => attempt.transient.or(Some(TransientFailure::UNSENT)),
                None | Some(429 | 502..=504) => attempt.transient,
                Some(_) if is_for_aws || was_under_high_load || hop.reads_result_of_write => attempt.transient,
                // Apart from AWS, a server that answers 500 under little load will most likely do so again.
                Some(_) => None,
            };
            record_throttling(hop.granted().health(), status, transient);
            release_permit(permit, status, transient);

            let pause = match transient {
                None => None,
                Some(_) if hop.is_single_attempt => None,
                // A write that may have been applied is never repeated.
                Some(failure) if failure.may_be_applied && !hop.is_idempotent => None,
                // The endpoint's health pauses every call, including this one.
                Some(failure) if failure.is_throttling => Some(Duration::ZERO),
                // A failure that the host's own load may have caused does not use up a retry.
                Some(failure) if was_under_high_load => policy.start().next_pause(failure),
                Some(failure) => retries.next_pause(failure),
            };
            let Some(pause) = pause else {
                self.set_last_error(None);
                return attempt.result;
            };
            let last_error = match &attempt.result {
                Ok(response) => format!("{endpoint} answered {}", describe_status(response)),
                Err(error) => error.message.clone(),
            };
            self.set_last_error(Some(last_error));
            if !pause.is_zero() {
                self.activity.wait(format!("the next retry of a request to {endpoint}"), sleep(pause)).await;
            }
        }
    }

    /// Waits until the endpoint can take one more request, and fails if it counts as dead.
    async fn acquire_permit<'h>(&self, hop: &'h Hop) -> Result<Permit<'h>, HostError> {
        let endpoint = hop.granted().endpoint();
        let health = hop.granted().health();
        health.check_alive()?;
        let permit = match health.concurrency().try_acquire() {
            Some(permit) => permit,
            None => {
                let description = format!("{endpoint} to answer earlier requests");
                self.activity.wait_in_queue(description, health.concurrency().acquire()).await
            }
        };
        if health.is_throttling() {
            self.activity.wait(format!("{endpoint} to stop throttling"), health.wait_for_turn()).await;
        }
        health.check_alive()?;
        Ok(permit)
    }

    fn set_last_error(&mut self, last_error: Option<String>) {
        self.activity.set_last_error(last_error.clone());
        self.last_error = last_error;
    }

    /// Sends `hop` once.
    async fn attempt(&mut self, hop: &Hop, permit: &Permit<'_>) -> Attempt {
        let scope = self.scope();
        let activity = self.activity;
        let granted = hop.granted();
        let operation = self.operation;
        let mut request = match self.prepare_request(hop).await {
            Ok(request) => request,
            Err(error) => {
                operation.audit_denial(&error, || hop.access(operation));
                return Attempt::failed_before_sending(error);
            }
        };
        let url = hop.request.printable_url(operation, granted.endpoint());
        let description = format!("an answer to {} {url}", hop.request.printable_method(operation));
        let audited = match operation.audit(|| hop.request.allowed_access(operation, url, &hop.authorization)) {
            Ok(audited) => audited,
            Err(error) => return Attempt::failed_before_sending(error),
        };
        let keep_alive =
            scope.http_clients().keep_alive(scope.host().connection_pools(), granted.endpoint(), &hop.request.tls);
        if keep_alive.is_none() {
            request = request.header(header::CONNECTION, "close");
        }

        // If the wait below is cut short, this stays true. Otherwise the caller replaces it with what really happened.
        self.may_be_applied = true;

        self.response_body = self.response_body.sibling();
        let response_body = &mut self.response_body;
        // The future is boxed because it is large, and each wait that wraps a future holds another copy of it.
        let send = Box::pin(async {
            let attempt = tokio::select! {
                attempt = transfer(request, hop, scope.grants(), permit, response_body) => attempt,
                error = granted.health().wait_until_dead(), if hop.is_idempotent => {
                    Attempt::failed_after_sending(error)
                }
            };
            audited.finish(&attempt.result, |response| Outcome::Answered { status: response.status });
            attempt
        });
        if !hop.needs_journal() {
            return activity.wait(description, send).await;
        }
        let attempt = activity.wait_for_write(description, send).await;
        let was_rejected = matches!(attempt.status(), Some(400..500));
        if !attempt.was_sent || was_rejected {
            activity.retract_write();
        }
        attempt
    }

    /// Returns the request with its credentials, once nothing forbids sending it.
    async fn prepare_request(&self, hop: &Hop) -> Result<RequestBuilder, HostError> {
        let scope = self.scope();
        let client = http_client(scope, &hop.request.url, &hop.request.tls)?;
        let headers = headers_with_credentials(scope, self.activity, hop).await?;
        match self.operation.rehearsal() {
            // Only the policy can call a request a read. What the guest or its schema promises does not count.
            Some(rehearsal) if hop.authorization.effect == Effect::Change => return rehearsal.finish().await,
            None if hop.needs_journal() => self.activity.authorize_change().await?,
            Some(_) | None => {}
        }

        // Nothing new may be sent after an interrupt, not even a redirect or a retry. This wait ends the operation.
        if scope.host().interrupt().is_stopped() || self.activity.stop_request().is_cancelled() {
            return std::future::pending().await;
        }
        let request = client.request(hop.request.method.clone(), hop.request.url.clone()).headers(headers);
        if hop.request.body.is_empty() && !matches!(hop.request.method, Method::POST | Method::PUT | Method::PATCH) {
            return Ok(request);
        }
        Ok(request.header(header::CONTENT_LENGTH, hop.request.body.len()).body(hop.request.body.clone()))
    }
}

/// Returns the method and the URL of a request, for the tap. The query is left out, because it may hold a credential
/// that the host does not recognise as one.
fn describe_target(request: &Request) -> String {
    let url_without_query = match Url::parse(request.url()) {
        Ok(url) => format!("{}{}", url.origin().ascii_serialization(), url.path()),
        Err(_) => String::new(),
    };
    format!("{} {url_without_query}", request.method())
}

/// Tells the endpoint's `health` whether an attempt was throttled. `status` is `None` if there was no response.
fn record_throttling(health: &EndpointHealth, status: Option<u16>, transient: Option<TransientFailure>) {
    if let Some(failure) = transient
        && failure.is_throttling
    {
        health.record_throttled(failure.retry_after);
    } else if status.is_some() {
        health.record_not_throttled();
    }
}

/// Gives back the `permit` of an attempt, and tells the concurrency limiter whether the server seemed overloaded.
fn release_permit(permit: Permit<'_>, status: Option<u16>, transient: Option<TransientFailure>) {
    let seems_overloaded = match transient {
        Some(failure) => failure.is_throttling || permit.was_under_high_load() || matches!(status, None | Some(503)),
        None => false,
    };
    if seems_overloaded {
        permit.release_overloaded();
    } else if status.is_some() {
        permit.release_answered();
    }
}

/// Chooses what a guest gets for a write that was answered by `see_other`, a 303 that led to `response`.
///
/// The guest gets `response` only if that looks like the result of the write. A gateway also uses a 303 to send a write
/// to its login page, and an error at the new URL is not about the write.
fn response_to_write(see_other: Response, mut response: Response) -> Response {
    let content_type = find_header(&response, "content-type").unwrap_or_default();
    let is_html = content_type.to_lowercase().starts_with("text/html");
    // PHP calls JSON `text/html` too, unless it is told otherwise.
    let looks_like_json = matches!(response.body.trim_ascii_start(), [b'{' | b'[', ..]);
    let is_web_page = is_html && !looks_like_json;
    if is_web_page || !(200..300).contains(&response.status) {
        return see_other;
    }
    response.headers.push(("bulkhead-see-other".into(), "followed".into()));
    response
}

/// Returns the status of a response for a message. AWS throttles with a 400 or a 403, which means nothing without
/// its error code, so that code is added.
fn describe_status(response: &Response) -> String {
    let error = ServiceError::parse(&response.body);
    if error.is_throttling() { format!("{} {}", response.status, error.code) } else { response.status.to_string() }
}
