//! A *hop* is a request to one URL that has been checked against the policy. Each redirect leads to another hop.

use bulkhead_model::codes;
use bulkhead_provider::policy::{Endpoint, Scheme};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::request::Request;
use crate::net::{GrantedEndpoint, TlsOptions};
use crate::scope::ConfigScope;

/// The headers that route or frame a request. With these, a guest could carry a request past its grant.
const RESERVED_HEADERS: [&str; 6] = ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te"];

/// A request that has been checked, on its way to one URL.
#[derive(Clone)]
pub(super) struct Hop {
    pub(super) method: Method,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) body: Bytes,
    pub(super) tls: TlsOptions,
    /// Whether the request is safe to repeat.
    pub(super) is_idempotent: bool,
    /// Whether the request may change something.
    pub(super) is_change: bool,
    /// Whether the request follows the 303 of a write, which may be the only way to learn what that write made.
    pub(super) reads_result_of_write: bool,
    pub(super) granted: GrantedEndpoint,
}

impl Hop {
    /// Checks the method, the URL and the headers of a guest's `request`, and the grant for its endpoint.
    pub(super) fn new(scope: &ConfigScope, request: &Request, body: Bytes) -> Result<Self, HostError> {
        let method = parse_method(request.method())?;
        let url =
            Url::parse(request.url()).map_err(|error| HostError::invalid(format!("the URL is invalid: {error}")))?;
        let headers = parse_headers(request.headers())?;
        let granted = check_url(scope, &url)?;
        Ok(Self {
            is_idempotent: request.is_idempotent() || method.is_safe(),
            is_change: !method.is_safe(),
            reads_result_of_write: false,
            method,
            url,
            headers,
            body,
            tls: request.tls().clone(),
            granted,
        })
    }

    /// Returns the request that `response` asks for instead of this one, if it is a redirect that can be followed.
    pub(super) fn redirect(&self, response: &Response, scope: &ConfigScope) -> Result<Option<Self>, HostError> {
        let Some(location) = find_header(response, "location") else { return Ok(None) };
        let mut next = match response.status {
            307 | 308 => self.clone(),
            301..=303 if self.method.is_safe() => self.clone(),
            // 303 says that the request was carried out, and where its result is. 301 and 302 say neither, so to
            // follow them with a GET, as browsers do, would pass a write off as a success.
            // A DELETE has no result, and its 303 cannot be told from one to a login page. Only a read can tell.
            303 if self.method != Method::DELETE => self.to_read_of_result(),
            _ => return Ok(None),
        };

        let from = self.granted.endpoint();
        let Ok(url) = self.url.join(location) else {
            return Err(HostError::new(codes::IO, format!("{from} redirected to an invalid URL")));
        };
        next.granted = check_url(scope, &url)
            .map_err(|error| HostError { message: format!("{from} redirected, and {error}"), ..error })?;
        next.url = url;

        let to = next.granted.endpoint();
        if to != from {
            if !next.body.is_empty() {
                let message = format!("{from} redirected to {to}, and a request's body is not sent to another origin");
                return Err(HostError::denied(message).hint("configure the provider with the final address"));
            }
            next.headers = headers_for_other_origin(&next.headers);
            next.tls = self.tls.without_identity();
        }
        Ok(Some(next))
    }

    /// Returns the GET request with which the result of this write is read after a 303.
    fn to_read_of_result(&self) -> Self {
        let mut read = Self {
            method: Method::GET,
            body: Bytes::new(),
            is_idempotent: true,
            is_change: false,
            reads_result_of_write: true,
            ..self.clone()
        };
        read.headers.remove(header::CONTENT_TYPE);
        read
    }
}

/// Returns the few `headers` that may follow a redirect to another origin. The host cannot tell which of a guest's
/// other headers are credentials.
fn headers_for_other_origin(headers: &HeaderMap) -> HeaderMap {
    let mut kept = HeaderMap::new();
    for name in [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT] {
        if let Some(value) = headers.get(&name) {
            kept.insert(name, value.clone());
        }
    }
    kept
}

/// Checks that `url` is an HTTP URL, and that the policy grants its endpoint.
fn check_url(scope: &ConfigScope, url: &Url) -> Result<GrantedEndpoint, HostError> {
    match Endpoint::from_url(url) {
        Some(endpoint) if endpoint.scheme != Scheme::Tcp => scope.check_endpoint(endpoint),
        _ => Err(HostError::invalid("the URL must start with http:// or https:// and a host")),
    }
}

/// Parses a method that a guest may use. TRACE would echo credentials back, and CONNECT would tunnel past the grant.
fn parse_method(text: &str) -> Result<Method, HostError> {
    match text.to_uppercase().parse::<Method>() {
        Ok(method) if method != Method::TRACE && method != Method::CONNECT => Ok(method),
        _ => Err(HostError::invalid(format!("cannot send a {text:?} request"))),
    }
}

fn parse_headers(pairs: &[(String, String)]) -> Result<HeaderMap, HostError> {
    let mut headers = HeaderMap::new();
    for (name, value) in pairs {
        let name = parse_header_name(name)?;
        let Ok(value) = HeaderValue::from_str(value) else {
            return Err(HostError::invalid(format!("the header `{name}` has a line break or control character")));
        };
        headers.append(name, value);
    }
    Ok(headers)
}

/// Parses the name of a header that a guest may set.
pub(super) fn parse_header_name(name: &str) -> Result<HeaderName, HostError> {
    let name: HeaderName = name.parse().map_err(|_| HostError::invalid(format!("{name:?} is not a header name")))?;
    if RESERVED_HEADERS.contains(&name.as_str()) || name.as_str().starts_with("proxy-") {
        return Err(HostError::invalid(format!("only the host sets the header `{name}`")));
    }
    Ok(name)
}

/// Returns the trimmed value of the first header with this `name`, which must be in lower case.
pub(super) fn find_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    let (_, value) = response.headers.iter().find(|(other, _)| other == name)?;
    Some(value.trim())
}
