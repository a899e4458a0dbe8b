//! Sends requests to the state's server in the form that Terraform's `http` backend uses.

use bulkhead_net::retry::RetryPolicy;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

use crate::StateError;
use crate::remote::{Client, Request, Response, Retry, content_md5};

const BASE64_MD5_LENGTH: usize = 24;

/// The server of one state, with the settings that all requests to it share.
pub(super) struct Server {
    pub(super) client: Client,
    /// The state's address without its credentials and its query, for messages.
    pub(super) location: String,
    /// The headers that every request carries.
    pub(super) headers: HeaderMap,
    /// The texts that are redacted if the server quotes them in an error.
    pub(super) secrets: Vec<String>,
    /// The policy for retrying a write whose response was lost, which the client cannot simply repeat.
    pub(super) retry_policy: RetryPolicy,
}

/// The method and the URL of one kind of request.
#[derive(Clone)]
pub(super) struct Route {
    pub(super) method: Method,
    pub(super) url: Url,
}

impl Server {
    /// Returns the text of the state at `url`, which is empty if there is no state.
    pub(super) async fn get_state(&self, url: &Url) -> Result<Bytes, StateError> {
        let route = Route { method: Method::GET, url: url.clone() };
        let response = self.send("read", &route, Bytes::new(), Retry::Idempotent).await?;
        match response.status {
            StatusCode::OK if has_wrong_digest(&response) => {
                Err(self.client.unexpected_response("read", &response, "the state does not match its Content-MD5"))
            }
            StatusCode::OK => Ok(response.body),
            StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(Bytes::new()),
            _ => Err(self.unexpected_response("read", &response)),
        }
    }

    /// Sends a request and returns the response, whatever its status.
    pub(super) async fn send(
        &self,
        action: &'static str,
        route: &Route,
        body: Bytes,
        retry: Retry,
    ) -> Result<Response, StateError> {
        let mut headers = self.headers.clone();
        if !body.is_empty() {
            headers.insert("content-type", HeaderValue::from_static("application/json"));
            headers.insert("content-md5", content_md5(&body));
        }
        let request = Request { method: route.method.clone(), url: route.url.clone(), headers, body };
        self.client.send(action, &request, retry).await
    }

    /// Returns the error for a response that the caller cannot use, with advice or the first line of the body.
    pub(super) fn unexpected_response(&self, action: &'static str, response: &Response) -> StateError {
        let body = String::from_utf8_lossy(&response.body);
        let detail = if response.status == StatusCode::UNAUTHORIZED {
            "check `username`, `password` and `headers`".into()
        } else if response.status.is_redirection() {
            "redirects are not followed, so give the final address".into()
        } else if body.trim_start().starts_with('<') {
            // A page of HTML says no more than its status does.
            String::new()
        } else {
            self.redact(body.into_owned())
        };
        let first_line = detail.trim().lines().next().unwrap_or_default();
        self.client.unexpected_response(action, response, first_line)
    }

    fn redact(&self, mut text: String) -> String {
        for secret in &self.secrets {
            text = text.replace(secret, "(secret)");
        }
        text
    }
}

fn has_wrong_digest(response: &Response) -> bool {
    match response.header("content-md5") {
        Some(digest) if digest.len() == BASE64_MD5_LENGTH => content_md5(&response.body) != digest,
        // Terraform never compares the digest, so there are servers that write it in hex. Such a digest is ignored.
        _ => false,
    }
}
