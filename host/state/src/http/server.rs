//! Requests as Terraform's `http` backend sends them.

use bulkhead_net::retry::RetryPolicy;
use bytes::Bytes;
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use url::Url;

use crate::StateError;
use crate::remote::{Client, Repeat, Request, Response, content_md5};

/// The length of an MD5 digest in base64.
const DIGEST_LENGTH: usize = 24;

pub(super) struct Server {
    pub(super) client: Client,
    /// The state's address, without credentials or query.
    pub(super) location: String,
    /// What every request carries.
    pub(super) headers: HeaderMap,
    /// What must not be shown if the server quotes it.
    pub(super) secrets: Vec<String>,
    /// For a request that the client may not simply repeat.
    pub(super) retries: RetryPolicy,
}

#[derive(Clone)]
pub(super) struct Route {
    pub(super) method: Method,
    pub(super) url: Url,
}

impl Server {
    /// The state at `url`, or nothing if there is none.
    pub(super) async fn get(&self, url: &Url) -> Result<Bytes, StateError> {
        let route = Route { method: Method::GET, url: url.clone() };
        let response = self.send("read", &route, Bytes::new(), Repeat::Freely).await?;
        // Terraform never compares the digest, so there are servers that write it in hex.
        let digest = response.header("content-md5").filter(|digest| digest.len() == DIGEST_LENGTH);
        match response.status {
            StatusCode::OK if digest.is_some_and(|digest| content_md5(&response.body) != digest) => {
                Err(self.client.unexpected("read", &response, "the state does not match its Content-MD5"))
            }
            StatusCode::OK => Ok(response.body),
            StatusCode::NO_CONTENT | StatusCode::NOT_FOUND => Ok(Bytes::new()),
            _ => Err(self.unexpected("read", &response)),
        }
    }

    /// Gives the answer, whatever its status.
    pub(super) async fn send(
        &self,
        action: &'static str,
        route: &Route,
        body: Bytes,
        repeat: Repeat,
    ) -> Result<Response, StateError> {
        let (Route { method, url }, mut headers) = (route.clone(), self.headers.clone());
        if !body.is_empty() {
            headers.insert("content-type", HeaderValue::from_static("application/json"));
            headers.insert("content-md5", content_md5(&body));
        }
        self.client.send(action, &Request { method, url, headers, body }, repeat).await
    }

    pub(super) fn unexpected(&self, action: &'static str, response: &Response) -> StateError {
        let body = String::from_utf8_lossy(&response.body);
        let words = match response.status {
            StatusCode::UNAUTHORIZED => "check `username`, `password` and `headers`".into(),
            status if status.is_redirection() => "redirects are not followed, so give the final address".into(),
            // A page of HTML says no more than its status.
            _ if body.trim_start().starts_with('<') => String::new(),
            _ => self.secrets.iter().fold(body.into_owned(), |words, secret| words.replace(secret, "(secret)")),
        };
        self.client.unexpected(action, response, words.trim().lines().next().unwrap_or_default())
    }
}
