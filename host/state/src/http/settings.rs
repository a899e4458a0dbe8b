//! The settings of the `http` backend. They are those of OpenTofu, which adds `headers` to Terraform's.

use std::cmp::Reverse;
use std::sync::Arc;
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

use super::HttpStore;
use super::locking::LockRoutes;
use super::server::{Route, Server};
use crate::BackendSetup;
use crate::remote::Client;

/// The headers that `headers` cannot set, because they describe the body or the connection.
const RESERVED_HEADERS: [&str; 4] = ["content-type", "content-md5", "content-length", "transfer-encoding"];

pub(crate) fn schema() -> Json {
    let string = || json!({ "type": "string" });
    let secret = || json!({ "type": "string", "sensitive": true });
    let whole_number = || json!({ "type": "number", "integer": true, "min": 0 });
    // The addresses are sensitive because they may have a password or a token in them.
    let attributes_with_env_var = [
        ("address", secret()),
        ("update_method", string()),
        ("lock_address", secret()),
        ("lock_method", string()),
        ("unlock_address", secret()),
        ("unlock_method", string()),
        ("username", string()),
        ("password", secret()),
        ("retry_max", whole_number()),
        ("retry_wait_min", whole_number()),
        ("retry_wait_max", whole_number()),
        ("client_ca_certificate_pem", string()),
        ("client_certificate_pem", string()),
        ("client_private_key_pem", secret()),
    ];
    let mut attributes = json!({
        "skip_cert_verification": { "type": "bool" },
        "headers": { "type": ["map", "string"], "sensitive": true },
    });
    for (name, mut attribute) in attributes_with_env_var {
        attribute["env"] = json!([format!("TF_HTTP_{}", name.to_uppercase())]);
        attributes[name] = attribute;
    }
    json!({ "attributes": attributes })
}

/// Checks the settings, and returns the store that they describe.
pub(super) fn build_store(setup: &BackendSetup<'_>) -> Result<HttpStore, Diagnostic> {
    if !setup.workspace.is_default() {
        let summary = format!("the `http` backend has no workspaces, but `{}` is selected", setup.workspace.as_str());
        return Err(Diagnostic::error(summary).hint("select `default`, and give each state an `address` of its own"));
    }
    let Some(update_route) = route(setup, "address", "update_method", "POST")? else {
        return Err(Diagnostic::error("the `http` backend needs an `address`").hint("set it, or TF_HTTP_ADDRESS"));
    };
    let lock_routes = lock_routes(setup)?;
    let retry_policy = retry_policy(setup)?;

    let url = &update_route.url;
    let location = format!("{}://{}", url.scheme(), &url[Position::BeforeHost..Position::AfterPath]);
    let client = Client::new(client_builder(setup)?, location.clone(), retry_policy)?;
    let headers = headers(setup)?;
    let secrets = match &lock_routes {
        Some(routes) => secrets(setup, &headers, &[&routes.lock, &routes.unlock, &update_route]),
        None => secrets(setup, &headers, &[&update_route]),
    };
    let server = Arc::new(Server { client, location, headers, secrets, retry_policy });
    Ok(HttpStore { server, update_route, lock_routes })
}

fn lock_routes(setup: &BackendSetup<'_>) -> Result<Option<LockRoutes>, Diagnostic> {
    let lock = route(setup, "lock_address", "lock_method", "LOCK")?;
    let unlock = route(setup, "unlock_address", "unlock_method", "UNLOCK")?;
    let Some(lock) = lock else { return Ok(None) };
    let Some(unlock) = unlock else {
        let error = Diagnostic::error("`lock_address` is set, but not `unlock_address`, so no lock would ever end");
        return Err(error.hint("set both; they are often the same"));
    };
    Ok(Some(LockRoutes { lock, unlock }))
}

/// Returns the route that two settings describe, or `None` if its address is not set.
fn route(
    setup: &BackendSetup<'_>,
    address_setting: &str,
    method_setting: &str,
    default_method: &str,
) -> Result<Option<Route>, Diagnostic> {
    let Some(address) = setup.string(address_setting) else { return Ok(None) };
    let url = match Url::parse(address) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => url,
        _ => return Err(Diagnostic::error(format!("`{address_setting}` is not an HTTP or HTTPS URL"))),
    };
    let method_name = setup.string(method_setting).unwrap_or(default_method);
    let Ok(method) = Method::from_bytes(method_name.as_bytes()) else {
        let summary =
            format!("`{method_setting}` must be an HTTP method such as {default_method}, not {method_name:?}");
        return Err(Diagnostic::error(summary));
    };
    Ok(Some(Route { method, url }))
}

fn retry_policy(setup: &BackendSetup<'_>) -> Result<RetryPolicy, Diagnostic> {
    let max_retries = setup.whole_number("retry_max")?.unwrap_or(2);
    let min_wait_seconds = setup.whole_number("retry_wait_min")?.unwrap_or(1);
    let max_wait_seconds = setup.whole_number("retry_wait_max")?.unwrap_or(30);
    Ok(RetryPolicy {
        max_retries,
        first_pause: Duration::from_secs(min_wait_seconds.into()),
        longest_pause: Duration::from_secs(max_wait_seconds.into()),
        time_limit: Duration::MAX,
    })
}

/// Returns the headers of every request: the entries of `headers`, and the header for `username` and `password`.
fn headers(setup: &BackendSetup<'_>) -> Result<HeaderMap, Diagnostic> {
    let mut pairs = Vec::new();
    if let Some(configured) = setup.settings.field("headers").fields() {
        for (name, value) in configured {
            if let Some(value) = value.as_str() {
                pairs.push((name.to_lowercase(), value.trim().to_owned()));
            }
        }
    }

    let password = setup.string("password");
    if let Some(username) = setup.string("username") {
        if pairs.iter().any(|(name, _)| AUTHORIZATION == **name) {
            return Err(Diagnostic::error("`username` and an Authorization header cannot both be set"));
        }
        let credentials = BASE64_STANDARD.encode(format!("{username}:{}", password.unwrap_or_default()));
        pairs.push((AUTHORIZATION.to_string(), format!("Basic {credentials}")));
    } else if password.is_some() {
        return Err(Diagnostic::error("`password` is set without `username`").hint("set it, or TF_HTTP_USERNAME"));
    }
    pairs.into_iter().map(|(name, value)| parse_header(&name, value)).collect()
}

fn parse_header(name: &str, value: String) -> Result<(HeaderName, HeaderValue), Diagnostic> {
    let invalid = |problem: &str| Diagnostic::error(format!("the header {name:?} in `headers` {problem}"));
    if RESERVED_HEADERS.contains(&name) {
        return Err(invalid("is reserved"));
    }
    let mut value = HeaderValue::try_from(value).map_err(|_| invalid("has a control character in its value"))?;
    value.set_sensitive(true);
    let name = HeaderName::try_from(name).map_err(|_| invalid("does not have a valid name"))?;
    Ok((name, value))
}

fn client_builder(setup: &BackendSetup<'_>) -> Result<reqwest::ClientBuilder, Diagnostic> {
    let authorities = pem_setting(setup, "client_ca_certificate_pem", tls::certificates)?;
    let trust = if setup.boolean("skip_cert_verification") == Some(true) {
        Trust::Anyone
    } else if let Some(authorities) = authorities {
        Trust::Only(authorities)
    } else {
        Trust::System
    };

    let chain = pem_setting(setup, "client_certificate_pem", tls::certificates)?;
    let key = pem_setting(setup, "client_private_key_pem", tls::private_key)?;
    let identity = match (chain, key) {
        (Some(chain), Some(key)) => Some((chain, key)),
        (None, None) => None,
        _ => {
            let summary = "`client_certificate_pem` and `client_private_key_pem` go together, and only one is set";
            return Err(Diagnostic::error(summary));
        }
    };
    http_client(setup.env, tls::config(trust, identity)?)
}

/// Parses a setting that holds PEM text, if it is set.
fn pem_setting<T>(
    setup: &BackendSetup<'_>,
    name: &str,
    parse: fn(&[u8]) -> Option<T>,
) -> Result<Option<T>, Diagnostic> {
    let Some(text) = setup.string(name) else { return Ok(None) };
    match parse(text.as_bytes()) {
        Some(parsed) => Ok(Some(parsed)),
        None => Err(Diagnostic::error(format!("`{name}` is not valid PEM")).hint("it takes the text, not a path")),
    }
}

/// Returns the secrets that requests carry in their headers and URLs. The longest comes first, so that a secret which
/// contains another is redacted whole.
fn secrets(setup: &BackendSetup<'_>, headers: &HeaderMap, routes: &[&Route]) -> Vec<String> {
    let mut secrets: Vec<String> = Vec::new();
    for value in headers.values() {
        // Of `Bearer TOKEN`, a server may quote the token alone.
        if let Ok(text) = value.to_str()
            && let Some(last_word) = text.rsplit(' ').next()
        {
            secrets.push(last_word.into());
        }
    }
    if let Some(password) = setup.string("password") {
        secrets.push(password.into());
    }
    for route in routes {
        for encoded in url_secrets(&route.url) {
            secrets.push(encoded.into());
            secrets.push(percent_decode_str(encoded).decode_utf8_lossy().into());
        }
    }
    secrets.retain(|secret| !secret.is_empty());
    secrets.sort_by_key(|secret| Reverse(secret.len()));
    secrets
}

/// Returns the values of a URL's query parameters and its password, still percent-encoded.
fn url_secrets(url: &Url) -> Vec<&str> {
    let mut secrets = Vec::new();
    for parameter in url.query().unwrap_or_default().split('&') {
        if let Some((_, value)) = parameter.split_once('=') {
            secrets.push(value);
        }
    }
    if let Some(password) = url.password() {
        secrets.push(password);
    }
    secrets
}
