//! A *hop* is a request to one URL that has been checked against the policy. Each redirect leads to another hop.

use bulkhead_model::codes;
use bulkhead_provider::audit::Access;
use bulkhead_provider::policy::{Effect, Endpoint};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::authorize::{Authorization, Outgoing};
use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::oauth_tokens::OAuthClient;
use crate::net::request::Request;
use crate::net::{GrantedEndpoint, TlsOptions};
use crate::operation::Operation;

/// The headers that route or frame a request. With these, a guest could carry a request past its grant.
const RESERVED_HEADERS: [&str; 6] = ["host", "connection", "content-length", "transfer-encoding", "upgrade", "te"];

/// A request that has been checked, on its way to one URL.
#[derive(Clone)]
pub(super) struct Hop {
    pub(super) request: Outgoing,
    pub(super) authorization: Authorization,
    /// Whether the request is safe to repeat.
    pub(super) is_idempotent: bool,
    /// Whether the host neither repeats the request nor follows its redirect.
    pub(super) is_single_attempt: bool,
    /// Whether the request follows the 303 of a write, which may be the only way to learn what that write made.
    pub(super) reads_result_of_write: bool,
}

impl Hop {
    /// Checks the method, the URL and the headers of a guest's `request`, and then its grants.
    pub(super) fn new(operation: &Operation, request: &Request, body: Bytes) -> Result<Self, HostError> {
        Self::checked(operation, request, body, None)
    }

    /// Returns the host's own request for a token of this OAuth `client`, with the form `body`.
    pub(super) fn for_token(
        operation: &Operation,
        client: &OAuthClient,
        tls: &TlsOptions,
        body: Bytes,
    ) -> Result<Self, HostError> {
        let request = Request::for_oauth_token(client.token_url.clone(), tls.clone());
        Self::checked(operation, &request, body, Some(client.client_secret.clone()))
    }

    fn checked(
        operation: &Operation,
        request: &Request,
        body: Bytes,
        oauth_secret: Option<String>,
    ) -> Result<Self, HostError> {
        operation.check_no_secret_in(request.method(), "the method of a request")?;
        let invalid_url = |error| HostError::invalid(format!("the URL is invalid: {error}"));
        let outgoing = Outgoing {
            method: parse_method(request.method())?,
            url: Url::parse(request.url()).map_err(invalid_url)?,
            headers: parse_headers(request.headers())?,
            body,
            tls: request.tls().clone(),
            credentials: request.credentials().to_vec(),
            oauth_secret,
        };
        Ok(Self {
            authorization: outgoing.authorize(operation, request.url())?,
            is_idempotent: request.is_idempotent() || outgoing.method.is_safe(),
            is_single_attempt: request.is_single_attempt(),
            reads_result_of_write: false,
            request: outgoing,
        })
    }

    pub(super) fn granted(&self) -> &GrantedEndpoint {
        &self.authorization.granted
    }

    /// Returns whether the journal has to treat the request as one that may change something. That does not depend on
    /// `allow.http_read`, so a mistake in that list cannot make the journal miss a change.
    pub(super) fn needs_journal(&self) -> bool {
        let is_plain_write = !self.request.method.is_safe() && self.request.oauth_secret.is_none();
        is_plain_write || self.authorization.effect == Effect::Change
    }

    /// Returns the request that `response` asks for instead of this one, if it is a redirect that can be followed.
    pub(super) fn redirect(&self, response: &Response, operation: &Operation) -> Result<Option<Self>, HostError> {
        if self.is_single_attempt {
            return Ok(None);
        }
        let Some(location) = find_header(response, "location") else { return Ok(None) };
        let mut next = match response.status {
            307 | 308 => self.clone(),
            301..=303 if self.request.method.is_safe() => self.clone(),
            // 303 says that the request was carried out, and where its result is. 301 and 302 say neither, so to
            // follow them with a GET, as browsers do, would pass a write off as a success.
            // A DELETE has no result, and its 303 cannot be told from one to a login page. Only a read can tell.
            303 if self.request.method != Method::DELETE => self.to_read_of_result(),
            _ => return Ok(None),
        };

        let from = self.granted().endpoint();
        let request = &mut next.request;
        let invalid_url = |_| HostError::new(codes::IO, format!("{from} redirected to an invalid URL"));
        request.url = self.request.url.join(location).map_err(invalid_url)?;
        let leaves_origin = Endpoint::from_url(&request.url).as_ref() != Some(from);
        if leaves_origin {
            request.headers = headers_for_other_origin(&request.headers);
            request.tls = request.tls.without_identity();
            request.credentials.clear();
        }

        let after_redirect =
            |error: HostError| HostError { message: format!("{from} redirected, and {error}"), ..error };
        next.authorization = request.authorize(operation, request.url.as_str()).map_err(after_redirect)?;
        if leaves_origin && !request.body.is_empty() {
            let to = next.authorization.granted.endpoint();
            let message = format!("{from} redirected to {to}, and a request's body is not sent to another origin");
            let denial = HostError::denied(message).hint("configure the provider with the final address");
            operation.audit_denial(&denial, || next.access(operation));
            return Err(denial);
        }
        Ok(Some(next))
    }

    /// Describes this request for the audit log.
    pub(super) fn access(&self, operation: &Operation) -> Access {
        let url = self.request.printable_url(operation, self.granted().endpoint());
        self.request.allowed_access(operation, url, &self.authorization)
    }

    /// Returns the GET request with which the result of this write is read after a 303.
    fn to_read_of_result(&self) -> Self {
        let mut read = Self { is_idempotent: true, reads_result_of_write: true, ..self.clone() };
        read.request.method = Method::GET;
        read.request.body = Bytes::new();
        read.request.headers.remove(header::CONTENT_TYPE);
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
