//! Requests to one container of the blob service.

use std::time::Duration;

use bulkhead_net::azure::Account;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use super::encryption::Encryption;
use crate::StateError;
use crate::remote::{Client, Repeat, Request, Response, content_md5};

/// The newest that every cloud has, Azure Stack included, with all that is used here.
const API_VERSION: &str = "2019-07-07";
const IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_PATH: &AsciiSet = &IN_QUERY.remove(b'/');

pub(super) struct Container {
    pub(super) account: Account,
    pub(super) name: String,
    pub(super) client: Client,
    pub(super) encryption: Encryption,
    /// Where the state is, for messages.
    pub(super) location: String,
    /// The user's limit on one request with its retries.
    pub(super) timeout: Duration,
}

/// A request in the making. It is repeated after a passing failure, so it must be safe to arrive twice.
pub(super) struct Call<'a> {
    container: &'a Container,
    /// What it is for, as a verb.
    action: &'static str,
    request: http::request::Builder,
    path: String,
    query: Vec<String>,
    body: Bytes,
}

impl Container {
    /// A request about a blob or, with no name, about the container.
    pub(super) fn call(&self, action: &'static str, method: Method, blob: &str) -> Call<'_> {
        let slash = if blob.is_empty() { "" } else { "/" };
        let path = format!("{}{slash}{}", self.name, utf8_percent_encode(blob, IN_PATH));
        let request = http::Request::builder().method(method).header("x-ms-version", API_VERSION);
        Call { container: self, action, request, path, query: Vec::new(), body: Bytes::new() }
    }

    /// The answer if it is a success, and otherwise the error that it means.
    pub(super) fn success(&self, action: &'static str, response: Response) -> Result<Response, StateError> {
        if response.status.is_success() { Ok(response) } else { Err(self.unexpected(action, &response)) }
    }

    /// The same, but nothing if the blob is definitely not there. A missing container is an error.
    pub(super) fn found(&self, action: &'static str, response: Response) -> Result<Option<Response>, StateError> {
        if code(&response) == "BlobNotFound" { Ok(None) } else { self.success(action, response).map(Some) }
    }

    /// Only the error's code is quoted. The service's details may repeat what was signed.
    pub(super) fn unexpected(&self, action: &'static str, response: &Response) -> StateError {
        let advice = match code(response) {
            "ContainerNotFound" => " (create the container first)",
            "AuthenticationFailed" | "AuthorizationFailure" => " (check the key or token, the clock and the firewall)",
            "AuthorizationPermissionMismatch" => " (it takes the right to read, write, delete and list blobs)",
            "KeyBasedAuthenticationNotPermitted" => " (set `use_azuread_auth`)",
            "BlobUsesCustomerSpecifiedEncryption" => {
                " (set the `customer_provided_key` or `encryption_scope` that it has)"
            }
            "BlobDoesNotUseCustomerSpecifiedEncryption" => {
                " (pull the state without the key, and push it to a new `key`)"
            }
            _ => "",
        };
        self.client.unexpected(action, response, &format!("{}{advice}", code(response)))
    }
}

impl Call<'_> {
    pub(super) fn query(mut self, name: &str, value: &str) -> Self {
        self.query.push(format!("{name}={}", utf8_percent_encode(value, IN_QUERY)));
        self
    }

    pub(super) fn header(self, name: &'static str, value: &str) -> Self {
        Self { request: self.request.header(name, value), ..self }
    }

    pub(super) fn headers(self, headers: &HeaderMap) -> Self {
        Self { request: headers.iter().fold(self.request, |all, (name, value)| all.header(name, value)), ..self }
    }

    /// Makes it the upload of a whole blob.
    pub(super) fn upload(self, content_type: &str, body: Bytes) -> Self {
        let call = self.header("x-ms-blob-type", "BlockBlob").header("content-type", content_type);
        Self { request: call.request.header("content-md5", content_md5(&body)), body, ..call }
    }

    /// Gives the answer, whatever its status.
    pub(super) async fn send(self) -> Result<Response, StateError> {
        let Self { container, action, request, path, query, body } = self;
        let location = || container.location.clone();
        let malformed =
            || StateError::Refused { action, location: location(), cause: "the request is malformed".into() };

        let endpoint = container.account.endpoint().await?.as_str().trim_end_matches('/');
        let mark = if query.is_empty() { "" } else { "?" };
        let request = request.uri(format!("{endpoint}/{path}{mark}{}", query.join("&"))).body(());
        let (mut head, ()) = request.map_err(|_| malformed())?.into_parts();
        if head.method == Method::PUT {
            head.headers.insert("content-length", HeaderValue::from(body.len()));
        }
        // Leases, listings and deletes touch neither a blob's content nor its metadata.
        let touches_contents = !query.iter().any(|parameter| parameter == "comp=lease" || parameter == "comp=list");
        match head.method {
            Method::GET | Method::HEAD if touches_contents => head.headers.extend(container.encryption.reading.clone()),
            Method::PUT if touches_contents => head.headers.extend(container.encryption.writing.clone()),
            _ => {}
        }
        container.account.sign(&mut head).await?;
        let url = head.uri.to_string().parse().map_err(|_| malformed())?;
        let request = Request { method: head.method, url, headers: head.headers, body };

        let sent = timeout(container.timeout, container.client.send(action, &request, Repeat::Freely)).await;
        sent.unwrap_or_else(|_| {
            let cause = format!("no answer in {:?} (`timeout_seconds`)", container.timeout);
            Err(StateError::Unanswered { action, location: location(), cause })
        })
    }
}

/// The service's name for what went wrong, or nothing.
pub(super) fn code(response: &Response) -> &str {
    response.header("x-ms-error-code").unwrap_or_default()
}
