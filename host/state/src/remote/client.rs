//! HTTP for backends: nothing waits or grows without a limit, and a failure says whether the
//! request may have had its effect.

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

/// The action whose requests are retried by [`RetryPolicy::UNLOCK`].
pub(crate) const UNLOCK: &str = "unlock";

const CONNECT: Duration = Duration::from_secs(10);
/// How long a server may say nothing.
const SILENCE: Duration = Duration::from_secs(20);
/// An upload's progress cannot be seen, so it gets the time that it would take at this many bytes a second.
const SLOWEST_UPLOAD: usize = 64 << 10;
/// An answer that comes at fewer bytes a second than this, after the first [`SILENCE`], is given up on.
const SLOWEST_DOWNLOAD: usize = 16 << 10;
const LARGEST_BODY: usize = 1 << 30;
const LARGEST_COMPLAINT: usize = 1 << 20;

/// A client for one state's server. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Client {
    http: reqwest::Client,
    location: String,
    retries: RetryPolicy,
}

/// When a request may be sent again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Repeat {
    /// After any passing failure, since it does no harm to arrive twice.
    Freely,
    /// Only when it certainly did nothing: there was no connection, or it was throttled.
    IfUnheard,
}

/// A request, with its credentials already among the headers.
pub(crate) struct Request {
    pub(crate) method: Method,
    pub(crate) url: Url,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
}

/// A whole answer, of any status.
pub(crate) struct Response {
    pub(crate) status: StatusCode,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Bytes,
    /// An earlier try may have had its effect, so a refusal may be of our own making.
    pub(crate) follows_doubt: bool,
    transient: Option<TransientFailure>,
}

enum Failure {
    Unsent(String),
    /// The same, for a cause that another try would not change.
    Untrusted(String),
    Unanswered(String),
    TooLarge,
}

impl Client {
    /// Finishes a builder from [`bulkhead_net::http_client`]. Errors will name `location`, and never a URL.
    pub(crate) fn new(
        builder: reqwest::ClientBuilder,
        location: String,
        retries: RetryPolicy,
    ) -> Result<Self, Diagnostic> {
        let unusable = |error| Diagnostic::error(format!("cannot make an HTTP client: {}", root_cause(&error)));
        Ok(Self { http: builder.connect_timeout(CONNECT).build().map_err(unusable)?, location, retries })
    }

    /// Gives the last answer, whatever its status. With none, it fails with [`StateError::Refused`]
    /// if nothing was sent, and otherwise with [`StateError::Unanswered`].
    pub(crate) async fn send(
        &self,
        action: &'static str,
        request: &Request,
        repeat: Repeat,
    ) -> Result<Response, StateError> {
        let mut retries = if action == UNLOCK { RetryPolicy::UNLOCK } else { self.retries }.start();
        let mut follows_doubt = false;
        loop {
            let outcome = self.exchange(request, follows_doubt).await;
            let transient = match &outcome {
                Ok(response) => response.transient,
                Err(Failure::Unsent(_)) => Some(TransientFailure::UNSENT),
                Err(Failure::Unanswered(_)) => Some(TransientFailure::UNANSWERED),
                Err(Failure::Untrusted(_) | Failure::TooLarge) => None,
            };
            follows_doubt |= transient.is_some_and(|transient| transient.may_be_applied);
            let repeatable = transient.filter(|transient| repeat == Repeat::Freely || !transient.may_be_applied);
            let Some(pause) = repeatable.and_then(|transient| retries.next_pause(transient)) else {
                return outcome.map_err(|failure| match failure {
                    Failure::Unsent(cause) | Failure::Untrusted(cause) | Failure::Unanswered(cause) => {
                        self.error(action, follows_doubt, cause)
                    }
                    Failure::TooLarge => self.error(action, true, "the server's answer is too large".into()),
                });
            };
            sleep(pause).await;
        }
    }

    /// The error for an answer that is not the one hoped for. `words` are the server's own, or empty.
    pub(crate) fn unexpected(&self, action: &'static str, response: &Response, words: &str) -> StateError {
        let words: String = words.trim().chars().take(600).collect();
        let colon = if words.is_empty() { "" } else { ": " };
        let cause = format!("the server answered {}{colon}{words}", response.status);
        self.error(action, response.is_doubtful(), cause)
    }

    fn error(&self, action: &'static str, is_doubtful: bool, cause: String) -> StateError {
        let location = self.location.clone();
        if is_doubtful {
            StateError::Unanswered { action, location, cause }
        } else {
            StateError::Refused { action, location, cause }
        }
    }

    async fn exchange(&self, request: &Request, follows_doubt: bool) -> Result<Response, Failure> {
        let failed = |error: reqwest::Error| Failure::new(request, error.without_url());
        let silent = |_| Failure::Unanswered(format!("{} said nothing for {SILENCE:?}", request.server()));

        let mut sending =
            self.http.request(request.method.clone(), request.url.clone()).headers(request.headers.clone());
        if !request.body.is_empty() {
            sending = sending.body(request.body.clone());
        }
        let upload = Duration::from_secs((request.body.len() / SLOWEST_UPLOAD) as u64);
        let mut answer = timeout(SILENCE + upload, sending.send()).await.map_err(silent)?.map_err(failed)?;

        let (status, mut body) = (answer.status(), Vec::new());
        let limit = if status.is_success() { LARGEST_BODY } else { LARGEST_COMPLAINT };
        let started = Instant::now();
        while let Some(chunk) = timeout(SILENCE, answer.chunk()).await.map_err(silent)?.map_err(failed)? {
            if started.elapsed() > SILENCE + Duration::from_secs((body.len() / SLOWEST_DOWNLOAD) as u64) {
                return Err(Failure::Unanswered(format!("{} sends its answer too slowly", request.server())));
            }
            if body.len() + chunk.len() > limit {
                return Err(Failure::TooLarge);
            }
            body.extend_from_slice(&chunk);
        }
        let headers = std::mem::take(answer.headers_mut());
        Ok(Response {
            transient: TransientFailure::of(status, &headers, &body),
            status,
            headers,
            body: body.into(),
            follows_doubt,
        })
    }
}

/// The `Content-MD5` header of a body.
pub(crate) fn content_md5(body: &[u8]) -> HeaderValue {
    BASE64_STANDARD.encode(Md5::digest(body)).try_into().expect("base64 is fit for a header")
}

impl Failure {
    fn new(request: &Request, error: reqwest::Error) -> Self {
        let (server, cause) = (request.server(), root_cause(&error));
        if let Some(hint) = tls::certificate_hint(&error) {
            Self::Untrusted(format!("no connection to {server}: {cause} ({hint})"))
        } else if error.is_connect() || error.is_builder() {
            Self::Unsent(format!("no connection to {server}: {cause}"))
        } else {
            Self::Unanswered(format!("no answer from {server}: {cause}"))
        }
    }
}

impl Request {
    /// Host and port only, since the rest of a URL may hold a secret.
    fn server(&self) -> &str {
        &self.url[url::Position::BeforeHost..url::Position::AfterPort]
    }
}

impl Response {
    /// A header, if it is there and is text.
    pub(crate) fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    /// Whether the request may have had its effect, though this answer is not a success.
    pub(crate) fn is_doubtful(&self) -> bool {
        self.follows_doubt || self.transient.is_some_and(|transient| transient.may_be_applied)
    }
}
