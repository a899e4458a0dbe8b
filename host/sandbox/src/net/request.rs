//! An HTTP request as a guest describes it, before the host has checked it.
//!
//! The *head* of a request is all of it but the body: the method, the URL, the headers and the credentials.

use std::time::Duration;

use bulkhead_model::{Diagnostic, codes};

use super::TlsOptions;
use super::oauth_tokens::OAuthClient;
use crate::error::Fault;

/// The maximum size of the head of a request. Few servers accept one as large.
pub(crate) const MAX_HEAD_BYTES: usize = 64 << 10;

/// The bytes that each text in a head counts for beyond its own, so that empty texts are not free.
const TEXT_OVERHEAD: usize = 32;

/// The `http.request` resource, which holds what the guest has asked for. Only its size has been checked.
pub struct Request {
    method: String,
    url: String,
    headers: Vec<(String, String)>,
    credentials: Vec<Credential>,
    tls: TlsOptions,
    timeout: Option<Duration>,
    is_idempotent: bool,
    /// Whether the guest deals with retries and redirects itself, as a Go provider does.
    is_single_attempt: bool,
    /// The bytes that count against [`MAX_HEAD_BYTES`] so far.
    head_size: usize,
}

/// One way in which a request authenticates. Each secret is a JSON pointer into the provider's configuration.
#[derive(Clone)]
pub(crate) enum Credential {
    Header { name: String, prefix: String, secret: String },
    Bearer { token: String },
    Basic { user: Option<String>, password: String },
    OAuth(OAuthClient),
    SigV4(SigningScope),
}

/// The AWS service and region for which a request is to be signed.
#[derive(Clone)]
pub(crate) struct SigningScope {
    pub(crate) service: String,
    pub(crate) region: String,
}

impl Request {
    /// Starts a request for a guest. This and the methods that add to the head end the guest if it grows too large.
    pub(crate) fn new(method: String, url: String) -> wasmtime::Result<Self> {
        let size = text_size(&method) + text_size(&url);
        let mut request = Self::empty(method, url);
        request.grow_head(size)?;
        Ok(request)
    }

    /// Returns the host's own request for an OAuth token. It is safe to repeat, and its body will be a form.
    pub(crate) fn for_oauth_token(token_url: String, tls: TlsOptions) -> Self {
        let headers = vec![
            ("accept".into(), "application/json".into()),
            ("content-type".into(), "application/x-www-form-urlencoded".into()),
        ];
        Self { headers, tls, is_idempotent: true, ..Self::empty("POST".into(), token_url) }
    }

    fn empty(method: String, url: String) -> Self {
        Self {
            method,
            url,
            headers: Vec::new(),
            credentials: Vec::new(),
            tls: TlsOptions::default(),
            timeout: None,
            is_idempotent: false,
            is_single_attempt: false,
            head_size: 0,
        }
    }

    pub(crate) fn add_header(&mut self, name: String, value: String) -> wasmtime::Result<()> {
        self.grow_head(text_size(&name) + text_size(&value))?;
        self.headers.push((name, value));
        Ok(())
    }

    pub(crate) fn add_credential(&mut self, credential: Credential) -> wasmtime::Result<()> {
        self.grow_head(credential.size())?;
        self.credentials.push(credential);
        Ok(())
    }

    fn grow_head(&mut self, bytes: usize) -> wasmtime::Result<()> {
        self.head_size += bytes;
        check_head_size(self.head_size)
    }

    /// Removes the headers with exactly this `name`, and returns their values.
    pub(crate) fn take_headers(&mut self, name: &str) -> Vec<String> {
        self.headers.extract_if(.., |(other, _)| other == name).map(|(_, value)| value).collect()
    }

    /// Turns the first header with this `name` into a credential. Its value must end in the JSON pointer of a secret,
    /// as `Bearer /token` does. Returns whether there was such a header.
    pub(crate) fn convert_header_to_credential(&mut self, name: &str) -> bool {
        let Some(index) = self.headers.iter().position(|(other, _)| other.eq_ignore_ascii_case(name)) else {
            return false;
        };
        let (name, mut prefix) = self.headers.remove(index);
        let Some(pointer_start) = prefix.find('/') else { return false };
        let secret = prefix.split_off(pointer_start);
        self.credentials.push(Credential::Header { name, prefix, secret });
        true
    }

    pub(crate) fn set_tls(&mut self, tls: TlsOptions) {
        self.tls = tls;
    }

    /// Limits the time that the whole request may take, with its retries and redirects.
    pub(crate) fn set_timeout(&mut self, timeout: Duration) {
        self.timeout = Some(timeout);
    }

    /// Records the guest's promise that the request is safe to repeat, whatever its method.
    pub(crate) fn set_idempotent(&mut self) {
        self.is_idempotent = true;
    }

    /// Makes the host send the request once, and return even a redirect or a failure that is worth another try.
    pub(crate) fn set_single_attempt(&mut self) {
        self.is_single_attempt = true;
    }

    pub(crate) fn is_single_attempt(&self) -> bool {
        self.is_single_attempt
    }

    pub(crate) fn method(&self) -> &str {
        &self.method
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }

    pub(crate) fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    pub(crate) fn credentials(&self) -> &[Credential] {
        &self.credentials
    }

    pub(crate) fn tls(&self) -> &TlsOptions {
        &self.tls
    }

    pub(crate) fn timeout(&self) -> Option<Duration> {
        self.timeout
    }

    pub(crate) fn is_idempotent(&self) -> bool {
        self.is_idempotent
    }
}

impl Credential {
    /// Returns the JSON pointer of the secret that the server gets, or that it gets a token for.
    pub(crate) fn secret_pointer(&self) -> Option<&str> {
        match self {
            Self::Header { secret, .. } => Some(secret),
            Self::Bearer { token } => Some(token),
            Self::Basic { password, .. } => Some(password),
            Self::OAuth(client) => Some(&client.client_secret),
            Self::SigV4(_) => None,
        }
    }

    /// Returns the name of the header that this credential sets.
    pub(crate) fn header_name(&self) -> String {
        match self {
            Self::Header { name, .. } => name.to_ascii_lowercase(),
            _ => "authorization".to_owned(),
        }
    }

    /// Returns the bytes that this credential counts for in the head of a request.
    fn size(&self) -> usize {
        match self {
            Self::Header { name, prefix, secret } => text_size(name) + prefix.len() + text_size(secret),
            Self::Bearer { token } => text_size(token),
            Self::Basic { user, password } => user.as_ref().map_or(0, text_size) + text_size(password),
            Self::OAuth(OAuthClient { token_url, client_id, client_secret, parameters }) => {
                text_size(token_url) + text_size(client_id) + text_size(client_secret) + pairs_size(parameters)
            }
            Self::SigV4(SigningScope { service, region }) => text_size(service) + text_size(region),
        }
    }
}

/// Returns the bytes that one text counts for against [`MAX_HEAD_BYTES`].
pub(crate) fn text_size(text: impl AsRef<[u8]>) -> usize {
    text.as_ref().len() + TEXT_OVERHEAD
}

/// Returns the bytes that a list of names and values counts for against [`MAX_HEAD_BYTES`].
pub(crate) fn pairs_size(pairs: &[(String, String)]) -> usize {
    pairs.iter().map(|(name, value)| text_size(name) + text_size(value)).sum()
}

/// Ends the guest if this many `bytes` are too many for the head of a request.
pub(crate) fn check_head_size(bytes: usize) -> wasmtime::Result<()> {
    if bytes > MAX_HEAD_BYTES {
        return Err(head_too_large());
    }
    Ok(())
}

/// Returns the error that ends a guest whose request has too large a head.
pub(crate) fn head_too_large() -> wasmtime::Error {
    let summary = format!("a request's URL and headers are over the limit of {} KiB", MAX_HEAD_BYTES >> 10);
    Fault::from(Diagnostic::error(summary).code(codes::LIMIT)).into()
}
