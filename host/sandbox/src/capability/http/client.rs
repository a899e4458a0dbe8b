//! The pooled HTTP clients of one provider configuration: one for each set of TLS options.

use std::collections::{BTreeMap, HashMap};
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use reqwest::{Client, NoProxy, Proxy};
use url::{Host, Url};

use crate::capability::HostError;
use crate::locked;
use crate::net::{self, Resolver, TlsOptions};
use crate::scope::Scope;

/// Shorter than most servers' keep-alive. A write sent on a connection that the server is closing
/// has an unknown outcome, and cannot be retried.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

#[derive(Default)]
pub(crate) struct Clients(Mutex<HashMap<Option<TlsOptions>, Client>>);

impl Scope {
    pub(super) fn http_client(&self, url: &Url, tls: &TlsOptions) -> Result<Client, HostError> {
        let host = &self.plugin.host;
        // Plain HTTP needs no authorities, and loading the system's takes longer than a small run.
        let secure_proxy = variable(&host.env, "http_proxy").is_some_and(|proxy| proxy.starts_with("https:"));
        let tls = (url.scheme() == "https" || secure_proxy).then(|| tls.clone());
        if let Some(client) = locked(&self.http.0).get(&tls) {
            return Ok(client.clone());
        }
        let config = match &tls {
            Some(options) => rustls::ClientConfig::clone(&*self.tls_config(options)?),
            None => net::trusting_nobody()?,
        };
        let client = Client::builder()
            .tls_backend_preconfigured(config)
            .dns_resolver(Vetted(host.resolver.clone()))
            .proxy(proxy(&host.env)?)
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(self.grants().limits.connect_timeout)
            .pool_idle_timeout(LONGEST_IDLE)
            .user_agent(concat!("bulkhead/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(|error| HostError::new("io", format!("cannot set up HTTP: {}", net::root_cause(&error))))?;
        Ok(locked(&self.http.0).entry(tls).or_insert(client).clone())
    }
}

fn variable<'a>(env: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    let set = |name: &str| env.get(name).map(String::as_str).filter(|value| !value.is_empty());
    set(&name.to_uppercase()).or_else(|| set(name))
}

/// `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY` as Terraform reads them: loopback is never proxied.
fn proxy(env: &BTreeMap<String, String>) -> Result<Proxy, HostError> {
    let parse = |name: &str| {
        let Some(text) = variable(env, name) else { return Ok(None) };
        let url = if text.contains("://") { Url::parse(text) } else { Url::parse(&format!("http://{text}")) };
        let url = url.ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        url.map(Some).ok_or_else(|| HostError::invalid(format!("{} is not an HTTP proxy's URL", name.to_uppercase())))
    };
    let (plain, secure) = (parse("http_proxy")?, parse("https_proxy")?);
    let choose = move |url: &Url| {
        let is_local = match url.host()? {
            Host::Domain(name) => name == "localhost",
            Host::Ipv4(address) => address.is_loopback(),
            Host::Ipv6(address) => address.is_loopback(),
        };
        if url.scheme() == "https" { &secure } else { &plain }.clone().filter(|_| !is_local)
    };
    Ok(Proxy::custom(choose).no_proxy(variable(env, "no_proxy").and_then(NoProxy::from_string)))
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
