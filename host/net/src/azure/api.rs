//! Requests to the services that hand out tokens, keys and endpoints, all of which answer in JSON.

use std::time::Duration;

use bulkhead_model::{Diagnostic, codes, printable};
use http::Method;
use reqsign_core::Context;
use reqwest::Url;
use serde_json::Value as Json;
use url::{Host, form_urlencoded};

use super::invalid;
use crate::credential_context::explain;

/// A request that changes nothing, and so may be repeated.
pub(super) struct Call {
    /// What it is for, to follow "cannot".
    purpose: &'static str,
    method: Method,
    url: Url,
    headers: Vec<(&'static str, String)>,
    body: String,
    /// What must not be shown if the service quotes it.
    secrets: Vec<String>,
}

/// What a service or a command said. It holds secrets.
pub(super) struct Answer {
    pub(super) purpose: &'static str,
    pub(super) json: Json,
}

impl Call {
    pub(super) fn new(purpose: &'static str, method: Method, url: &Url) -> Self {
        let (headers, body, secrets) = Default::default();
        Self { purpose, method, url: url.clone(), headers, body, secrets }
    }

    pub(super) fn path<'a>(mut self, segments: impl IntoIterator<Item = &'a str>) -> Self {
        if let Ok(mut path) = self.url.path_segments_mut() {
            path.pop_if_empty().extend(segments);
        }
        self
    }

    /// Adds a parameter, unless the user's URL has it already.
    pub(super) fn query(mut self, name: &str, value: &str) -> Self {
        if !self.url.query_pairs().any(|(own, _)| own == name) {
            self.url.query_pairs_mut().append_pair(name, value);
        }
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.headers.push((name, value.into()));
        self
    }

    pub(super) fn bearer(self, token: &str) -> Self {
        self.header("authorization", &format!("Bearer {token}")).hiding(token)
    }

    pub(super) fn form<'a>(self, fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Self { body, ..self }.header("content-type", "application/x-www-form-urlencoded")
    }

    pub(super) fn hiding(mut self, secret: &str) -> Self {
        self.secrets.extend([secret.into(), form_urlencoded::byte_serialize(secret.as_bytes()).collect()]);
        self
    }

    pub(super) async fn send(self, context: &Context) -> Result<Answer, Diagnostic> {
        let cause = match context.http_send(self.request()?).await {
            Ok(response) => {
                let (status, json) = (response.status(), serde_json::from_slice(response.body()).unwrap_or_default());
                if status.is_success() {
                    return Ok(Answer { purpose: self.purpose, json });
                }
                let said = ["/error_description", "/error/message", "/message"];
                let said = said.iter().find_map(|at| json.pointer(at)?.as_str()).map(|text| format!(": {text}"));
                format!("{} answered {status}{}", self.url.host_str().unwrap_or_default(), said.unwrap_or_default())
            }
            Err(error) => explain(&error),
        };
        let cause = self.secrets.iter().fold(cause, |cause, secret| cause.replace(secret, "(secret)"));
        Err(failed(self.purpose, &cause))
    }

    fn request(&self) -> Result<http::Request<bytes::Bytes>, Diagnostic> {
        let mut request = http::Request::builder().method(&self.method).uri(self.url.as_str());
        if self.method == Method::POST {
            request = request.header("content-length", self.body.len());
        }
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, value));
        request.body(self.body.clone().into()).map_err(|_| failed(self.purpose, "a token has invalid characters"))
    }
}

impl Answer {
    /// The string at a JSON pointer.
    pub(super) fn text(&self, pointer: &str) -> Result<String, Diagnostic> {
        let text = self.json.pointer(pointer).and_then(Json::as_str).filter(|text| !text.is_empty());
        text.map(Into::into).ok_or_else(|| failed(self.purpose, &format!("the answer has no `{pointer}`")))
    }

    /// A field in seconds, which some services write as a string.
    pub(super) fn seconds(&self, name: &str) -> Option<Duration> {
        let field = &self.json[name];
        field.as_u64().or_else(|| field.as_str()?.parse().ok()).map(Duration::from_secs)
    }
}

pub(super) fn failed(purpose: &str, cause: &str) -> Diagnostic {
    let cause = cause.trim().lines().next().unwrap_or_default();
    Diagnostic::error(format!("cannot {purpose}: {}", printable(cause))).code(codes::DENIED)
}

/// The error does not quote the text, which may hold a secret.
pub(super) fn url(what: &str, text: &str) -> Result<Url, Diagnostic> {
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| invalid(format!("{what} is not an HTTP or HTTPS URL")))
}

/// A URL that a secret may be sent to.
pub(super) fn secure_url(what: &str, text: &str) -> Result<Url, Diagnostic> {
    let url = url(what, text)?;
    let is_loopback = match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    };
    if url.scheme() == "https" || is_loopback {
        return Ok(url);
    }
    Err(invalid(format!("{what} must use HTTPS, since credentials are sent to it")))
}
