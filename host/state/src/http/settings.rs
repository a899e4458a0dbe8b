//! The settings of the `http` backend, which are OpenTofu's: Terraform's, and `headers`.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::Diagnostic;
use bulkhead_net::http_client;
use bulkhead_net::retry::RetryPolicy;
use bulkhead_net::tls::{self, Trust};
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use percent_encoding::percent_decode_str;
use serde_json::{Value as Json, json};
use url::{Position, Url};

use super::server::{Route, Server};
use super::{Http, Locking};
use crate::BackendSetup;
use crate::remote::Client;

/// Headers that describe the body or the connection.
const RESERVED: [&str; 4] = ["content-type", "content-md5", "content-length", "transfer-encoding"];

pub(super) fn schema() -> Json {
    let text = || json!({ "type": "string" });
    let secret = || json!({ "type": "string", "sensitive": true });
    let count = || json!({ "type": "number", "integer": true, "min": 0 });
    // An address may have a password or a token in it.
    let with_variables = [
        ("address", secret()),
        ("update_method", text()),
        ("lock_address", secret()),
        ("lock_method", text()),
        ("unlock_address", secret()),
        ("unlock_method", text()),
        ("username", text()),
        ("password", secret()),
        ("retry_max", count()),
        ("retry_wait_min", count()),
        ("retry_wait_max", count()),
        ("client_ca_certificate_pem", text()),
        ("client_certificate_pem", text()),
        ("client_private_key_pem", secret()),
    ];
    let mut attributes = json!({
        "skip_cert_verification": { "type": "bool" },
        "headers": { "type": ["map", "string"], "sensitive": true },
    });
    for (name, mut attribute) in with_variables {
        attribute["env"] = json!([format!("TF_HTTP_{}", name.to_uppercase())]);
        attributes[name] = attribute;
    }
    json!({ "attributes": attributes })
}

pub(super) fn open(setup: &BackendSetup<'_>) -> Result<Http, Diagnostic> {
    if !setup.workspace.is_default() {
        let summary = format!("the `http` backend has no workspaces, but `{}` is selected", setup.workspace.as_str());
        return Err(Diagnostic::error(summary).hint("select `default`, and give each state an `address` of its own"));
    }
    let update = route(setup, "address", "update_method", "POST")?;
    let update = update
        .ok_or_else(|| Diagnostic::error("the `http` backend needs an `address`").hint("set it, or TF_HTTP_ADDRESS"))?;
    let lock = route(setup, "lock_address", "lock_method", "LOCK")?;
    let locking = match (lock, route(setup, "unlock_address", "unlock_method", "UNLOCK")?) {
        (Some(lock), Some(unlock)) => Some(Locking { lock, unlock }),
        (None, _) => None,
        (Some(_), None) => {
            let error = Diagnostic::error("`lock_address` is set, but not `unlock_address`, so no lock would ever end");
            return Err(error.hint("set both; they are often the same"));
        }
    };

    let seconds = |name, usual| setup.count(name).map(|set| Duration::from_secs(set.unwrap_or(usual).into()));
    let retries = RetryPolicy {
        max_retries: setup.count("retry_max")?.unwrap_or(2),
        first_pause: seconds("retry_wait_min", 1)?,
        longest_pause: seconds("retry_wait_max", 30)?,
        time_limit: Duration::MAX,
    };
    let url = &update.url;
    let location = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
    let client = Client::new(client(setup)?, location.clone(), retries)?;
    let headers = headers(setup)?;
    let routes = locking.iter().flat_map(|locking| [&locking.lock, &locking.unlock]).chain([&update]);
    let secrets = secrets(setup, &headers, routes);
    Ok(Http { server: Server { client, location, headers, secrets, retries }.into(), update, locking })
}

fn route(setup: &BackendSetup<'_>, address: &str, method: &str, usual: &str) -> Result<Option<Route>, Diagnostic> {
    let Some(url) = setup.text(address) else { return Ok(None) };
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| Diagnostic::error(format!("`{address}` is not an HTTP or HTTPS URL")))?;
    let name = setup.text(method).unwrap_or(usual);
    let invalid = |_| Diagnostic::error(format!("`{method}` must be an HTTP method such as {usual}, not {name:?}"));
    Ok(Some(Route { method: Method::from_bytes(name.as_bytes()).map_err(invalid)?, url }))
}

fn headers(setup: &BackendSetup<'_>) -> Result<HeaderMap, Diagnostic> {
    let mut given: Vec<_> = (setup.settings.field("headers").fields().into_iter().flatten())
        .filter_map(|(name, value)| Some((name.to_lowercase(), value.as_str()?.trim().to_owned())))
        .collect();
    match (setup.text("username"), setup.text("password")) {
        (Some(_), _) if given.iter().any(|(name, _)| AUTHORIZATION == **name) => {
            return Err(Diagnostic::error("`username` and an Authorization header cannot both be set"));
        }
        (Some(user), password) => {
            let pair = BASE64_STANDARD.encode(format!("{user}:{}", password.unwrap_or_default()));
            given.push((AUTHORIZATION.to_string(), format!("Basic {pair}")));
        }
        (None, Some(_)) => {
            return Err(Diagnostic::error("`password` is set without `username`").hint("set it, or TF_HTTP_USERNAME"));
        }
        (None, None) => {}
    }
    let header = |(name, value): (String, String)| {
        let refuse = |why: &str| Diagnostic::error(format!("the header {name:?} in `headers` {why}"));
        if RESERVED.contains(&&*name) {
            return Err(refuse("is reserved"));
        }
        let mut value = HeaderValue::try_from(value).map_err(|_| refuse("has a control character in its value"))?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(&name).map_err(|_| refuse("does not have a valid name"))?, value))
    };
    given.into_iter().map(header).collect()
}

fn client(setup: &BackendSetup<'_>) -> Result<reqwest::ClientBuilder, Diagnostic> {
    fn pem<T>(setup: &BackendSetup<'_>, name: &str, parse: fn(&[u8]) -> Option<T>) -> Result<Option<T>, Diagnostic> {
        let invalid = || Diagnostic::error(format!("`{name}` is not valid PEM")).hint("it takes the text, not a path");
        setup.text(name).map(|text| parse(text.as_bytes()).ok_or_else(invalid)).transpose()
    }
    let trust = match pem(setup, "client_ca_certificate_pem", tls::certificates)? {
        _ if setup.settings.field("skip_cert_verification").as_bool() == Some(true) => Trust::Anyone,
        Some(authorities) => Trust::Only(authorities),
        None => Trust::System,
    };
    let chain = pem(setup, "client_certificate_pem", tls::certificates)?;
    let key = pem(setup, "client_private_key_pem", tls::private_key)?;
    if chain.is_some() != key.is_some() {
        let summary = "`client_certificate_pem` and `client_private_key_pem` go together, and only one is set";
        return Err(Diagnostic::error(summary));
    }
    http_client(setup.env, tls::config(trust, chain.zip(key))?)
}

/// What the server is told in confidence, longest first.
fn secrets<'a>(setup: &BackendSetup<'_>, headers: &HeaderMap, routes: impl Iterator<Item = &'a Route>) -> Vec<String> {
    // Of `Bearer TOKEN`, a server may quote the token alone.
    let values = headers.values().filter_map(|value| value.to_str().ok()?.rsplit(' ').next());
    let mut secrets: Vec<String> = values.chain(setup.text("password")).map(Into::into).collect();
    for Route { url, .. } in routes {
        let parameters = url.query().into_iter().flat_map(|query| query.split('&'));
        for raw in parameters.filter_map(|parameter| Some(parameter.split_once('=')?.1)).chain(url.password()) {
            secrets.extend([raw.into(), percent_decode_str(raw).decode_utf8_lossy().into()]);
        }
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets
}
