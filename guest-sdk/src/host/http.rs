//! HTTP to the endpoints that the policy grants.
//!
//! The host pools connections, attaches secrets, follows redirects, waits out throttling, and
//! retries requests that the server cannot have acted on. So a request here is one blocking call.
//!
//! ```
//! # use bulkhead_sdk::prelude::*;
//! # #[derive(serde::Deserialize)]
//! # struct Queue {}
//! # fn find<P>(cx: &Context<P>, token: &Secret, name: &str) -> Result<Option<Queue>> {
//! let api = cx.http("https://api.acme.example/v1").bearer(token);
//! let reply = api.get(["queues", name]).query("view", "full").send()?;
//! reply.found(|reply| reply.text().contains("no such queue"))?.map(|reply| reply.json()).transpose()
//! # }
//! ```

use std::borrow::Cow;
use std::rc::Rc;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::nanoseconds;
use crate::wit::http;
use crate::{Error, Result, Secret, tls};

/// The characters to percent-encode: all but those that RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The most characters of a response's body that an error quotes.
const MAX_QUOTED_CHARS: usize = 1000;

/// Escapes `text` as one segment of a URL's path. `.`, `..` and the empty text are errors, since no
/// escaping keeps them from naming another resource.
pub fn segment(text: &str) -> Result<String> {
    match text {
        "" | "." | ".." => Err(Error::new(format!("{text:?} cannot be part of a URL's path"))),
        _ => Ok(utf8_percent_encode(text, ESCAPED).to_string()),
    }
}

/// A base URL and the settings for every request to it, from [`Context::http`](crate::Context::http).
#[derive(Clone)]
#[must_use]
pub struct Client {
    base: String,
    settings: Vec<Rc<Setting>>,
    has_content_type: bool,
}

/// A change, such as adding a header, that is applied to the host's request just before it is sent.
type Setting = dyn Fn(&http::Request);

/// Defines a method of `Client` for each of these HTTP methods.
macro_rules! methods {
    ($($name:ident $method:literal)*) => {$(
        #[doc = concat!("Starts a ", $method, " request to the base URL followed by these segments, each escaped.")]
        pub fn $name<'a>(&self, path: impl IntoIterator<Item = &'a str>) -> Request {
            self.request($method, path)
        }
    )*};
}

impl Client {
    pub(crate) fn new(base: &str) -> Self {
        Self { base: base.to_owned(), settings: Vec::new(), has_content_type: false }
    }

    fn with_setting(mut self, setting: impl Fn(&http::Request) + 'static) -> Self {
        self.settings.push(Rc::new(setting));
        self
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.has_content_type |= name.eq_ignore_ascii_case("content-type");
        let name = name.to_owned();
        let value = value.to_owned();
        self.with_setting(move |request| request.header(&name, &value))
    }

    /// Adds a header whose value is a secret.
    pub fn secret_header(self, name: &str, secret: &Secret) -> Self {
        let name = name.to_owned();
        let secret = secret.clone();
        self.with_setting(move |request| request.secret_header(&name, &secret.0))
    }

    /// Authenticates with a bearer token.
    pub fn bearer(self, token: &Secret) -> Self {
        let token = token.clone();
        self.with_setting(move |request| request.bearer(&token.0))
    }

    /// Authenticates with a password. With no `user`, the secret is `user:password`.
    pub fn basic(self, user: Option<&str>, password: &Secret) -> Self {
        let user = user.map(str::to_owned);
        let password = password.clone();
        self.with_setting(move |request| request.basic(user.as_deref(), &password.0))
    }

    /// Authenticates by OAuth's client credentials grant. The host gets and keeps the token, and
    /// sends `parameters`, such as `scope`, when it asks for one.
    pub fn oauth(self, token_url: &str, client_id: &str, secret: &Secret, parameters: &[(&str, &str)]) -> Self {
        let parameters: Vec<_> = parameters.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let token_url = token_url.to_owned();
        let client_id = client_id.to_owned();
        let secret = secret.clone();
        self.with_setting(move |request| request.oauth(&token_url, &client_id, &secret.0, &parameters))
    }

    /// Signs with AWS Signature Version 4, for a service that the policy grants. The host finds the
    /// keys by AWS's standard chain, starting from the `provider` block's `access_key`, `profile`
    /// and the other attributes that have the AWS provider's names.
    pub fn sigv4(self, service: &str, region: &str) -> Self {
        let service = service.to_owned();
        let region = region.to_owned();
        self.with_setting(move |request| request.sigv4(&service, &region))
    }

    /// Uses these TLS settings.
    pub fn tls(self, options: tls::Options) -> Self {
        self.with_setting(move |request| request.tls(&options.to_host()))
    }

    /// Limits the time for each request, retries included. The policy's limits apply in any case.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.with_setting(move |request| request.timeout(nanoseconds(timeout)))
    }

    methods!(get "GET" post "POST" put "PUT" patch "PATCH" delete "DELETE");

    /// Starts a request to the base URL followed by these segments, each escaped.
    pub fn request<'a>(&self, method: &str, path: impl IntoIterator<Item = &'a str>) -> Request {
        let path: Result<String> = path.into_iter().map(|text| Ok(format!("/{}", segment(text)?))).collect();
        let mut request = self.verbatim(method, path.as_deref().unwrap_or_default());
        if let Err(error) = path {
            request.body = Err(error);
        }
        request
    }

    /// Starts a request to the base URL followed by `path`, which may have a query and is not escaped.
    /// Use this for paths that the user wrote as URL text.
    pub fn verbatim(&self, method: &str, path: &str) -> Request {
        let (base, base_query) = self.base.split_once('?').unwrap_or((&self.base, ""));
        let (path, path_query) = path.split_once('?').unwrap_or((path, ""));
        let url = match path {
            "" => base.to_owned(),
            _ => format!("{}/{}", base.trim_end_matches('/'), path.strip_prefix('/').unwrap_or(path)),
        };
        let query = [base_query, path_query].into_iter().filter(|query| !query.is_empty()).map(str::to_owned).collect();
        Request { client: self.clone(), method: method.to_owned(), url, query, body: Ok(Vec::new()), is_json: false }
    }
}

/// A request that has not been sent yet.
#[derive(Clone)]
#[must_use = "a request does nothing until it is sent"]
pub struct Request {
    client: Client,
    method: String,
    url: String,
    /// The parts of the query, already escaped, which `send` joins with `&`.
    query: Vec<String>,
    /// The body, or else the first error in building the request, which `send` returns.
    body: Result<Vec<u8>>,
    is_json: bool,
}

impl Request {
    /// Adds a parameter to the query, escaped.
    pub fn query(mut self, name: &str, value: &str) -> Self {
        self.query.push(format!("{}={}", utf8_percent_encode(name, ESCAPED), utf8_percent_encode(value, ESCAPED)));
        self
    }

    /// Adds a header.
    pub fn header(self, name: &str, value: &str) -> Self {
        Self { client: self.client.header(name, value), ..self }
    }

    /// Declares that repeating the request does no harm, so that the host may retry it.
    pub fn idempotent(self) -> Self {
        Self { client: self.client.with_setting(http::Request::idempotent), ..self }
    }

    /// Sets the body to these bytes.
    pub fn body(self, bytes: impl Into<Vec<u8>>) -> Self {
        Self { body: self.body.map(|_| bytes.into()), ..self }
    }

    /// Sets the body to `value` as JSON. The content type is `application/json`, unless a header gives another.
    pub fn json(self, value: &impl Serialize) -> Self {
        Self { body: self.body.and_then(|_| Ok(serde_json::to_vec(value)?)), is_json: true, ..self }
    }

    /// Sends the request, and waits for the whole response. A status such as 500 is not an error
    /// yet: see [`Response::success`].
    pub fn send(self) -> Result<Response> {
        let query = if self.query.is_empty() { String::new() } else { format!("?{}", self.query.join("&")) };
        let request = http::Request::new(&self.method, &format!("{}{query}", self.url));
        for setting in &self.client.settings {
            setting(&request);
        }
        if self.is_json && !self.client.has_content_type {
            request.header("content-type", "application/json");
        }
        match http::send(request, &self.body?) {
            Ok(inner) => Ok(Response { inner, request: format!("{} {}", self.method, self.url) }),
            Err(http::Failure::NotSent(error)) => Err(Error::from_host(error)),
            Err(http::Failure::OutcomeUnknown(error)) => Err(Error::from_host(error).outcome_unknown()),
        }
    }
}

/// The server's response.
#[derive(Debug)]
pub struct Response {
    inner: http::Response,
    /// The method and URL, without the query, for errors.
    request: String,
}

impl Response {
    /// Returns the status code.
    pub fn status(&self) -> u16 {
        self.inner.status
    }

    /// Returns the value of the first header with this name, ignoring case.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.inner.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Returns the body.
    pub fn body(&self) -> &[u8] {
        &self.inner.body
    }

    /// Returns the body after any byte order mark, which some servers put before JSON.
    fn content(&self) -> &[u8] {
        self.body().strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.body())
    }

    /// Returns the body as text, with no byte order mark, and with `�` for whatever is not UTF-8.
    pub fn text(&self) -> Cow<'_, str> {
        String::from_utf8_lossy(self.content())
    }

    /// Parses the body as JSON.
    pub fn json<T: DeserializeOwned>(&self) -> Result<T> {
        serde_json::from_slice(self.content()).map_err(|error| {
            // Except for "missing field", the parser's messages about data quote the value, which may be a secret.
            let message = error.to_string();
            let problem = if !error.is_data() || message.starts_with("missing field") {
                message
            } else {
                format!("the value at line {} column {} does not have the expected type", error.line(), error.column())
            };
            self.error(&format!("with unexpected JSON: {problem}"))
        })
    }

    /// Returns the response if its status is 2xx, and otherwise an error that quotes it.
    pub fn success(self) -> Result<Self> {
        if self.is_success() { Ok(self) } else { Err(self.error(&self.status().to_string())) }
    }

    fn is_success(&self) -> bool {
        (200..300).contains(&self.status())
    }

    /// Works like [`success`](Self::success), but returns `None` for a 404 or 410 for which `says_gone` is true.
    ///
    /// A proxy or a wrong path gives those statuses too, so `says_gone` should look for the API's own
    /// not-found message in the body or a header.
    pub fn found(self, says_gone: impl FnOnce(&Self) -> bool) -> Result<Option<Self>> {
        if !matches!(self.status(), 404 | 410) {
            return self.success().map(Some);
        }
        // During a dry run, the host answers in place of the server.
        if self.header("bulkhead-dry-run").is_some() || says_gone(&self) {
            return Ok(None);
        }
        let error = self.error(&self.status().to_string());
        Err(error.hint("the API did not confirm that the object is gone: check the address, and any proxy"))
    }

    /// Creates an error whose summary is `METHOD URL answered`, followed by `what`.
    ///
    /// The error quotes the body only if the status is not 2xx. The body of a successful response is the
    /// object itself, and may hold secrets.
    pub fn error(&self, what: &str) -> Error {
        let error = Error::new(format!("{} answered {what}", self.request));
        let body: String = self.text().trim().chars().take(MAX_QUOTED_CHARS).collect();
        if body.is_empty() || self.is_success() { error } else { error.detail(body) }
    }
}
