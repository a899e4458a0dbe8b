//! The pooled HTTP clients of one provider configuration: one for each set of TLS options.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, ClientBuilder, NoProxy, Proxy};
use url::Url;

use crate::capability::HostError;
use crate::locked;
use crate::net::{self, Endpoint, Resolver, TlsOptions};
use crate::scope::Scope;

/// Shorter than most servers' keep-alive. A write sent on a connection that the server is closing
/// has an unknown outcome, and cannot be retried.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

/// A wildcard grants any number of endpoints, and each would otherwise keep its idle sockets.
const MOST_POOLS: usize = 8;
/// As many as reads run at once by default.
const MOST_IDLE: usize = 64;

#[derive(Default)]
pub(crate) struct Clients {
    by_tls: Mutex<HashMap<Option<TlsOptions>, Client>>,
    /// Where connections may be idling, and when each was last asked for.
    pools: Mutex<HashMap<(Endpoint, TlsOptions), Instant>>,
}

impl Clients {
    /// Whether a connection to this endpoint may be kept once its request is done.
    pub(super) fn may_keep(&self, endpoint: &Endpoint, tls: &TlsOptions) -> bool {
        let (mut pools, key) = (locked(&self.pools), (endpoint.clone(), tls.clone()));
        pools.retain(|_, used| used.elapsed() < 2 * LONGEST_IDLE);
        let has_room = pools.len() < MOST_POOLS || pools.contains_key(&key);
        pools.extend(has_room.then(|| (key, Instant::now())));
        has_room
    }
}

impl Scope {
    pub(super) fn http_client(&self, url: &Url, tls: &TlsOptions) -> Result<Client, HostError> {
        let host = &self.plugin.host;
        // Plain HTTP needs no authorities, and loading the system's takes longer than a small run.
        let secure_proxy = variable(&host.env, "http_proxy").is_some_and(|proxy| proxy.starts_with("https:"));
        let tls = (url.scheme() == "https" || secure_proxy).then(|| tls.clone());
        if let Some(client) = locked(&self.http.by_tls).get(&tls) {
            return Ok(client.clone());
        }
        let config = match &tls {
            Some(options) => rustls::ClientConfig::clone(&*self.tls_config(options)?),
            None => net::trusting_nobody()?,
        };
        let client = proxies(&host.env)?
            .into_iter()
            .fold(Client::builder().no_proxy(), ClientBuilder::proxy)
            .tls_backend_preconfigured(config)
            .dns_resolver(Vetted(host.resolver.clone()))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(self.grants().limits.connect_timeout)
            .pool_idle_timeout(LONGEST_IDLE)
            .pool_max_idle_per_host(MOST_IDLE)
            .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(|error| HostError::new("io", format!("cannot set up HTTP: {}", net::root_cause(&error))))?;
        Ok(locked(&self.http.by_tls).entry(tls).or_insert(client).clone())
    }
}

fn variable<'a>(env: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    let set = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
    set(&name.to_uppercase()).or_else(|| set(name))
}

/// `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` as Terraform reads them: loopback is never proxied.
fn proxies(env: &BTreeMap<String, String>) -> Result<Vec<Proxy>, HostError> {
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
        let invalid = || HostError::invalid(format!("{} is not an HTTP proxy's URL", name.to_uppercase()));
        Some(proxy.map(|proxy| proxy.no_proxy(direct.clone())).ok_or_else(invalid))
    };
    parse("http_proxy", Proxy::http).into_iter().chain(parse("https_proxy", Proxy::https)).collect()
}

/// Gives the client only addresses that have been vetted, so it has no others to dial.
struct Vetted(Arc<dyn Resolver>);

impl Resolve for Vetted {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.0.clone();
        Box::pin(async move {
            let addresses = net::resolve(&*resolver, name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
