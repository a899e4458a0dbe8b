//! Carries out one request: the grant, redirects, retries, throttling and timeouts.

use std::time::{Duration, SystemTime};

use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use super::Request;
use super::credentials::{self, Credential};
use super::held::Held;
use crate::bindings::http::Response;
use crate::capability::HostError;
use crate::net::{self, Endpoint, Granted, Scheme, TlsOptions};
use crate::operation::{Activity, Operation};
use crate::policy::Limit;
use crate::scope::Scope;

const MOST_REDIRECTS: usize = 5;
/// The pauses before each retry of a failure that may pass. Throttling is waited out separately.
const PAUSES: [Duration; 3] = [Duration::from_millis(100), Duration::from_millis(400), Duration::from_millis(1600)];
/// A request that gives up sooner than this says nothing about its server's health.
const SHORTEST_SILENCE: Duration = Duration::from_secs(1);
/// Silence cannot be told from a slow upload, so a body gets a second for each of these bytes.
const SLOWEST_UPLOAD: usize = 100_000;

/// A request that has been checked, on its way to one URL.
#[derive(Clone)]
pub(super) struct Hop {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) tls: TlsOptions,
    pub(super) idempotent: bool,
    /// Whether it may change the world.
    pub(super) is_change: bool,
    pub(super) granted: Granted,
}

pub(super) struct Exchange<'a> {
    pub(super) operation: &'a Operation,
    pub(super) activity: &'a Activity,
    /// The body of the latest response.
    pub(super) held: Held,
    /// Whether the server may have acted on the request.
    sent: bool,
    /// The last failure that was worth another try.
    setback: Option<String>,
}

/// Why one attempt brought no response.
enum Failure {
    /// Nothing was sent, and another attempt may fare better.
    Refused(HostError),
    /// The connection broke after the request may have been sent.
    Broken(HostError),
    Final(HostError),
}

impl<'a> Exchange<'a> {
    pub(super) fn new(operation: &'a Operation, activity: &'a Activity) -> Self {
        Self { operation, activity, held: Held::default(), sent: false, setback: None }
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
        let (granted, started) = (hop.granted.clone(), Instant::now());
        let follow = self.follow(hop, &request.credentials);
        let Some(limit) = request.timeout else { return follow.await };
        if let Ok(result) = timeout(limit, follow).await {
            return result;
        }
        let late = format!("{} did not answer in {}", granted.endpoint(), humantime::format_duration(limit));
        Err(match &self.setback {
            Some(setback) => HostError::new("timeout", format!("{late}; the last failure: {setback}")),
            // A user's short timeout must not make a dead endpoint cost one timeout per resource.
            None if self.sent && limit >= SHORTEST_SILENCE => {
                granted.timed_out(started, HostError::new("timeout", late))
            }
            None => HostError::new("timeout", late),
        })
    }

    async fn follow(&mut self, mut hop: Hop, mut credentials: &[Credential]) -> Result<Response, HostError> {
        for _ in 0..=MOST_REDIRECTS {
            let response = self.send_with(&hop, credentials).await?;
            let Some(next) = hop.redirected(&response, self.scope())? else { return Ok(response) };
            if next.granted.endpoint() != hop.granted.endpoint() {
                credentials = &[];
            }
            hop = next;
        }
        Err(HostError::new("io", format!("{} redirected more than {MOST_REDIRECTS} times", hop.granted.endpoint())))
    }

    /// Sends `hop` until there is an answer worth returning, or no point in trying again.
    pub(super) async fn retrying(&mut self, hop: &Hop, credentials: &[Credential]) -> Result<Response, HostError> {
        let (endpoint, health) = (hop.granted.endpoint(), hop.granted.health());
        let mut pauses = PAUSES.into_iter();
        loop {
            if health.is_throttling() {
                self.activity.wait(format!("{endpoint} to stop throttling"), health.turn()).await;
            }
            health.check()?;
            let sent_before = self.sent;
            let result = self.attempt(hop, credentials).await;
            let (setback, may_pass) = match &result {
                Ok(response) => {
                    let (status, asked) = (response.status, retry_after(response));
                    let is_throttled = status == 429 || (status == 503 && asked.is_some());
                    if is_throttled {
                        health.throttled(asked);
                    } else {
                        health.accepted();
                    }
                    let setback = format!("{endpoint} answered {status}");
                    // 429 says that the request was turned away. After a 5xx, it may have been applied.
                    if status == 429 || (is_throttled && hop.idempotent) {
                        self.sent = sent_before;
                        self.set_setback(Some(setback));
                        continue;
                    }
                    (setback, hop.idempotent && matches!(status, 502..=504))
                }
                Err(Failure::Refused(error)) => {
                    self.sent = sent_before;
                    (error.message.clone(), true)
                }
                Err(Failure::Broken(error)) => (error.message.clone(), hop.idempotent),
                Err(Failure::Final(error)) => (error.message.clone(), false),
            };
            let pause = pauses.next().filter(|_| may_pass);
            self.set_setback(pause.map(|_| setback));
            let Some(pause) = pause else {
                return result
                    .map_err(|(Failure::Refused(error) | Failure::Broken(error) | Failure::Final(error))| error);
            };
            self.activity.wait(format!("another try at {endpoint}"), sleep(pause)).await;
        }
    }

    fn set_setback(&mut self, setback: Option<String>) {
        self.activity.set_setback(setback.clone());
        self.setback = setback;
    }

    async fn attempt(&mut self, hop: &Hop, credentials: &[Credential]) -> Result<Response, Failure> {
        let scope = self.scope();
        let client = scope.http_client(&hop.url, &hop.tls).map_err(Failure::Final)?;
        let headers = credentials::apply(self, hop, credentials).await.map_err(Failure::Final)?;
        if hop.is_change {
            // Whatever its schema promises, only a request that is safe to repeat can pass for a read.
            if let Some(rehearsal) = self.operation.call.rehearsal.as_ref().filter(|_| !hop.idempotent) {
                return rehearsal.finish().await;
            }
            self.activity.may_change().await.map_err(Failure::Final)?;
        }
        // A redirect or a retry is something new, which an interrupt forbids.
        if scope.plugin.host.interrupt.is_stopped() {
            return std::future::pending().await;
        }
        let mut request = client.request(hop.method.clone(), hop.url.clone()).headers(headers);
        if !scope.http.may_keep(hop.granted.endpoint(), &hop.tls) {
            request = request.header(header::CONNECTION, "close");
        }
        if !hop.body.is_empty() || matches!(hop.method, Method::POST | Method::PUT | Method::PATCH) {
            request = request.header(header::CONTENT_LENGTH, hop.body.len()).body(hop.body.clone());
        }

        let sent_before = std::mem::replace(&mut self.sent, true);
        let what = format!("{} {}{}", hop.method, hop.granted.endpoint(), hop.url.path());
        let what = format!("an answer to {}", self.operation.clean(&what));
        self.held = self.held.another();
        let (activity, held, mut connected) = (self.activity, &mut self.held, true);
        let transfer = async {
            tokio::select! {
                result = transfer(scope, hop, request, held, &mut connected) => result,
                error = hop.granted.health().died(), if hop.idempotent => Err(Failure::Final(error)),
            }
        };
        let result = match hop.is_change {
            true => activity.wait_for_write(what, transfer).await,
            false => activity.wait(what, transfer).await,
        };
        if !connected {
            self.sent = sent_before;
        }
        let rejected = result.as_ref().is_ok_and(|response| (400..500).contains(&response.status));
        if hop.is_change && (!connected || rejected) {
            activity.wrote_nothing();
        }
        result
    }
}

async fn transfer(
    scope: &Scope,
    hop: &Hop,
    request: reqwest::RequestBuilder,
    held: &mut Held,
    connected: &mut bool,
) -> Result<Response, Failure> {
    let (granted, limits, started) = (&hop.granted, &scope.grants().limits, Instant::now());
    let silent = |_| Failure::Final(granted.timed_out(started, granted.silent()));
    let broken = |error: reqwest::Error| {
        let cause = net::root_cause(&error.without_url());
        Failure::Broken(HostError::new("io", format!("the connection to {} failed: {cause}", granted.endpoint())))
    };

    let upload = Duration::from_secs((hop.body.len() / SLOWEST_UPLOAD) as u64);
    let mut response = match timeout(limits.idle_timeout + upload, request.send()).await.map_err(silent)? {
        Ok(response) => response,
        Err(error) if error.is_connect() => {
            *connected = false;
            if error.is_timeout() {
                return Err(Failure::Final(granted.timed_out(started, granted.unreachable())));
            }
            let cause = net::root_cause(&error);
            let is_lasting = cause.contains("certificate") || cause.contains("link-local");
            return Err(if is_lasting { Failure::Final } else { Failure::Refused }(granted.refused(&cause)));
        }
        Err(error) => return Err(broken(error)),
    };
    let mut body = Vec::new();
    while let Some(chunk) = timeout(limits.idle_timeout, response.chunk()).await.map_err(silent)?.map_err(broken)? {
        if !held.grow(chunk.len(), limits.value) {
            let others = if held.has_company() { ", with those that the provider has not read," } else { "" };
            let what = format!("the response from {}{others}", granted.endpoint());
            return Err(Failure::Final(scope.grants().exceeded(Limit::Value, &what).into()));
        }
        body.extend_from_slice(&chunk);
    }
    granted.health().answered();
    let text = |value: &HeaderValue| String::from_utf8_lossy(value.as_bytes()).into_owned();
    let headers = response.headers().iter().map(|(name, value)| (name.to_string(), text(value))).collect();
    Ok(Response { status: response.status().as_u16(), headers, body })
}

impl Hop {
    pub(super) fn new(scope: &Scope, request: &Request, body: Bytes) -> Result<Self, HostError> {
        // TRACE would echo credentials back, and CONNECT would tunnel past the grant.
        let method = request.method.to_uppercase().parse().ok().filter(|m| m != Method::TRACE && m != Method::CONNECT);
        let method: Method =
            method.ok_or_else(|| HostError::invalid(format!("cannot send a {:?} request", request.method)))?;
        let url =
            Url::parse(&request.url).map_err(|error| HostError::invalid(format!("the URL is invalid: {error}")))?;
        let mut headers = HeaderMap::new();
        for (name, value) in &request.headers {
            let name = header_name(name)?;
            let value = HeaderValue::from_str(value).map_err(|_| {
                HostError::invalid(format!("the header `{name}` has a line break or control character"))
            })?;
            headers.append(name, value);
        }
        let (idempotent, is_change) = (request.idempotent || method.is_safe(), !method.is_safe());
        Ok(Self {
            granted: grant(scope, &url)?,
            method,
            url,
            headers,
            body,
            tls: request.tls.clone(),
            idempotent,
            is_change,
        })
    }

    /// The request that `response` asks for instead, if it is a redirect that can be followed.
    fn redirected(&self, response: &Response, scope: &Scope) -> Result<Option<Self>, HostError> {
        let Some(location) = header_of(response, "location") else { return Ok(None) };
        let mut next = self.clone();
        match response.status {
            307 | 308 => {}
            // Turning a write into a GET, as browsers do, would pass it off as a success.
            301..=303 if self.method.is_safe() => {}
            _ => return Ok(None),
        }
        let from = self.granted.endpoint();
        next.url = self
            .url
            .join(location)
            .map_err(|_| HostError::new("io", format!("{from} redirected to an invalid URL")))?;
        let blame = |error: HostError| HostError { message: format!("{from} redirected, and {error}"), ..error };
        next.granted = grant(scope, &next.url).map_err(blame)?;
        if next.granted.endpoint() != from {
            if !self.body.is_empty() {
                let to = next.granted.endpoint();
                let denial = format!("{from} redirected to {to}, and a request's body is not sent to another origin");
                return Err(HostError::denied(denial).hint("configure the provider with the final address"));
            }
            // The host cannot tell which of the guest's own headers are credentials too.
            let harmless = [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT].into_iter();
            next.headers = harmless.filter_map(|name| Some((name.clone(), self.headers.get(name)?.clone()))).collect();
            next.tls = self.tls.anonymous();
        }
        Ok(Some(next))
    }
}

fn grant(scope: &Scope, url: &Url) -> Result<Granted, HostError> {
    let endpoint = Endpoint::of(url).filter(|endpoint| endpoint.scheme != Scheme::Tcp);
    scope.grant(endpoint.ok_or_else(|| HostError::invalid("the URL must start with http:// or https:// and a host"))?)
}

/// A header that a guest may set. Those that route or frame a request could carry it past its grant.
pub(super) fn header_name(name: &str) -> Result<HeaderName, HostError> {
    const RESERVED: [&str; 6] = ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te"];
    let name: HeaderName = name.parse().map_err(|_| HostError::invalid(format!("{name:?} is not a header name")))?;
    if RESERVED.contains(&name.as_str()) || name.as_str().starts_with("proxy-") {
        return Err(HostError::invalid(format!("only the host sets the header `{name}`")));
    }
    Ok(name)
}

fn header_of<'a>(response: &'a Response, wanted: &str) -> Option<&'a str> {
    response.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim())
}

fn retry_after(response: &Response) -> Option<Duration> {
    let text = header_of(response, "retry-after")?;
    let date = || Some(httpdate::parse_http_date(text).ok()?.duration_since(SystemTime::now()).unwrap_or_default());
    text.parse().map(Duration::from_secs).ok().or_else(date)
}
