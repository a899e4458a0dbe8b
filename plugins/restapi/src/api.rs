//! Sends requests in the way that the `provider` block asks for.

use std::time::Duration;

use bulkhead_sdk::Level;
use bulkhead_sdk::prelude::*;
use bulkhead_sdk::serde_json::{self, Value as Json};

use crate::Restapi;
use crate::paths::collapse_slashes;

/// How long a successful read of `test_path` is cached.
const TEST_PATH_TTL: Duration = Duration::from_secs(300);

/// Entries of `headers` that are left out, because the host (Bulkhead, which sends the requests) sets them. Go's
/// client ignores them too, apart from `Connection`, which changes no response.
const FRAMING_HEADERS: [&str; 4] = ["connection", "content-length", "host", "transfer-encoding"];

/// A client for the API, which lasts for one operation.
pub(crate) struct Api<'a> {
    pub(crate) cx: &'a Context<Restapi>,
    client: http::Client,
    debug: bool,
}

/// A JSON document from the API, with its text as it came.
pub(crate) struct Document {
    pub(crate) text: String,
    pub(crate) json: Json,
}

impl From<Json> for Document {
    fn from(json: Json) -> Self {
        Self { text: json.to_string(), json }
    }
}

impl<'a> Api<'a> {
    pub(crate) fn new(cx: &'a Context<Restapi>, debug: Option<bool>) -> Result<Self> {
        let api = Self { cx, client: client(cx, &cx.uri), debug: cx.debug || debug == Some(true) };
        if let Some(path) = &cx.test_path {
            cx.cached("test_path", TEST_PATH_TTL, || api.read(&cx.read_method, path, None)?.success().map(drop))?;
        }
        Ok(api)
    }

    /// Returns a client for the same API whose paths start from `url`. The URL must be on the API's own server.
    pub(crate) fn with_base_url(&self, url: &str) -> Self {
        Self { cx: self.cx, client: client(self.cx, url), debug: self.debug }
    }

    /// Sends a request that changes nothing, whatever its method, and so can be repeated.
    pub(crate) fn read(&self, method: &str, path: &str, body: Option<&str>) -> Result<http::Response> {
        let request = self.request(method, path, body).idempotent();
        let mut response = self.send(request.clone())?;
        let Some(retries) = &self.cx.retries else { return Ok(response) };
        for attempt in 0..retries.max_retries {
            if response.status() < 500 {
                break;
            }
            let seconds = retries.min_wait.saturating_mul(2_u32.saturating_pow(attempt)).min(retries.max_wait);
            self.cx.progress(&format!("the API answered {}; trying again", response.status()));
            self.cx.sleep(Duration::from_secs(seconds.into()));
            response = self.send(request.clone())?;
        }
        Ok(response)
    }

    pub(crate) fn write(&self, method: &str, path: &str, body: Option<&str>) -> Result<http::Response> {
        self.send(self.request(method, path, body))
    }

    /// Parses the body of a response. An empty body counts as an empty object.
    pub(crate) fn document(&self, response: &http::Response) -> Result<Document> {
        let text = response.text();
        let text = text.strip_prefix(self.cx.xssi_prefix.as_deref().unwrap_or_default()).unwrap_or(&text);
        let text = if text.trim().is_empty() { "{}" } else { text };
        let json =
            serde_json::from_str(text).map_err(|error| response.error(&format!("with invalid JSON: {error}")))?;
        Ok(Document { text: text.to_owned(), json })
    }

    fn request(&self, method: &str, path: &str, body: Option<&str>) -> http::Request {
        self.log(|| format!("{method} {path} {}", body.unwrap_or_default()));
        let request = self.client.verbatim(method, &collapse_slashes(path));
        match body.filter(|body| !body.is_empty()) {
            Some(body) => request.header("content-type", "application/json").body(body),
            None => request,
        }
    }

    fn send(&self, request: http::Request) -> Result<http::Response> {
        if let Some(rate) = self.cx.rate_limit {
            // Requests take the lock one at a time, and each holds it for its share of a second.
            let _rate_limit_lock = self.cx.lock(&format!("rate_limit {}", self.cx.uri))?;
            self.cx.sleep(Duration::from_secs_f64(1.0 / rate));
        }
        let response = request.send()?;
        self.log(|| format!("{} {}", response.status(), response.text()));
        Ok(response)
    }

    fn log(&self, line: impl FnOnce() -> String) {
        if self.debug {
            self.cx.log(Level::Debug, &line().chars().take(4000).collect::<String>());
        }
    }
}

fn client(cx: &Context<Restapi>, base: &str) -> http::Client {
    let mut client = cx.http(base).tls(tls_options(cx));
    for (name, value) in cx.headers.iter().flatten() {
        if !FRAMING_HEADERS.iter().any(|framing| name.eq_ignore_ascii_case(framing)) {
            client = client.secret_header(name, value);
        }
    }
    if let Some(password) = &cx.password {
        client = client.basic(cx.username.as_deref(), password);
    }
    if let Some(token) = &cx.bearer_token {
        client = client.bearer(token);
    }
    if let Some(oauth) = &cx.oauth_client_credentials {
        let scope = oauth.oauth_scopes.as_ref().map(|scopes| scopes.join(" "));
        let mut parameters = Vec::new();
        if let Some(scope) = &scope {
            parameters.push(("scope", scope.as_str()));
        }
        if let Some(endpoint_params) = &oauth.endpoint_params {
            for (name, value) in endpoint_params {
                parameters.push((name.as_str(), value.as_str()));
            }
        }
        client =
            client.oauth(&oauth.oauth_token_endpoint, &oauth.oauth_client_id, &oauth.oauth_client_secret, &parameters);
    }
    if cx.timeout > 0 { client.timeout(Duration::from_secs(cx.timeout.into())) } else { client }
}

fn tls_options(config: &Restapi) -> tls::Options {
    let file = |value: &Option<String>, attribute| value.as_ref().map(|_| tls::Pem::file(attribute));
    let text = |value: &Option<String>, attribute| value.as_ref().map(|_| tls::Pem::text(attribute));
    let certificate = file(&config.cert_file, Restapi::CERT_FILE).or(text(&config.cert_string, Restapi::CERT_STRING));
    let key = file(&config.key_file, Restapi::KEY_FILE).or(config.key_string.as_ref().map(tls::Pem::from));

    let mut options = tls::Options::default();
    options.authorities =
        file(&config.root_ca_file, Restapi::ROOT_CA_FILE).or(text(&config.root_ca_string, Restapi::ROOT_CA_STRING));
    if let (Some(certificate), Some(key)) = (certificate, key) {
        options.identity = Some((certificate, key));
    }
    options.skip_verification = config.insecure;
    options
}
