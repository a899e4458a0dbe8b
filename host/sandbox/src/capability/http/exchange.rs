//! Carries out one request: the grant, redirects, retries, throttling and timeouts.

use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_net::aws::ServiceError;
use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bytes::Bytes;
use reqwest::{Method, header};
use tokio::time::{Instant, sleep};
use url::Url;

use super::credentials::{self};
use super::hop::{Hop, header_of};
use super::transfer::{Attempt, Transfer};
use crate::activity::Activity;
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::request::{Credential, Request};
use crate::net::{Held, Permit};
use crate::operation::Operation;
use crate::scope::Scope;

const MAX_REDIRECTS: usize = 5;
/// A request that gives up sooner than this says nothing about its server's health.
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);

pub(super) struct Exchange<'a> {
    pub(super) operation: &'a Operation,
    pub(super) activity: &'a Activity,
    /// The body of the latest response.
    pub(super) held: Held,
    /// Whether the server may have acted on the request.
    sent: bool,
    /// The last failure that was worth another try.
    last_error: Option<String>,
}

impl<'a> Exchange<'a> {
    pub(super) fn new(operation: &'a Operation, activity: &'a Activity) -> Self {
        Self { operation, activity, held: Held::default(), sent: false, last_error: None }
    }

    pub(super) fn was_sent(&self) -> bool {
        self.sent
    }

    pub(super) fn scope(&self) -> &'a Scope {
        &self.operation.scope
    }

    pub(super) async fn run(&mut self, request: Request, body: Bytes) -> Result<Response, HostError> {
        let (operation, activity) = (self.operation, self.activity);
        let is_safe = ["GET", "HEAD", "OPTIONS"].iter().any(|safe| request.method.eq_ignore_ascii_case(safe));
        // A query may hold a credential that the host does not know for one.
        let place = |url: Url| format!("{}{}", url.origin().ascii_serialization(), url.path());
        let target = || format!("{} {}", request.method, Url::parse(&request.url).map(place).unwrap_or_default());
        let gist = |response: &Response| format!("{}, {} bytes", response.status, response.body.len());
        operation.tapped(activity, ("http.send", !is_safe), target, self.carry_out(&request, body), gist).await
    }

    async fn carry_out(&mut self, request: &Request, body: Bytes) -> Result<Response, HostError> {
        let hop = Hop::new(self.scope(), request, body)?;
        let (activity, granted, started) = (self.activity, hop.granted.clone(), Instant::now());
        let follow = Box::pin(self.follow(hop, &request.credentials));
        let Some(limit) = request.timeout else { return follow.await };
        if let Some(result) = activity.within(limit, follow).await {
            return result;
        }
        let late = format!("{} did not answer in {}", granted.endpoint(), humantime::format_duration(limit));
        Err(match &self.last_error {
            Some(error) => HostError::new(codes::TIMEOUT, format!("{late}; the last failure: {error}")),
            // A user's short timeout must not make a dead endpoint cost one timeout per resource.
            None if self.sent && limit >= SHORTEST_SILENCE => {
                granted.timed_out(started, HostError::new(codes::TIMEOUT, late))
            }
            None => HostError::new(codes::TIMEOUT, late),
        })
    }

    async fn follow(&mut self, mut hop: Hop, mut credentials: &[Credential]) -> Result<Response, HostError> {
        let mut see_other = None;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_with(&hop, credentials).await?;
            let Some(next) = hop.redirected(&response, self.scope())? else {
                return Ok(match see_other {
                    Some(see_other) => result_of_write(see_other, response),
                    None => response,
                });
            };
            if next.method != hop.method {
                see_other = Some(Response { body: Vec::new(), ..response });
            }
            if next.granted.endpoint() != hop.granted.endpoint() {
                credentials = &[];
            }
            hop = next;
        }
        Err(HostError::new(codes::IO, format!("{} redirected more than {MAX_REDIRECTS} times", hop.granted.endpoint())))
    }

    /// Sends `hop` until there is an answer worth returning, or no point in trying again.
    pub(super) async fn retrying(&mut self, hop: &Hop, credentials: &[Credential]) -> Result<Response, HostError> {
        let (endpoint, health) = (hop.granted.endpoint(), hop.granted.health());
        let is_for_aws = credentials.iter().any(|credential| matches!(credential, Credential::SigV4(_)));
        // The operation's deadline is the limit on time.
        let policy = RetryPolicy { time_limit: Duration::MAX, ..RetryPolicy::STANDARD };
        let mut retries = policy.start();
        loop {
            let permit = self.wait_for_turn(hop).await?;
            let sent_before = self.sent;
            let Attempt { result, transient, was_sent } = self.attempt(hop, credentials, &permit).await;
            self.sent = sent_before || (was_sent && transient.is_none_or(|transient| transient.may_be_applied));

            let (status, was_crowded) = (result.as_ref().ok().map(|response| response.status), permit.was_crowded());
            let transient = match status {
                // Some servers turn a crowd away with this. A real refusal is still there once the crowd is gone.
                Some(403) if was_crowded => transient.or(Some(TransientFailure::UNSENT)),
                None | Some(429 | 502..=504) => transient,
                // Apart from AWS, a server that answers 500 under little load will most likely do so again.
                Some(_) => transient.filter(|_| is_for_aws || was_crowded || hop.reads_result),
            };
            match transient {
                Some(TransientFailure { is_throttling: true, retry_after, .. }) => health.throttled(retry_after),
                _ if status.is_some() => health.accepted(),
                _ => {}
            }
            match transient {
                Some(transient) if transient.is_throttling || was_crowded => permit.overloaded(),
                Some(_) if matches!(status, None | Some(503)) => permit.overloaded(),
                _ if status.is_some() => permit.answered(),
                _ => drop(permit),
            }

            let pause = match transient.filter(|transient| hop.idempotent || !transient.may_be_applied) {
                // The endpoint's health holds back every call, this one among them.
                Some(transient) if transient.is_throttling => Some(Duration::ZERO),
                // A failure that our own crowding may have caused does not use up a retry.
                Some(transient) if was_crowded => policy.start().next_pause(transient),
                Some(transient) => retries.next_pause(transient),
                None => None,
            };
            let Some(pause) = pause else {
                self.set_last_error(None);
                return result;
            };
            self.set_last_error(Some(match &result {
                Ok(response) => format!("{endpoint} answered {}", status_and_code(response)),
                Err(error) => error.message.clone(),
            }));
            if !pause.is_zero() {
                self.activity.wait(format!("another try at {endpoint}"), sleep(pause)).await;
            }
        }
    }

    /// Waits until the endpoint can take one more request.
    async fn wait_for_turn<'h>(&self, hop: &'h Hop) -> Result<Permit<'h>, HostError> {
        let (endpoint, health) = (hop.granted.endpoint(), hop.granted.health());
        health.check()?;
        let permit = match health.concurrency.try_acquire() {
            Some(permit) => permit,
            None => {
                let what = format!("{endpoint} to answer earlier requests");
                self.activity.wait_in_queue(what, health.concurrency.acquire()).await
            }
        };
        if health.is_throttling() {
            self.activity.wait(format!("{endpoint} to stop throttling"), health.turn()).await;
        }
        health.check().map(|()| permit)
    }

    fn set_last_error(&mut self, last_error: Option<String>) {
        self.activity.set_last_error(last_error.clone());
        self.last_error = last_error;
    }

    async fn attempt(&mut self, hop: &Hop, credentials: &[Credential], permit: &Permit<'_>) -> Attempt {
        let (scope, activity) = (self.scope(), self.activity);
        let mut request = match self.prepare(hop, credentials).await {
            Ok(request) => request,
            Err(error) => return Attempt::unsent(error),
        };
        let keep_alive = scope.http.keep_alive(&scope.plugin.host.pools, hop.granted.endpoint(), &hop.tls);
        if keep_alive.is_none() {
            request = request.header(header::CONNECTION, "close");
        }

        // This stands if the wait is cut short.
        self.sent = true;
        let what = format!("{} {}{}", hop.method, hop.granted.endpoint(), hop.url.path());
        let what = format!("an answer to {}", self.operation.clean(&what));
        self.held = self.held.another();
        let transfer = Transfer { grants: scope.grants(), granted: &hop.granted, permit, held: &mut self.held };
        // Each wait that wraps a future holds another copy of it, and this one is large.
        let transfer = Box::pin(async {
            tokio::select! {
                attempt = transfer.run(request, hop.body.len()) => attempt,
                error = hop.granted.health().died(), if hop.idempotent => Attempt::failed(error),
            }
        });
        if !hop.is_change {
            return activity.wait(what, transfer).await;
        }
        let attempt = activity.wait_for_write(what, transfer).await;
        let was_rejected = attempt.result.as_ref().is_ok_and(|response| (400..500).contains(&response.status));
        if !attempt.was_sent || was_rejected {
            activity.wrote_nothing();
        }
        attempt
    }

    /// The request with its credentials, once nothing forbids sending it.
    async fn prepare(&self, hop: &Hop, credentials: &[Credential]) -> Result<reqwest::RequestBuilder, HostError> {
        let scope = self.scope();
        let client = scope.http_client(&hop.url, &hop.tls)?;
        let headers = credentials::apply(self, hop, credentials).await?;
        if hop.is_change {
            // Whatever its schema promises, only a request that is safe to repeat can pass for a read.
            if let Some(rehearsal) = self.operation.rehearsal.as_ref().filter(|_| !hop.idempotent) {
                return rehearsal.finish().await;
            }
            self.activity.may_change().await?;
        }
        // A redirect or a retry is something new, which an interrupt forbids.
        if scope.plugin.host.interrupt.is_stopped() {
            return std::future::pending().await;
        }
        let request = client.request(hop.method.clone(), hop.url.clone()).headers(headers);
        if hop.body.is_empty() && !matches!(hop.method, Method::POST | Method::PUT | Method::PATCH) {
            return Ok(request);
        }
        Ok(request.header(header::CONTENT_LENGTH, hop.body.len()).body(hop.body.clone()))
    }
}

/// What a guest gets for a write that was answered by `see_other`, which led to `response`.
///
/// A gateway sends a write to its login page with a 303 too. And an error there is not about the write.
fn result_of_write(see_other: Response, mut response: Response) -> Response {
    // PHP calls JSON `text/html` too, unless it is told otherwise.
    let is_html = header_of(&response, "content-type").is_some_and(|kind| kind.to_lowercase().starts_with("text/html"));
    let is_page = is_html && !matches!(response.body.trim_ascii_start(), [b'{' | b'[', ..]);
    if is_page || !(200..300).contains(&response.status) {
        return see_other;
    }
    response.headers.push(("bulkhead-see-other".into(), "followed".into()));
    response
}

/// AWS throttles with a 400 or a 403, which means nothing without its code.
fn status_and_code(response: &Response) -> String {
    let error = ServiceError::parse(&response.body);
    if error.is_throttling() { format!("{} {}", response.status, error.code) } else { response.status.to_string() }
}
