//! Builds, signs and sends the requests to one container of the blob service.

use std::time::Duration;

use bulkhead_net::azure::Account;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::time::timeout;

use super::encryption::EncryptionHeaders;
use crate::StateError;
use crate::remote::{Client, Request, Response, Retry, content_md5};

/// The newest version of the API that every cloud has, Azure Stack included. It has everything that the backend uses.
const API_VERSION: &str = "2019-07-07";
const ENCODED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const ENCODED_IN_PATH: &AsciiSet = &ENCODED_IN_QUERY.remove(b'/');

/// A container, with the credentials and the settings that all requests to it share.
pub(super) struct Container {
    pub(super) account: Account,
    pub(super) name: String,
    pub(super) client: Client,
    pub(super) encryption: EncryptionHeaders,
    /// The location of the state, for messages.
    pub(super) location: String,
    /// The user's time limit on one request with all its retries.
    pub(super) timeout: Duration,
}

/// A request that is being built. It is retried after any transient failure, so it must be idempotent.
pub(super) struct RequestBuilder<'a> {
    container: &'a Container,
    /// The purpose of the request, as a verb for errors.
    pub(super) action: &'static str,
    builder: http::request::Builder,
    path: String,
    /// The query's parameters, each as an encoded `name=value`.
    query: Vec<String>,
    body: Bytes,
}

impl Container {
    /// Starts a request about a blob or, if `blob_name` is empty, about the container.
    pub(super) fn request(&self, action: &'static str, method: Method, blob_name: &str) -> RequestBuilder<'_> {
        let separator = if blob_name.is_empty() { "" } else { "/" };
        let path = format!("{}{separator}{}", self.name, utf8_percent_encode(blob_name, ENCODED_IN_PATH));
        let builder = http::Request::builder().method(method).header("x-ms-version", API_VERSION);
        RequestBuilder { container: self, action, builder, path, query: Vec::new(), body: Bytes::new() }
    }

    /// Returns a blob's content, or `None` if the blob certainly does not exist.
    pub(super) async fn get_blob(&self, action: &'static str, name: &str) -> Result<Option<Bytes>, StateError> {
        let response = self.request(action, Method::GET, name).send().await?;
        let response = self.require_success_or_missing(action, response)?;
        Ok(response.map(|response| response.body))
    }

    /// Creates or replaces a blob that has no lease.
    pub(super) async fn put_blob(
        &self,
        action: &'static str,
        name: &str,
        content_type: &str,
        content: Bytes,
    ) -> Result<(), StateError> {
        let response = self.request(action, Method::PUT, name).upload(content_type, content).send().await?;
        self.require_success(action, response)?;
        Ok(())
    }

    /// Returns `response` if it is a success, and otherwise the error that it stands for.
    pub(super) fn require_success(&self, action: &'static str, response: Response) -> Result<Response, StateError> {
        if response.status.is_success() { Ok(response) } else { Err(self.unexpected_response(action, &response)) }
    }

    /// Returns `response` if it is a success, and `None` if it says that the blob does not exist. Anything else is an
    /// error, a missing container included.
    pub(super) fn require_success_or_missing(
        &self,
        action: &'static str,
        response: Response,
    ) -> Result<Option<Response>, StateError> {
        if error_code(&response) == "BlobNotFound" {
            return Ok(None);
        }
        self.require_success(action, response).map(Some)
    }

    /// Returns the error for a failed response. It quotes only the error code, because the service's details may repeat
    /// what was signed.
    fn unexpected_response(&self, action: &'static str, response: &Response) -> StateError {
        let code = error_code(response);
        let advice = match code {
            "ContainerNotFound" => " (create the container first)",
            "AuthenticationFailed" | "AuthorizationFailure" => " (check the key or token, the clock and the firewall)",
            "AuthorizationPermissionMismatch" => " (Bulkhead needs permission to read, write, delete and list blobs)",
            "KeyBasedAuthenticationNotPermitted" => " (set `use_azuread_auth`)",
            "BlobUsesCustomerSpecifiedEncryption" => {
                " (set the `customer_provided_key` or `encryption_scope` that it has)"
            }
            "BlobDoesNotUseCustomerSpecifiedEncryption" => {
                " (pull the state without the key, and push it to a new `key`)"
            }
            _ => "",
        };
        self.client.unexpected_response(action, response, &format!("{code}{advice}"))
    }
}

impl RequestBuilder<'_> {
    pub(super) fn query(mut self, name: &str, value: &str) -> Self {
        self.query.push(format!("{name}={}", utf8_percent_encode(value, ENCODED_IN_QUERY)));
        self
    }

    pub(super) fn header(mut self, name: &'static str, value: &str) -> Self {
        self.builder = self.builder.header(name, value);
        self
    }

    pub(super) fn headers(mut self, headers: &HeaderMap) -> Self {
        for (name, value) in headers {
            self.builder = self.builder.header(name, value);
        }
        self
    }

    /// Makes the request an upload of a whole blob.
    pub(super) fn upload(mut self, content_type: &str, body: Bytes) -> Self {
        self.builder = self
            .builder
            .header("x-ms-blob-type", "BlockBlob")
            .header("content-type", content_type)
            .header("content-md5", content_md5(&body));
        self.body = body;
        self
    }

    /// Signs and sends the request, and returns the response, whatever its status.
    pub(super) async fn send(self) -> Result<Response, StateError> {
        let container = self.container;
        let action = self.action;
        let request = self.build_and_sign().await?;
        match timeout(container.timeout, container.client.send(action, &request, Retry::Idempotent)).await {
            Ok(result) => result,
            Err(_) => {
                let cause = format!("no answer in {:?} (`timeout_seconds`)", container.timeout);
                Err(StateError::Unanswered { action, location: container.location.clone(), cause })
            }
        }
    }

    async fn build_and_sign(self) -> Result<Request, StateError> {
        let Self { container, action, builder, path, query, body } = self;
        let malformed = || StateError::Refused {
            action,
            location: container.location.clone(),
            cause: "the request is malformed".into(),
        };

        let endpoint = container.account.endpoint().await?.as_str().trim_end_matches('/');
        let separator = if query.is_empty() { "" } else { "?" };
        let uri = format!("{endpoint}/{path}{separator}{}", query.join("&"));
        let request = builder.uri(uri).body(()).map_err(|_| malformed())?;
        let (mut parts, ()) = request.into_parts();
        if parts.method == Method::PUT {
            parts.headers.insert("content-length", HeaderValue::from(body.len()));
        }
        // Leases, listings and deletes touch neither a blob's content nor its metadata, so they need no encryption key.
        let is_lease_or_listing = query.iter().any(|parameter| parameter == "comp=lease" || parameter == "comp=list");
        if !is_lease_or_listing {
            match parts.method {
                Method::GET | Method::HEAD => parts.headers.extend(container.encryption.for_reads.clone()),
                Method::PUT => parts.headers.extend(container.encryption.for_writes.clone()),
                _ => {}
            }
        }

        container.account.sign(&mut parts).await?;
        let url = parts.uri.to_string().parse().map_err(|_| malformed())?;
        Ok(Request { method: parts.method, url, headers: parts.headers, body })
    }
}

/// Returns the service's error code, such as `BlobNotFound`, or the empty string if the response has none.
pub(super) fn error_code(response: &Response) -> &str {
    response.header("x-ms-error-code").unwrap_or_default()
}
