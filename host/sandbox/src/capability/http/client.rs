//! Builds the HTTP client for a request, with the user's proxies and TLS settings.

use std::net::SocketAddr;
use std::sync::Arc;

use bulkhead_model::codes;
use bulkhead_net::root_cause;
use bulkhead_net::tls::{self, Trust};
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use rustls::ClientConfig;
use url::Url;

use crate::capability::tls::tls_config;
use crate::error::HostError;
use crate::net::{self, Resolver, TlsOptions};
use crate::scope::ConfigScope;

/// Returns the client for a request to `url`. Each client is built once for a provider configuration and its TLS
/// `options`.
pub(super) fn http_client(scope: &ConfigScope, url: &Url, options: &TlsOptions) -> Result<Client, HostError> {
    let host = scope.host();
    // Plain HTTP needs no certificate authorities, and loading the system's takes longer than a small run.
    let needs_tls = url.scheme() == "https" || bulkhead_net::uses_secure_proxy(host.env());
    let options = if needs_tls { Some(options.clone()) } else { None };
    if let Some(client) = scope.http_clients().get(&options) {
        return Ok(client);
    }
    let config = match &options {
        Some(options) => ClientConfig::clone(&*tls_config(scope, options)?),
        None => tls::config(Trust::Only(Vec::new()), None)?,
    };
    let builder = bulkhead_net::http_client(host.env(), config)?
        .dns_resolver(FilteringResolver(host.resolver().clone()))
        .connect_timeout(scope.grants().limits.connect_timeout);
    let client = scope.http_clients().build(options, builder);
    client.map_err(|error| HostError::new(codes::IO, format!("cannot set up HTTP: {}", root_cause(&error))))
}

/// A resolver that gives the client only the addresses that the grant of a name covers, so it can reach no others.
struct FilteringResolver(Arc<dyn Resolver>);

impl Resolve for FilteringResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.0.clone();
        Box::pin(async move {
            let addresses = net::resolve(&*resolver, name.as_str()).await?;
            let addresses: Addrs = Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0)));
            Ok(addresses)
        })
    }
}
