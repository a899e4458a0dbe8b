//! The pooled HTTP clients of one provider configuration: one for each set of TLS options.

use std::collections::HashMap;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_net::tls::{self, Trust};
use bulkhead_provider::policy::Endpoint;
use parking_lot::Mutex;
use reqwest::Client;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use url::Url;

use crate::capability::HostError;
use crate::net::{self, ConnectionPool, Resolver, TlsOptions};
use crate::scope::Scope;

/// Shorter than most servers' keep-alive. A write sent on a connection that the server is closing
/// has an unknown outcome, and cannot be retried.
const LONGEST_IDLE: Duration = Duration::from_secs(4);

/// A wildcard grants any number of endpoints, and each would otherwise keep its idle sockets.
const MAX_ENDPOINTS_WITH_IDLE: usize = 8;
/// As many as reads run at once by default.
const MAX_IDLE_PER_ENDPOINT: usize = 64;

#[derive(Default)]
pub(crate) struct Clients {
    by_tls: Mutex<HashMap<Option<TlsOptions>, Client>>,
    /// Where connections may be idling. A client does not tell, so that is worked out from the requests.
    usage: Mutex<HashMap<(Endpoint, TlsOptions), Usage>>,
}

struct Usage {
    last_request: Instant,
    /// Each request under way holds a clone.
    requests: Arc<()>,
    /// The most requests that were under way at once, each of which may have left a connection.
    peak: usize,
}

/// Lets one request keep its connection for a later one.
pub(super) struct KeepAlive {
    _counted: Arc<()>,
}

impl ConnectionPool for Clients {
    fn size(&self) -> usize {
        let mut usage = self.usage.lock();
        usage.retain(|_, it| it.last_request.elapsed() < 2 * LONGEST_IDLE || Arc::strong_count(&it.requests) > 1);
        usage.values().map(|it| it.peak.min(MAX_IDLE_PER_ENDPOINT)).sum()
    }

    /// A client closes its connections when the last request that uses it has ended.
    fn clear(&self) {
        self.by_tls.lock().clear();
        self.usage.lock().clear();
    }
}

impl Scope {
    /// Counts a request, unless there is no room to keep its connection once it is done.
    pub(super) fn keep_alive(&self, endpoint: &Endpoint, tls: &TlsOptions) -> Option<KeepAlive> {
        let (key, now) = ((endpoint.clone(), tls.clone()), Instant::now());
        let mut all = self.http.usage.lock();
        let keep_alive = (all.len() < MAX_ENDPOINTS_WITH_IDLE || all.contains_key(&key)).then(|| {
            let usage = all.entry(key).or_insert_with(|| Usage { last_request: now, requests: Arc::new(()), peak: 0 });
            usage.last_request = now;
            usage.peak = usage.peak.max(Arc::strong_count(&usage.requests));
            KeepAlive { _counted: usage.requests.clone() }
        });
        drop(all);
        self.plugin.host.pools.note_use(&self.http);
        keep_alive
    }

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
