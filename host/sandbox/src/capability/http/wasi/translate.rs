//! Converts between the types of `wasi:http` and those of Bulkhead's own `http` interface.

use bulkhead_model::codes;
use http::header::{CONTENT_LENGTH, HeaderMap, HeaderName, HeaderValue};
use wasmtime_wasi_http::RequestOptions;
use wasmtime_wasi_http::p2::bindings::http::types::{ErrorCode, Scheme};
use wasmtime_wasi_http::p2::types::HostOutgoingRequest;

use crate::bindings::types;
use crate::error::HostError;
use crate::net::request::{MAX_HEAD_BYTES, Request, pairs_size};

/// The header in which a guest lists those of its headers whose values end in the JSON pointer of a secret. It is not
/// sent. A guest has to list them, so that text which it merely passes on is never taken for a pointer.
const SECRETS_HEADER: &str = "bulkhead-secrets";

/// Converts the head of a request. The outer error ends the guest, and the inner one fails only the request.
pub(super) fn request_from_wasi(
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
    let mut request = Request::new(method.to_string(), url)?;
    // The guest gets no byte of a response before the last has come, so this timeout covers the whole request.
    if let Some(first_byte_timeout) = options.first_byte_timeout {
        request.set_timeout(first_byte_timeout + options.connect_timeout.unwrap_or_default());
    }

    for (name, value) in outgoing.headers.iter() {
        if name == CONTENT_LENGTH {
            continue;
        }
        let Ok(value) = String::from_utf8(value.as_bytes().to_vec()) else {
            return Ok(Err(HostError::invalid(format!("the header `{name}` is not UTF-8"))));
        };
        request.add_header(name.to_string(), value)?;
    }
    Ok(convert_secret_headers(request))
}

/// Turns each header that [`SECRETS_HEADER`] lists into a credential.
fn convert_secret_headers(mut request: Request) -> Result<Request, HostError> {
    for list in request.take_headers(SECRETS_HEADER) {
        for name in list.split(',').map(str::trim) {
            if !request.convert_header_to_credential(name) {
                let message = format!("`{SECRETS_HEADER}` lists {name:?}, but no such header has a pointer");
                return Err(HostError::invalid(message));
            }
        }
    }
    Ok(request)
}

/// Converts the headers of a response, and drops any that is not valid. The host keeps them for as long as the guest
/// has a handle to them, so they must be small.
pub(super) fn headers_to_wasi(headers: Vec<(String, String)>) -> Result<HeaderMap, HostError> {
    if pairs_size(&headers) > MAX_HEAD_BYTES {
        let message = format!("a response's headers are over the limit of {} KiB", MAX_HEAD_BYTES >> 10);
        return Err(HostError::new(codes::LIMIT, message));
    }
    let mut converted = HeaderMap::new();
    for (name, value) in headers {
        if let Ok(name) = HeaderName::try_from(name)
            && let Ok(value) = HeaderValue::try_from(value)
        {
            converted.append(name, value);
        }
    }
    Ok(converted)
}

pub(super) fn error_to_wasi(error: types::Error) -> ErrorCode {
    match error.code.as_str() {
        codes::DENIED => ErrorCode::HttpRequestDenied,
        codes::CONNECT => ErrorCode::DestinationUnavailable,
        codes::TIMEOUT => ErrorCode::HttpResponseTimeout,
        _ => ErrorCode::InternalError(Some(error.message)),
    }
}
