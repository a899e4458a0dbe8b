//! HTTP for downloads. Every request has a deadline and a limit on its size, and TLS unless it stays on this machine.

use std::fmt;
use std::io::Write;
use std::sync::OnceLock;
use std::time::Duration;

use bulkhead_model::{Diagnostic, codes, printable};
use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bulkhead_net::tls::{self, Trust};
use bulkhead_net::{Env, http_client, root_cause};
use bulkhead_packages::is_loopback;
use bytes::Bytes;
use bytesize::ByteSize;
use reqwest::header::{AUTHORIZATION, HeaderMap, HeaderName, HeaderValue, LOCATION};
use reqwest::{Client, Method, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::time::{Instant, timeout, timeout_at};
use url::Url;

use crate::progress::{Event, Observer};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The time for which a server may send nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);
/// The time that one upload or download may take.
pub(crate) const TRANSFER_TIMEOUT: Duration = Duration::from_secs(10 * 60);
/// The most bytes in a response that is not a package, such as a manifest or a list of versions.
pub(crate) const MAX_METADATA_BYTES: u64 = 16 << 20;
const MAX_REDIRECTS: usize = 10;
/// The most characters of a server's own message that an error repeats.
const MAX_QUOTED_CHARACTERS: usize = 300;
const RETRY_POLICY: RetryPolicy = RetryPolicy { max_retries: 3, ..RetryPolicy::STANDARD };

/// An HTTP client, which is set up only when the first request needs it.
pub(crate) struct Http {
    env: Env,
    client: OnceLock<Result<Client, Diagnostic>>,
    observer: Observer,
}

/// A request that can be sent more than once.
#[derive(Clone)]
pub(crate) struct Request {
    method: Method,
    pub(crate) url: Url,
    headers: HeaderMap,
    body: Bytes,
}

/// A response whose body has not been read.
pub(crate) struct Response {
    inner: reqwest::Response,
    observer: Observer,
}

impl Request {
    pub(crate) fn new(method: Method, url: Url) -> Self {
        Self { method, url, headers: HeaderMap::new(), body: Bytes::new() }
    }

    pub(crate) fn get(url: Url) -> Self {
        Self::new(Method::GET, url)
    }

    pub(crate) fn header(mut self, name: HeaderName, value: &'static str) -> Self {
        self.headers.insert(name, HeaderValue::from_static(value));
        self
    }

    /// Adds credentials, which no redirect takes to another server.
    pub(crate) fn authorization(mut self, credentials: Option<HeaderValue>) -> Self {
        self.headers.extend(credentials.map(|value| (AUTHORIZATION, value)));
        self
    }

    pub(crate) fn body(self, body: impl Into<Bytes>) -> Self {
        Self { body: body.into(), ..self }
    }
}

impl Http {
    pub(crate) fn new(env: Env, observer: Observer) -> Self {
        Self { env, client: OnceLock::new(), observer }
    }

    fn client(&self) -> Result<Client, Diagnostic> {
        let build = || {
            // A digest is that of the bytes as they are stored, so they must not be unpacked on the way.
            let builder = http_client(&self.env, tls::config(Trust::System, None)?)?.no_gzip();
            let client = builder.connect_timeout(CONNECT_TIMEOUT).build();
            client.map_err(|error| Diagnostic::error(format!("cannot set up HTTP: {}", root_cause(&error))))
        };
        self.client.get_or_init(build).clone()
    }

    /// Returns the URL of the root of `host`. It is `https`, unless the host is this machine and speaks no TLS.
    pub(crate) async fn root_url(&self, host: &str) -> Result<Url, Diagnostic> {
        let parse = |scheme: &str| {
            Url::parse(&format!("{scheme}://{host}/")).map_err(|_| Diagnostic::error(format!("{host:?} is not a host")))
        };
        let secure = parse("https")?;
        if !is_loopback(&secure) {
            return Ok(secure);
        }
        match self.client()?.head(secure.clone()).timeout(CONNECT_TIMEOUT).send().await {
            // An untrusted certificate is no reason to do without one. The real request will report it.
            Err(error) if tls::certificate_hint(&error).is_none() => parse("http"),
            _ => Ok(secure),
        }
    }

    /// Sends a request, and follows the redirects of a GET or a HEAD. The response may have any other status.
    pub(crate) async fn send(&self, mut request: Request) -> Result<Response, Diagnostic> {
        check_scheme(&request.url, &request.url)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send_with_retries(&request).await?;
            let is_redirect = response.status().is_redirection() && request.method.is_safe();
            let Some(location) = response.header(LOCATION).filter(|_| is_redirect) else { return Ok(response) };
            let target = response.resolve(location)?;
            if target.origin() != request.url.origin() {
                request.headers.remove(AUTHORIZATION);
            }
            request.url = target;
        }
        Err(Diagnostic::error(format!("{} redirects more than {MAX_REDIRECTS} times", shown(&request.url))))
    }

    async fn send_with_retries(&self, request: &Request) -> Result<Response, Diagnostic> {
        let client = self.client()?;
        let patience = if request.body.is_empty() { IDLE_TIMEOUT } else { TRANSFER_TIMEOUT };
        let mut retries = RETRY_POLICY.start();
        loop {
            let mut builder =
                client.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
            if !request.method.is_safe() {
                builder =
                    builder.header(reqwest::header::CONTENT_LENGTH, request.body.len()).body(request.body.clone());
            }
            let result = timeout(patience, builder.send()).await.map_err(|_| silence_error(&request.url, patience))?;
            let failure = match &result {
                Ok(response) => TransientFailure::of(response.status(), response.headers(), &[]),
                Err(error) if tls::certificate_hint(error).is_some() || error.is_timeout() => None,
                Err(_) => Some(TransientFailure::UNANSWERED),
            };
            if let Some(pause) = failure.and_then(|failure| retries.next_pause(failure)) {
                tokio::time::sleep(pause).await;
                continue;
            }
            return match result {
                Ok(inner) => Ok(Response { inner, observer: self.observer.clone() }),
                Err(error) => Err(connection_error(&request.url, &error)),
            };
        }
    }
}

impl Response {
    pub(crate) fn status(&self) -> StatusCode {
        self.inner.status()
    }

    /// Returns the URL that answered, after any redirects.
    pub(crate) fn url(&self) -> &Url {
        self.inner.url()
    }

    pub(crate) fn header(&self, name: impl reqwest::header::AsHeaderName) -> Option<&str> {
        self.inner.headers().get(name)?.to_str().ok()
    }

    /// Returns the URL that this response refers to by `reference`, if that is safe to send a request to.
    pub(crate) fn resolve(&self, reference: &str) -> Result<Url, Diagnostic> {
        let target =
            self.url().join(reference).map_err(|error| self.invalid(format_args!("a link is broken: {error}")))?;
        check_scheme(&target, self.url())?;
        Ok(target)
    }

    /// Fails unless the status is a success. The error has the server's own message, if it gives one in JSON.
    pub(crate) async fn require_success(self) -> Result<Self, Diagnostic> {
        if self.status().is_success() {
            return Ok(self);
        }
        let mut summary = format!("{} answered {}", shown(self.url()), self.status());
        let body: Json = self.json().await.unwrap_or_default();
        if let Some(message) = body["errors"][0]["message"].as_str().or(body["errors"][0].as_str()) {
            summary += &format!(": {}", printable(&String::from_iter(message.chars().take(MAX_QUOTED_CHARACTERS))));
        }
        Err(Diagnostic::error(summary))
    }

    /// Does the same, and gives the error a `hint` if the server has refused the login.
    pub(crate) async fn require_success_or_login(self, hint: String) -> Result<Self, Diagnostic> {
        let is_refusal = matches!(self.status(), StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN);
        self.require_success().await.map_err(|error| if is_refusal { error.hint(hint) } else { error })
    }

    pub(crate) async fn json<T: DeserializeOwned>(mut self) -> Result<T, Diagnostic> {
        let body = self.bytes(MAX_METADATA_BYTES).await?;
        // serde's own message could quote a token.
        serde_json::from_slice(&body).map_err(|_| self.invalid("it is not the JSON that the protocol requires"))
    }

    pub(crate) async fn bytes(&mut self, max_bytes: u64) -> Result<Vec<u8>, Diagnostic> {
        let mut body = Vec::new();
        self.copy_to(&mut body, max_bytes).await?;
        Ok(body)
    }

    /// Writes the whole body to `output`. If the body is too large, the error has the code `limit`.
    pub(crate) async fn copy_to(&mut self, output: &mut impl Write, max_bytes: u64) -> Result<(), Diagnostic> {
        let url = self.url().clone();
        if self.inner.content_length().is_some_and(|length| length > max_bytes) {
            return Err(too_large_error(&shown(&url), max_bytes));
        }
        let deadline = Instant::now() + TRANSFER_TIMEOUT;
        let mut received = 0;
        loop {
            let chunk = match timeout_at(deadline, timeout(IDLE_TIMEOUT, self.inner.chunk())).await {
                Ok(Ok(Ok(Some(chunk)))) => chunk,
                Ok(Ok(Ok(None))) => return Ok(()),
                Ok(Ok(Err(error))) => {
                    let cause = root_cause(&error);
                    let summary =
                        format!("the download of {} was cut off after {received} bytes: {cause}", shown(&url));
                    return Err(Diagnostic::error(summary).hint("try again").code(codes::CONNECT));
                }
                Ok(Err(_)) => return Err(silence_error(&url, IDLE_TIMEOUT)),
                Err(_) => return Err(too_slow_error(&shown(&url))),
            };
            received += chunk.len() as u64;
            if received > max_bytes {
                return Err(too_large_error(&shown(&url), max_bytes));
            }
            (self.observer)(Event::Received(chunk.len() as u64));
            output.write_all(&chunk).map_err(|error| Diagnostic::error(format!("cannot store a download: {error}")))?;
        }
    }

    /// Returns the error for a response that breaks the protocol.
    pub(crate) fn invalid(&self, cause: impl fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("cannot use the answer of {}: {cause}", shown(self.url())))
    }
}

/// Fails unless `url` has TLS, or both it and the place that refers to it are on this machine.
fn check_scheme(url: &Url, referrer: &Url) -> Result<(), Diagnostic> {
    match url.scheme() {
        "https" => Ok(()),
        "http" if is_loopback(url) && is_loopback(referrer) => Ok(()),
        _ => Err(Diagnostic::error(format!("{} is not HTTPS", shown(url)))
            .detail("Anyone on the way could change a download or read a login, so plain HTTP is only for loopback.")
            .code(codes::DENIED)),
    }
}

/// Returns `url` without its login and its query, either of which may be a secret.
pub(crate) fn shown(url: &Url) -> String {
    format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
}

/// Returns the value of an `Authorization` header, such as `Bearer TOKEN`.
pub(crate) fn credentials(scheme: &str, secret: &str) -> Result<HeaderValue, Diagnostic> {
    let value = HeaderValue::from_str(&format!("{scheme} {}", secret.trim()));
    let mut value = value.map_err(|_| Diagnostic::error("a token has characters that cannot be sent in a header"))?;
    value.set_sensitive(true);
    Ok(value)
}

pub(crate) fn too_large_error(what: &str, max_bytes: u64) -> Diagnostic {
    Diagnostic::error(format!("{what} is over the limit of {}", ByteSize(max_bytes).display().iec())).code(codes::LIMIT)
}

pub(crate) fn too_slow_error(what: &str) -> Diagnostic {
    let minutes = TRANSFER_TIMEOUT.as_secs() / 60;
    Diagnostic::error(format!("the download of {what} took more than {minutes} minutes")).code(codes::TIMEOUT)
}

fn silence_error(url: &Url, patience: Duration) -> Diagnostic {
    Diagnostic::error(format!("{} sent nothing for {} s", shown(url), patience.as_secs())).code(codes::TIMEOUT)
}

fn connection_error(url: &Url, error: &reqwest::Error) -> Diagnostic {
    let diagnostic =
        Diagnostic::error(format!("cannot reach {}: {}", shown(url), root_cause(error))).code(codes::CONNECT);
    match tls::certificate_hint(error) {
        Some(hint) => diagnostic.hint(format!("{hint}\nSSL_CERT_FILE names a file of authorities to trust")),
        None => diagnostic,
    }
}

#[test]
fn plain_http_is_only_for_loopback() {
    let allows = |url: &str, referrer: &str| check_scheme(&url.parse().unwrap(), &referrer.parse().unwrap()).is_ok();
    assert!(allows("https://a.test", "http://localhost"));
    assert!(allows("http://127.0.0.2:5000", "https://[::1]"));
    assert!(!allows("http://a.test", "http://localhost"));
    assert!(!allows("http://localhost.a.test", "http://localhost"));
    assert!(!allows("http://127.0.0.1", "https://a.test"));
    assert!(!allows("file:///etc/passwd", "http://localhost"));
}
