//! The HTTP client of the backends. Every wait and every response has a limit, and an error says whether the request
//! may have taken effect.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::Diagnostic;
use bulkhead_net::retry::{RetryPolicy, TransientFailure};
use bulkhead_net::{root_cause, tls};
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use md5::{Digest, Md5};
use tokio::time::{Instant, sleep, timeout};
use url::Url;

use crate::StateError;

/// The `action` of the requests that release a lock. [`Client::send`] retries those by [`RetryPolicy::UNLOCK`].
pub(crate) const UNLOCK_ACTION: &str = "unlock";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// The longest time for which a server may send nothing.
const IDLE_TIMEOUT: Duration = Duration::from_secs(20);
/// An upload's progress cannot be seen, so its timeout grows by the time that it would take at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 64 << 10;
/// A response fails if it arrives more slowly than this, not counting the first [`IDLE_TIMEOUT`].
const MIN_DOWNLOAD_BYTES_PER_SECOND: usize = 16 << 10;
const MAX_BODY_BYTES: usize = 1 << 30;
const MAX_ERROR_BODY_BYTES: usize = 1 << 20;
/// The number of characters of a server's explanation that an error quotes.
const MAX_DETAIL_CHARS: usize = 600;

/// A client for the server of one state. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    /// The location of the state, for errors.
    location: String,
    retry_policy: RetryPolicy,
}

/// The failures after which a request may be sent again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Retry {
    /// The request is idempotent, so it is retried after any transient failure.
    Idempotent,
    /// The request is retried only if it certainly had no effect: there was no connection, or it was throttled.
    IfNotApplied,
}

/// A request whose credentials are already among its headers.
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// A complete response, of any status.
pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// Whether an earlier attempt of the same request may have taken effect. If so, it may be the cause of a conflict.
    pub(crate) earlier_attempt_may_be_applied: bool,
    /// The transient failure that this response reports, if any.
    transient_failure: Option<TransientFailure>,
}

/// The reason why one attempt got no complete response. Each text describes the cause.
enum AttemptError {
    /// The request was not sent.
    NotSent(String),
    /// The request was not sent, because the server's certificate is not trusted. A retry would fail in the same way.
    Untrusted(String),
    /// The request may have been sent, and no complete response came.
    Unanswered(String),
    /// The response is over the size limit.
    TooLarge,
}

impl Client {
    /// Builds a client from a builder that [`bulkhead_net::http_client`] made. Errors name `location`, and never a URL.
    pub(crate) fn new(
        builder: reqwest::ClientBuilder,
        location: String,
        retry_policy: RetryPolicy,
    ) -> Result<Self, Diagnostic> {
        let http = builder
            .connect_timeout(CONNECT_TIMEOUT)
            .build()
            .map_err(|error| Diagnostic::error(format!("cannot make an HTTP client: {}", root_cause(&error))))?;
        Ok(Self { http, location, retry_policy })
    }

    /// Sends `request` with retries, and returns the last response, whatever its status. `action` is a verb for errors.
    ///
    /// If there is no response, it fails with [`StateError::Unanswered`] if the request may have taken effect, and
    /// otherwise with [`StateError::Refused`].
    pub(crate) async fn send(
        &self,
        action: &'static str,
        request: &Request,
        retry: Retry,
    ) -> Result<Response, StateError> {
        let policy = if action == UNLOCK_ACTION { RetryPolicy::UNLOCK } else { self.retry_policy };
        let mut retries = policy.start();
        let mut may_be_applied = false;
        let last_result = loop {
            let result = self.send_once(request, may_be_applied).await;
            let transient_failure = match &result {
                Ok(response) => response.transient_failure,
                Err(error) => error.transient_failure(),
            };
            let Some(failure) = transient_failure else { break result };
            may_be_applied |= failure.may_be_applied;
            if failure.may_be_applied && retry == Retry::IfNotApplied {
                break result;
            }
            let Some(pause) = retries.next_pause(failure) else { break result };
            sleep(pause).await;
        };
        match last_result {
            Ok(response) => Ok(response),
            Err(AttemptError::NotSent(cause) | AttemptError::Untrusted(cause) | AttemptError::Unanswered(cause)) => {
                Err(self.error(action, may_be_applied, cause))
            }
            Err(AttemptError::TooLarge) => Err(self.error(action, true, "the server's answer is too large".into())),
        }
    }

    /// Returns the error for a response that the caller cannot use. `detail` explains the status, and may be empty.
    pub(crate) fn unexpected_response(&self, action: &'static str, response: &Response, detail: &str) -> StateError {
        let detail: String = detail.trim().chars().take(MAX_DETAIL_CHARS).collect();
        let separator = if detail.is_empty() { "" } else { ": " };
        let cause = format!("the server answered {}{separator}{detail}", response.status);
        self.error(action, response.may_be_applied(), cause)
    }

    fn error(&self, action: &'static str, may_be_applied: bool, cause: String) -> StateError {
        let location = self.location.clone();
        if may_be_applied {
            StateError::Unanswered { action, location, cause }
        } else {
            StateError::Refused { action, location, cause }
        }
    }

    async fn send_once(
        &self,
        request: &Request,
        earlier_attempt_may_be_applied: bool,
    ) -> Result<Response, AttemptError> {
        let mut builder =
            self.http.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        if !request.body.is_empty() {
            builder = builder.body(request.body.clone());
        }
        let time_limit = IDLE_TIMEOUT + transfer_time(request.body.len(), MIN_UPLOAD_BYTES_PER_SECOND);
        let mut response = wait_for_server(request, time_limit, builder.send()).await?;

        let status = response.status();
        let body = read_body(request, &mut response).await?;
        let headers = std::mem::take(response.headers_mut());
        let transient_failure = TransientFailure::of(status, &headers, &body);
        Ok(Response { status, headers, body: body.into(), earlier_attempt_may_be_applied, transient_failure })
    }
}

/// Reads the whole body of `response`, within the limits on its size and its speed.
async fn read_body(request: &Request, response: &mut reqwest::Response) -> Result<Vec<u8>, AttemptError> {
    let max_bytes = if response.status().is_success() { MAX_BODY_BYTES } else { MAX_ERROR_BODY_BYTES };
    let started = Instant::now();
    let mut body = Vec::new();
    while let Some(chunk) = wait_for_server(request, IDLE_TIMEOUT, response.chunk()).await? {
        if started.elapsed() > IDLE_TIMEOUT + transfer_time(body.len(), MIN_DOWNLOAD_BYTES_PER_SECOND) {
            return Err(AttemptError::Unanswered(format!("{} sends its answer too slowly", request.server())));
        }
        if body.len() + chunk.len() > max_bytes {
            return Err(AttemptError::TooLarge);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// Awaits one `step` of `request` for at most `time_limit`.
async fn wait_for_server<T>(
    request: &Request,
    time_limit: Duration,
    step: impl Future<Output = reqwest::Result<T>>,
) -> Result<T, AttemptError> {
    match timeout(time_limit, step).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(error)) => Err(AttemptError::new(request, error.without_url())),
        Err(_) => Err(AttemptError::Unanswered(format!("{} sent nothing for {time_limit:?}", request.server()))),
    }
}

fn transfer_time(bytes: usize, bytes_per_second: usize) -> Duration {
    Duration::from_secs((bytes / bytes_per_second) as u64)
}

/// Returns the `Content-MD5` header for `body`.
pub(crate) fn content_md5(body: &[u8]) -> HeaderValue {
    BASE64_STANDARD.encode(Md5::digest(body)).try_into().expect("base64 is valid in a header")
}

impl AttemptError {
    fn new(request: &Request, error: reqwest::Error) -> Self {
        let server = request.server();
        let cause = root_cause(&error);
        if let Some(hint) = tls::certificate_hint(&error) {
            Self::Untrusted(format!("no connection to {server}: {cause} ({hint})"))
        } else if error.is_connect() || error.is_builder() {
            Self::NotSent(format!("no connection to {server}: {cause}"))
        } else {
            Self::Unanswered(format!("no answer from {server}: {cause}"))
        }
    }

    /// Returns this error as a transient failure, or `None` if a retry would not help.
    fn transient_failure(&self) -> Option<TransientFailure> {
        match self {
            Self::NotSent(_) => Some(TransientFailure::UNSENT),
            Self::Unanswered(_) => Some(TransientFailure::UNANSWERED),
            Self::Untrusted(_) | Self::TooLarge => None,
        }
    }
}

impl Request {
    /// Returns the host and the port, for errors. The rest of a URL may hold a secret.
    fn server(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }
}

impl Response {
    /// Returns a header's value, if the header is present and is text.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Returns whether the status says that a condition of the request did not hold, or that another write conflicts.
    pub(crate) fn is_conflict(&self) -> bool {
        matches!(self.status, StatusCode::CONFLICT | StatusCode::PRECONDITION_FAILED)
    }

    /// Returns whether the request may have taken effect, although this response is not a success.
    fn may_be_applied(&self) -> bool {
        self.earlier_attempt_may_be_applied || self.transient_failure.is_some_and(|failure| failure.may_be_applied)
    }
}
