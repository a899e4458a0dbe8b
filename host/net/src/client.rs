//! What every HTTP client of the host starts from.

use bulkhead_model::Diagnostic;
use reqwest::{Client, ClientBuilder, NoProxy, Proxy, Url};
use rustls::ClientConfig;

use crate::Env;

/// A client that uses the user's proxy. It neither redirects nor retries, since only its caller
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

/// Whether even plain HTTP needs TLS, to reach the proxy.
pub fn uses_secure_proxy(env: &Env) -> bool {
    variable(env, "http_proxy").is_some_and(|proxy| proxy.starts_with("https:"))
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

/// `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` as Terraform reads them: loopback is never proxied.
fn proxies(env: &Env) -> Result<Vec<Proxy>, Diagnostic> {
    let listed = variable(env, "no_proxy").unwrap_or_default().split(',').map(|entry| match entry.trim() {
        // reqwest's `*` covers only names, and it spells `*.example.com` without the star.
        "*" => "*,0.0.0.0/0,::/0",
        entry => entry.trim_start_matches('*'),
    });
    let direct = listed.filter(|entry| !entry.is_empty()).chain(["localhost", "127.0.0.0/8", "::1"]);
    let direct = NoProxy::from_string(&direct.collect::<Vec<_>>().join(","));
    let parse = |name: &str, make: fn(Url) -> reqwest::Result<Proxy>| {
        let text = variable(env, name)?;
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let proxy = url.ok().filter(|url| matches!(url.scheme(), "http" | "https")).and_then(|url| make(url).ok());
        let invalid =
            || Diagnostic::error(format!("{} is not an HTTP proxy's URL", name.to_uppercase())).code("invalid");
        Some(proxy.map(|proxy| proxy.no_proxy(direct.clone())).ok_or_else(invalid))
    };
    parse("http_proxy", Proxy::http).into_iter().chain(parse("https_proxy", Proxy::https)).collect()
}
