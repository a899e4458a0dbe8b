//! Builds the HTTP client for a request, with the user's proxies and TLS settings.

use std::net::SocketAddr;
use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_net::tls::{self, Trust};
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::error::HostError;
use crate::net::http_clients::{LONGEST_IDLE, MAX_IDLE_PER_ENDPOINT};
use crate::net::{
    Resolver, TlsOptions, {self},
};
use crate::scope::Scope;

impl Scope {
    pub(super) fn http_client(&self, url: &Url, tls: &TlsOptions) -> Result<Client, HostError> {
        let host = &self.plugin.host;
        // Plain HTTP needs no authorities, and loading the system's takes longer than a small run.
        let tls = (url.scheme() == "https" || bulkhead_net::uses_secure_proxy(&host.env)).then(|| tls.clone());
        if let Some(client) = self.http.by_tls.lock().get(&tls) {
            return Ok(client.clone());
        }
        let config = match &tls {
            Some(options) => rustls::ClientConfig::clone(&*self.tls_config(options)?),
            None => tls::config(Trust::Only(Vec::new()), None)?,
        };
        let client = bulkhead_net::http_client(&host.env, config)?
            .dns_resolver(Vetted(host.resolver.clone()))
            .connect_timeout(self.grants().limits.connect_timeout)
            .pool_idle_timeout(LONGEST_IDLE)
            .pool_max_idle_per_host(MAX_IDLE_PER_ENDPOINT)
            .build()
            .map_err(|error| HostError::new(codes::IO, format!("cannot set up HTTP: {}", net::root_cause(&error))))?;
        Ok(self.http.by_tls.lock().entry(tls).or_insert(client).clone())
    }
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
