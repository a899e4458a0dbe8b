//! HTTP servers that a test scripts.

use std::collections::VecDeque;

use percent_encoding::percent_decode_str;
use serde_json::Value as Json;

use super::Host;
use crate::Provider;
use crate::wit::http::Response;

type Server = dyn FnMut(&Request) -> Reply;

#[derive(Default)]
pub(super) struct Web {
    routes: Vec<Route>,
    server: Option<Box<Server>>,
    requests: Vec<Request>,
}

struct Route {
    line: String,
    waiting: VecDeque<Reply>,
    last: Reply,
}

/// HTTP.
impl<P: Provider> Host<P> {
    /// Answers requests such as `GET /queues/q1`, to any origin. Write the path as it is escaped. A
    /// route with a query needs that very query, and wins over one without, which takes any.
    ///
    /// The replies for one route are given in turn, and the last is repeated until another is added.
    #[track_caller]
    pub fn on(&self, route: &str, reply: Reply) {
        assert!(route.contains(" /"), "a route is a method and a path, such as \"GET /queues\", not {route:?}");
        let routes = &mut self.world().web.routes;
        match routes.iter_mut().find(|known| known.line == route) {
            Some(known) => known.waiting.push_back(reply),
            None => routes.push(Route { line: route.to_owned(), waiting: [reply.clone()].into(), last: reply }),
        }
    }

    /// Has `server` answer the requests that match no [route](Self::on).
    pub fn serve(&self, server: impl FnMut(&Request) -> Reply + 'static) {
        self.world().web.server = Some(Box::new(server));
    }

    /// The requests that arrived since this was last called.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.world().web.requests)
    }
}

impl Web {
    fn answer(&mut self, request: Request) -> Reply {
        let (line, bare) = (request.line(), format!("{} {}", request.method, request.path()));
        let find = |line: &str| self.routes.iter().position(|route| route.line == line);
        let reply = match (find(&line).or_else(|| find(&bare)), &mut self.server) {
            (Some(position), _) => {
                let route = &mut self.routes[position];
                route.last = route.waiting.pop_front().unwrap_or_else(|| route.last.clone());
                route.last.clone()
            }
            (None, Some(server)) => server(&request),
            (None, None) => panic!("nothing answers `{line}`: add `host.on({bare:?}, …)`"),
        };
        self.requests.push(request);
        reply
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
    /// Such as `GET`.
    pub fn method(&self) -> &str {
        &self.method
    }

    /// The whole URL.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// The path, as it is escaped.
    pub fn path(&self) -> &str {
        let after_scheme = self.url.split_once("://").map_or("", |(_, rest)| rest);
        let before_query = after_scheme.split_once('?').map_or(after_scheme, |(before, _)| before);
        before_query.find('/').map_or("/", |start| &before_query[start..])
    }

    /// The first parameter with this name in the query, unescaped.
    pub fn query(&self, name: &str) -> Option<String> {
        let unescape = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let mut pairs = self.url.split_once('?')?.1.split('&').map(|pair| pair.split_once('=').unwrap_or((pair, "")));
        pairs.find(|(own, _)| unescape(own) == name).map(|(_, value)| unescape(value))
    }

    /// The header with this name. Repeats are joined with `, `.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }

    /// The body.
    pub fn body(&self) -> &[u8] {
        &self.body
    }

    /// The body, which must be JSON.
    #[track_caller]
    pub fn json(&self) -> Json {
        match serde_json::from_slice(&self.body) {
            Ok(json) => json,
            Err(error) => panic!("the body of `{}` is not JSON: {error}", self.line()),
        }
    }

    /// Whether the host may repeat it, because of its method or because the provider says so.
    pub fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }

    fn line(&self) -> String {
        let query = self.url.find('?').map_or("", |start| &self.url[start..]);
        format!("{} {}{query}", self.method, self.path())
    }
}

/// What a server answers.
#[derive(Debug, Clone)]
#[must_use]
pub struct Reply(Option<Response>);

impl Reply {
    /// A reply with this body, and no headers.
    pub fn text(status: u16, body: impl Into<Vec<u8>>) -> Self {
        Self(Some(Response { status, headers: Vec::new(), body: body.into() }))
    }

    /// A reply in JSON.
    pub fn json(status: u16, body: Json) -> Self {
        Self::text(status, body.to_string()).header("content-type", "application/json")
    }

    /// None at all: the request arrives, but its [outcome is unknown](crate::Error::is_outcome_unknown).
    pub fn lost() -> Self {
        Self(None)
    }

    /// Adds a header.
    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.0.iter_mut().for_each(|response| response.headers.push((name.to_ascii_lowercase(), value.to_owned())));
        self
    }
}

pub(crate) mod imports {
    use std::cell::RefCell;

    use base64::prelude::*;

    pub(crate) use crate::__private::bindings::bulkhead::provider::http::{Failure, Response};
    use crate::testing::world::{error, with};
    use crate::wit::{tls, types};

    /// The request so far, or the first mistake in it.
    pub(crate) struct Request(RefCell<Result<super::Request, types::Error>>);

    impl Request {
        pub(crate) fn new(method: &str, url: &str) -> Self {
            let (is_idempotent, headers, body) = (matches!(method, "GET" | "HEAD" | "OPTIONS"), vec![], vec![]);
            Self(RefCell::new(match url.split_once("://") {
                Some(("http" | "https", _)) => {
                    Ok(super::Request { method: method.to_owned(), url: url.to_owned(), headers, body, is_idempotent })
                }
                _ => Err(error("invalid", format!("{url:?} is not an http or https URL"))),
            }))
        }

        pub(crate) fn header(&self, name: &str, value: &str) {
            if let Ok(request) = &mut *self.0.borrow_mut() {
                match request.headers.iter_mut().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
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
            self.attach(name, secret, |text| text.trim().to_owned());
        }

        pub(crate) fn bearer(&self, token: &str) {
            self.attach("authorization", token, |token| format!("Bearer {}", token.trim()));
        }

        pub(crate) fn basic(&self, user: Option<&str>, password: &str) {
            let user = user.map(|user| format!("{user}:")).unwrap_or_default();
            self.attach("authorization", password, |text| format!("Basic {}", BASE64_STANDARD.encode(user + text)));
        }

        pub(crate) fn oauth(&self, _: &str, client_id: &str, secret: &str, _: &[(String, String)]) {
            self.attach("authorization", secret, |_| format!("Bearer oauth:{client_id}"));
        }

        pub(crate) fn sigv4(&self, service: &str, region: &str) {
            self.replace("authorization", &format!("AWS4-HMAC-SHA256 {region}/{service}"));
        }

        fn replace(&self, name: &str, value: &str) {
            if let Ok(request) = &mut *self.0.borrow_mut() {
                request.headers.retain(|(own, _)| !own.eq_ignore_ascii_case(name));
            }
            self.header(name, value);
        }

        fn attach(&self, name: &str, secret: &str, value: impl FnOnce(&str) -> String) {
            match with(|world| world.secret(secret).map(|(text, _)| value(text))) {
                Ok(value) => self.replace(name, &value),
                Err(error) => *self.0.borrow_mut() = Err(error),
            }
        }
    }

    pub(crate) fn aws_region() -> Result<Option<String>, types::Error> {
        Ok(None)
    }

    pub(crate) fn send(request: Request, body: &[u8]) -> Result<Response, Failure> {
        let request = super::Request { body: body.to_vec(), ..request.0.into_inner().map_err(Failure::NotSent)? };
        let line = request.line();
        with(|world| {
            world.attempt(line.clone()).map_err(Failure::NotSent)?;
            let lost = || Failure::OutcomeUnknown(error("io", format!("the answer to `{line}` was lost")));
            world.web.answer(request).0.ok_or_else(lost)
        })
    }
}
