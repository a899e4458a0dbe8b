//! The pooled HTTP clients of one provider configuration: one for each set of TLS options.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_net::tls::{self, Trust};
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::capability::HostError;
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
        let (mut pools, key) = (self.pools.lock(), (endpoint.clone(), tls.clone()));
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
            .pool_max_idle_per_host(MOST_IDLE)
            .build()
            .map_err(|error| HostError::new("io", format!("cannot set up HTTP: {}", net::root_cause(&error))))?;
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
