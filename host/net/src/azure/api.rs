//! Requests to the Azure services that hand out tokens, keys and endpoints. All of them respond in JSON.

use std::time::Duration;

use bulkhead_model::Diagnostic;
use http::{Method, StatusCode};
use reqsign_core::Context;
use reqwest::Url;
use serde_json::Value as Json;
use url::{Host, form_urlencoded};

use super::error::{invalid, request_failed};
use crate::credential_context::describe_error;

/// The JSON pointers at which the different services put the message of an error.
const ERROR_MESSAGE_POINTERS: [&str; 3] = ["/error_description", "/error/message", "/message"];

/// A request that changes nothing, and so may be repeated.
pub(super) struct ApiRequest {
    /// The purpose of the request, in words that can follow "cannot" in an error.
    purpose: &'static str,
    method: Method,
    url: Url,
    headers: Vec<(&'static str, String)>,
    body: String,
    /// The texts to redact if an error quotes them.
    secrets: Vec<String>,
}

/// The JSON that a service or the Azure CLI returned. It holds secrets.
pub(super) struct ApiResponse {
    /// The purpose of the request, in words that can follow "cannot" in an error.
    purpose: &'static str,
    json: Json,
}

impl ApiRequest {
    pub(super) fn new(purpose: &'static str, method: Method, url: &Url) -> Self {
        Self { purpose, method, url: url.clone(), headers: Vec::new(), body: String::new(), secrets: Vec::new() }
    }

    /// Appends `segments` to the path of the URL.
    pub(super) fn path<'a>(mut self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        if let Ok(mut path) = self.url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self
    }

    /// Adds a query parameter, unless the user's URL has it already.
    pub(super) fn query(mut self, name: &str, value: &str) -> Self {
        if !self.url.query_pairs().any(|(existing, _)| existing == name) {
            self.url.query_pairs_mut().append_pair(name, value);
        }
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(super) fn bearer_token(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}")).redact(token)
    }

    pub(super) fn form<'a>(mut self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        self.body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.header("content-type", "application/x-www-form-urlencoded")
    }

    /// Keeps `secret` out of errors, both as it is and in the encoding of a form.
    pub(super) fn redact(mut self, secret: &str) -> Self {
        self.secrets.push(secret.into());
        self.secrets.push(form_urlencoded::byte_serialize(secret.as_bytes()).collect());
        self
    }

    pub(super) async fn send(self, context: &Context) -> Result<ApiResponse, Diagnostic> {
        let mut cause = match context.http_send(self.to_http()?).await {
            Ok(http_response) => {
                let response = ApiResponse::parse(self.purpose, http_response.body());
                if http_response.status().is_success() {
                    return Ok(response);
                }
                self.describe_refusal(http_response.status(), &response)
            }
            Err(error) => describe_error(&error),
        };
        for secret in &self.secrets {
            cause = cause.replace(secret, "(secret)");
        }
        Err(request_failed(self.purpose, &cause))
    }

    fn to_http(&self) -> Result<http::Request<bytes::Bytes>, Diagnostic> {
        let mut builder = http::Request::builder().method(&self.method).uri(self.url.as_str());
        if self.method == Method::POST {
            builder = builder.header("content-length", self.body.len());
        }
        for (name, value) in &self.headers {
            builder = builder.header(*name, value);
        }
        let body = self.body.clone().into();
        builder.body(body).map_err(|_| request_failed(self.purpose, "a token has invalid characters"))
    }

    fn describe_refusal(&self, status: StatusCode, response: &ApiResponse) -> String {
        let host = self.url.host_str().unwrap_or_default();
        match ERROR_MESSAGE_POINTERS.iter().find_map(|pointer| response.json.pointer(pointer)?.as_str()) {
            Some(message) => format!("{host} answered {status}: {message}"),
            None => format!("{host} answered {status}"),
        }
    }
}

impl ApiResponse {
    /// Parses `body`. A body that is not JSON counts as having no fields.
    pub(super) fn parse(purpose: &'static str, body: &[u8]) -> Self {
        Self { purpose, json: serde_json::from_slice(body).unwrap_or_default() }
    }

    /// Returns the string at a JSON pointer, and fails if it is missing or empty.
    pub(super) fn string(&self, pointer: &str) -> Result<String, Diagnostic> {
        match self.json.pointer(pointer).and_then(Json::as_str) {
            Some(text) if !text.is_empty() => Ok(text.into()),
            _ => Err(request_failed(self.purpose, &format!("the response has no field `{pointer}`"))),
        }
    }

    /// Returns a field that holds a number of seconds. Some services write that number as a string.
    pub(super) fn seconds(&self, name: &str) -> Option<Duration> {
        let seconds = match &self.json[name] {
            Json::String(text) => text.parse().ok()?,
            other => other.as_u64()?,
        };
        Some(Duration::from_secs(seconds))
    }
}

/// Parses an HTTP or HTTPS URL. The error calls it by its `description` and does not quote it, as it may hold a secret.
pub(super) fn parse_url(description: &str, text: &str) -> Result<Url, Diagnostic> {
    match Url::parse(text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(url),
        _ => Err(invalid(format!("{description} is not an HTTP or HTTPS URL"))),
    }
}

/// Parses a URL that secrets will be sent to, which must use HTTPS unless its host is loopback.
pub(super) fn parse_secure_url(description: &str, text: &str) -> Result<Url, Diagnostic> {
    let url = parse_url(description, text)?;
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        Some(Host::Domain(name)) => name == "localhost",
        None => false,
    };
    if url.scheme() == "https" || is_loopback {
        return Ok(url);
    }
    Err(invalid(format!("{description} must use HTTPS, since credentials are sent to it")))
}
