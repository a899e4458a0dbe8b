//! Between the terms of `wasi:http` and those of an exchange.

use bulkhead_model::codes;
use http::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;

use crate::bindings::types;
use crate::error::HostError;
use crate::net::request::{Credential, LARGEST_HEAD, Request, TEXT_COST};

/// Lists the headers whose values end in the pointer of a secret. It is not sent. A guest has to
/// ask, so that text which it merely passes on is never taken for a pointer.
const SECRETS: &str = "bulkhead-secrets";

/// The outer error ends the guest, and the inner one only its request.
pub(super) fn request(
    outgoing: &HostOutgoingRequest,
    options: &RequestOptions,
) -> wasmtime::Result<Result<Request, HostError>> {
    let scheme = match &outgoing.scheme {
        Some(Scheme::Http) => "http",
        Some(Scheme::Https) | None => "https",
        Some(Scheme::Other(scheme)) => scheme,
    };
    let Some(authority) = &outgoing.authority else { return Ok(Err(HostError::invalid("the URL has no host"))) };
    let method: http::Method = outgoing.method.clone().try_into()?;
    let url = format!("{scheme}://{authority}{}", outgoing.path_with_query.as_deref().unwrap_or_default());
    let method = method.to_string();
    let size = Request::default().grow([&method, &url])?.size;
    // The guest gets no byte of a response before the last has come.
    let timeout = options.first_byte_timeout.map(|time| time + options.connect_timeout.unwrap_or_default());
    let mut request = Request { method, url, size, timeout, ..Request::default() };

    for (name, value) in outgoing.headers.iter().filter(|(name, _)| *name != CONTENT_LENGTH) {
        let Ok(value) = String::from_utf8(value.as_bytes().to_vec()) else {
            return Ok(Err(HostError::invalid(format!("the header `{name}` is not UTF-8"))));
        };
        let name = name.to_string();
        request.grow([&name, &value])?.headers.push((name, value));
    }
    Ok(with_secrets(request))
}

fn with_secrets(mut request: Request) -> Result<Request, HostError> {
    let lists: Vec<_> = request.headers.extract_if(.., |(name, _)| name == SECRETS).collect();
    for wanted in lists.iter().flat_map(|(_, list)| list.split(',')).map(str::trim) {
        let header = request.headers.extract_if(.., |(name, _)| name.eq_ignore_ascii_case(wanted)).next();
        let credential = header.and_then(|(name, mut prefix)| {
            let secret = prefix.split_off(prefix.find('/')?);
            Some(Credential::Header { name, prefix, secret })
        });
        let missing = || HostError::invalid(format!("`{SECRETS}` lists {wanted:?}, but no such header has a pointer"));
        request.credentials.push(credential.ok_or_else(missing)?);
    }
    Ok(request)
}

/// The host keeps these for as long as the guest has a handle to them, so they must be small.
pub(super) fn headers(headers: Vec<(String, String)>) -> Result<HeaderMap, HostError> {
    if headers.iter().map(|(name, value)| name.len() + value.len() + 2 * TEXT_COST).sum::<usize>() > LARGEST_HEAD {
        let message = format!("a response's headers are over the limit of {} KiB", LARGEST_HEAD >> 10);
        return Err(HostError::new(codes::LIMIT, message));
    }
    let parse = |(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    Ok(headers.into_iter().filter_map(parse).collect())
}

pub(super) fn error_code(error: types::Error) -> ErrorCode {
    match &*error.code {
        codes::DENIED => ErrorCode::HttpRequestDenied,
        codes::CONNECT => ErrorCode::DestinationUnavailable,
        codes::TIMEOUT => ErrorCode::HttpResponseTimeout,
        _ => ErrorCode::InternalError(Some(error.message)),
    }
}
