//! A request that has been checked against the grants, and the request that a redirect asks for in its place.

use bulkhead_model::codes;
use bulkhead_provider::policy::{Endpoint, Scheme};
use bytes::Bytes;
use reqwest::Method;
use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use url::Url;

use crate::bindings::http::Response;
use crate::error::HostError;
use crate::net::request::Request;
use crate::net::{Granted, TlsOptions};
use crate::scope::Scope;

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
    /// Whether it asks for the result of a write, which may be the only way to learn what that made.
    pub(super) reads_result: bool,
    pub(super) granted: Granted,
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
            reads_result: false,
        })
    }

    /// The request that `response` asks for instead, if it is a redirect that can be followed.
    pub(super) fn redirected(&self, response: &Response, scope: &Scope) -> Result<Option<Self>, HostError> {
        let Some(location) = header_of(response, "location") else { return Ok(None) };
        let mut next = self.clone();
        match response.status {
            307 | 308 => {}
            301..=303 if self.method.is_safe() => {}
            // 303 says that the request was carried out, and where its result is. 301 and 302 say neither, so to
            // follow them with a GET, as browsers do, would pass a write off as a success.
            // After a DELETE there is no result, and no telling it from a login page. Only a read can tell.
            303 if self.method != Method::DELETE => {
                next = Self {
                    method: Method::GET,
                    body: Bytes::new(),
                    idempotent: true,
                    is_change: false,
                    reads_result: true,
                    ..next
                };
                next.headers.remove(header::CONTENT_TYPE);
            }
            _ => return Ok(None),
        }
        let from = self.granted.endpoint();
        next.url = self
            .url
            .join(location)
            .map_err(|_| HostError::new(codes::IO, format!("{from} redirected to an invalid URL")))?;
        let blame = |error: HostError| HostError { message: format!("{from} redirected, and {error}"), ..error };
        next.granted = grant(scope, &next.url).map_err(blame)?;
        if next.granted.endpoint() != from {
            if !next.body.is_empty() {
                let to = next.granted.endpoint();
                let denial = format!("{from} redirected to {to}, and a request's body is not sent to another origin");
                return Err(HostError::denied(denial).hint("configure the provider with the final address"));
            }
            // The host cannot tell which of the guest's own headers are credentials too.
            let harmless = [header::ACCEPT, header::CONTENT_TYPE, header::USER_AGENT].into_iter();
            next.headers = harmless.filter_map(|name| Some((name.clone(), next.headers.get(name)?.clone()))).collect();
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

pub(super) fn header_of<'a>(response: &'a Response, wanted: &str) -> Option<&'a str> {
    response.headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.trim())
}
