//! The fake host's HTTP servers, whose replies a test sets up.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::Host;
use crate::Provider;
use crate::wit::http::Response;

type Handler = dyn FnMut(&Request) -> Reply;

/// The replies that a test has set up, and the requests that have arrived.
#[derive(Default)]
pub(super) struct Servers {
    routes: Vec<Route>,
    /// The handler for requests that match no route.
    fallback: Option<Box<Handler>>,
    requests: Vec<Request>,
}

struct Route {
    /// The method and path, with the query if the route has one.
    line: String,
    /// The replies that have not been given yet.
    queued: VecDeque<Reply>,
    /// The reply to repeat while none is queued.
    last: Reply,
}

/// HTTP.
impl<P: Provider> Host<P> {
    /// Answers requests such as `GET /queues/q1`, to any origin. Write the path percent-encoded. A
    /// route with a query matches only that exact query. It wins over a route without one, which matches any.
    ///
    /// The replies for one route are given in turn, and the last is repeated until another is added.
    #[track_caller]
    pub fn on(&self, route: &str, reply: Reply) {
        assert!(route.contains(" /"), "a route is a method and a path, such as \"GET /queues\", not {route:?}");
        let routes = &mut self.state().http.routes;
        match routes.iter_mut().find(|existing| existing.line == route) {
            Some(existing) => existing.queued.push_back(reply),
            None => routes.push(Route { line: route.to_owned(), queued: [reply.clone()].into(), last: reply }),
        }
    }

    /// Has `server` answer the requests that match no [route](Self::on).
    pub fn serve(&self, server: impl FnMut(&Request) -> Reply + 'static) {
        self.state().http.fallback = Some(Box::new(server));
    }

    /// Returns the requests that arrived since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.state().http.requests)
    }
}

impl Servers {
    /// Records a request and returns the reply to it. Panics if the test has set up none.
    fn handle(&mut self, request: Request) -> Reply {
        let line = request.line();
        let line_without_query = format!("{} {}", request.method, request.path());
        let position = self.find_route(&line).or_else(|| self.find_route(&line_without_query));
        let reply = if let Some(position) = position {
            self.routes[position].next_reply()
        } else if let Some(fallback) = &mut self.fallback {
            fallback(&request)
        } else {
            panic!("no reply is set up for `{line}`: add `host.on({line_without_query:?}, …)`")
        };
        self.requests.push(request);
        reply
    }

    fn find_route(&self, line: &str) -> Option<usize> {
        self.routes.iter().position(|route| route.line == line)
    }
}

impl Route {
    fn next_reply(&mut self) -> Reply {
        if let Some(reply) = self.queued.pop_front() {
            self.last = reply;
        }
        self.last.clone()
    }
}

/// A request as the server gets it, with its secrets attached.
///
/// OAuth shows as `authorization: Bearer oauth:CLIENT_ID`, and a signature as
/// `authorization: AWS4-HMAC-SHA256 REGION/SERVICE`.
#[derive(Debug, Clone)]
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    body: Vec<u8>,
    is_idempotent: bool,
}

impl Request {
    /// Returns the method, such as `GET`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// Returns the whole URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Returns the path, still escaped.
    pub fn path(&self) -> &str {
        let after_scheme = self.url.split_once("://").map_or("", |(_, rest)| rest);
        let before_query = after_scheme.split_once('?').map_or(after_scheme, |(before, _)| before);
        before_query.find('/').map_or("/", |start| &before_query[start..])
    }

    /// Returns the unescaped value of the first query parameter with this name.
    pub fn query(&self, name: &str) -> Option<String> {
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let (_, query) = self.url.split_once('?')?;
        for parameter in query.split('&') {
            let (key, value) = parameter.split_once('=').unwrap_or((parameter, ""));
            if unescape(key) == name {
                return Some(unescape(value));
            }
        }
        None
    }

    /// Returns the value of the header with this name. Repeated values are joined with `, `.
    pub fn header(&self, name: &str) -> Option<&str> {
        let (_, value) = self.headers.iter().find(|(header, _)| header.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// Returns the body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// Parses the body as JSON, and panics if it is not JSON.
    #[track_caller]
    pub fn json(&self) -> Json {
        match serde_json::from_slice(&self.body) {
            Ok(json) => json,
            Err(error) => panic!("the body of `{}` is not JSON: {error}", self.line()),
        }
    }

    /// Returns whether the host may retry the request, because of its method or because the provider says so.
    pub fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    /// Returns the method, path and query, such as `GET /queues?region=west`.
    fn line(&self) -> String {
        let query = self.url.find('?').map_or("", |start| &self.url[start..]);
        format!("{} {}{query}", self.method, self.path())
    }
}

/// A fake server's reply to a request.
#[derive(Debug, Clone)]
#[must_use]
pub struct Reply(Option<Response>);

impl Reply {
    /// Creates a reply with this body, and no headers.
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self(Some(Response { status, headers: Vec::new(), body: body.into() }))
    }

    /// Creates a reply with a JSON body and content type.
    pub fn json(status: u16, body: Json) -> Self {
        Self::text(status, body.to_string()).header("content-type", "application/json")
    }

    /// Creates a reply that never arrives. The server gets the request, but for the provider its
    /// [outcome is unknown](crate::Error::is_outcome_unknown).
    pub fn lost() -> Self {
        Self(None)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        if let Some(response) = &mut self.0 {
            response.headers.push((name.to_ascii_lowercase(), value.to_owned()));
        }
        self
    }
}

/// The stand-in for the `http` interface.
pub(crate) mod imports {
    use std::cell::RefCell;

    use base64::prelude::*;

    pub(crate) use crate::__private::bindings::bulkhead::provider::http::{Failure, Response};
    use crate::testing::state::{host_error, with_state};
    use crate::wit::{tls, types};

    /// A request that is being built, or else the error that `send` will report for it.
    pub(crate) struct Request(RefCell<Result<super::Request, types::Error>>);

    impl Request {
        pub(crate) fn new(method: &str, url: &str) -> Self {
            let request = match url.split_once("://") {
                Some(("http" | "https", _)) => Ok(super::Request {
                    method: method.to_owned(),
                    url: url.to_owned(),
                    headers: Vec::new(),
                    body: Vec::new(),
                    is_idempotent: matches!(method, "GET" | "HEAD" | "OPTIONS"),
                }),
                _ => Err(host_error("invalid", format!("{url:?} is not an http or https URL"))),
            };
            Self(RefCell::new(request))
        }

        pub(crate) fn header(&self, name: &str, value: &str) {
            if let Ok(request) = &mut *self.0.borrow_mut() {
                match request.headers.iter_mut().find(|(candidate, _)| candidate.eq_ignore_ascii_case(name)) {
                    Some((_, earlier)) => *earlier += &format!(", {value}"),
                    None => request.headers.push((name.to_owned(), value.to_owned())),
                }
            }
        }

        pub(crate) fn idempotent(&self) {
            if let Ok(request) = &mut *self.0.borrow_mut() {
                request.is_idempotent = true;
            }
        }

        pub(crate) fn timeout(&self, _: u64) {}

        pub(crate) fn tls(&self, _: &tls::Options) {}

        pub(crate) fn secret_header(&self, name: &str, secret: &str) {
            self.attach_secret(name, secret, |text| text.trim().to_owned());
        }

        pub(crate) fn bearer(&self, token: &str) {
            self.attach_secret("authorization", token, |token| format!("Bearer {}", token.trim()));
        }

        pub(crate) fn basic(&self, user: Option<&str>, password: &str) {
            let user = user.map(|user| format!("{user}:")).unwrap_or_default();
            self.attach_secret("authorization", password, |text| {
                format!("Basic {}", BASE64_STANDARD.encode(user + text))
            });
        }

        pub(crate) fn oauth(&self, _: &str, client_id: &str, secret: &str, _: &[(String, String)]) {
            self.attach_secret("authorization", secret, |_| format!("Bearer oauth:{client_id}"));
        }

        pub(crate) fn sigv4(&self, service: &str, region: &str) {
            self.replace_header("authorization", &format!("AWS4-HMAC-SHA256 {region}/{service}"));
        }

        fn replace_header(&self, name: &str, value: &str) {
            if let Ok(request) = &mut *self.0.borrow_mut() {
                request.headers.retain(|(candidate, _)| !candidate.eq_ignore_ascii_case(name));
            }
            self.header(name, value);
        }

        /// Sets the header `name` to what `value` makes of the secret's text.
        fn attach_secret(&self, name: &str, secret: &str, value: impl FnOnce(&str) -> String) {
            match with_state(|state| state.secret(secret).map(|(text, _)| value(text))) {
                Ok(value) => self.replace_header(name, &value),
                Err(error) => *self.0.borrow_mut() = Err(error),
            }
        }
    }

    pub(crate) fn aws_region() -> Result<Option<String>, types::Error> {
        Ok(None)
    }

    pub(crate) fn send(request: Request, body: &[u8]) -> Result<Response, Failure> {
        let mut request = request.0.into_inner().map_err(Failure::NotSent)?;
        request.body = body.to_vec();
        let line = request.line();
        with_state(|state| {
            state.record_fallible_step(line.clone()).map_err(Failure::NotSent)?;
            match state.http.handle(request).0 {
                Some(response) => Ok(response),
                None => Err(Failure::OutcomeUnknown(host_error("io", format!("the answer to `{line}` was lost")))),
            }
        })
    }
}
