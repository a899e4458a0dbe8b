//! What every HTTP client of the host starts from.

use bulkhead_model::Diagnostic;
use reqwest::{Client, ClientBuilder};
use rustls::ClientConfig;

use crate::Env;
use crate::proxy::proxies;

/// A client that uses the user's proxy, and unpacks gzip. It neither redirects nor retries, since only its caller
/// knows where credentials may go and what is safe to repeat.
pub fn http_client(env: &Env, tls: ClientConfig) -> Result<ClientBuilder, Diagnostic> {
    Ok(proxies(env)?
        .into_iter()
        .fold(Client::builder().no_proxy(), ClientBuilder::proxy)
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION"))))
}

/// The innermost cause of an error, which is the one that says what happened.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}

pub(crate) fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    let set = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
    set(&name.to_uppercase()).or_else(|| set(name))
}
