//! The settings that every HTTP client of the host starts from.

use bulkhead_model::Diagnostic;
use reqwest::{Client, ClientBuilder};
use rustls::ClientConfig;

use crate::env::Env;
use crate::proxy::proxies;

/// Returns the builder of a client that uses the user's proxy and unpacks gzip.
///
/// The client neither follows redirects nor retries, since only its caller knows where credentials may go and what is
/// safe to repeat.
pub fn http_client(env: &Env, tls: ClientConfig) -> Result<ClientBuilder, Diagnostic> {
    let mut builder = Client::builder().no_proxy();
    for proxy in proxies(env)? {
        builder = builder.proxy(proxy);
    }
    Ok(builder
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .retry(reqwest::retry::never())
        .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION"))))
}

/// Returns the message of an error's innermost cause, which is the one that says what happened.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
