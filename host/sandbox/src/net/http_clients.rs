//! The HTTP clients of one provider configuration, and the idle connections that they keep.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_provider::policy::Endpoint;
use parking_lot::Mutex;
use reqwest::{Client, ClientBuilder};

use super::{ConnectionPool, ConnectionPools, TlsOptions};

/// The time for which an idle connection is kept, which is shorter than most servers' keep-alive. A write that is
/// sent on a connection which the server is closing has an unknown outcome, and cannot be retried.
const MAX_IDLE_TIME: Duration = Duration::from_secs(4);

/// The number of idle connections to one endpoint. It equals the number of reads that run at once by default.
const MAX_IDLE_PER_ENDPOINT: usize = 64;

/// The number of endpoints that may keep idle connections. A wildcard grants any number of endpoints.
const MAX_ENDPOINTS_WITH_IDLE: usize = 8;

/// The HTTP clients of one provider configuration: one for each set of TLS options.
#[derive(Default)]
pub(crate) struct HttpClients {
    /// The clients by their TLS options. The client under `None` is for requests that need no TLS.
    by_tls: Mutex<HashMap<Option<TlsOptions>, Client>>,
    /// The endpoints that may have idle connections. A client does not say, so this is inferred from the requests.
    usage: Mutex<HashMap<(Endpoint, TlsOptions), EndpointUsage>>,
}

struct EndpointUsage {
    last_request: Instant,
    /// A counter of the requests in flight, each of which holds a clone.
    requests: Arc<()>,
    /// The greatest number of requests that were in flight at once. Each of them may have left an idle connection.
    peak_requests: usize,
}

/// The permission for one request to keep its connection for a later request. It counts the request as in flight.
pub(crate) struct KeepAlive {
    _in_flight: Arc<()>,
}

impl HttpClients {
    /// Returns the client for these TLS options, if one has been built.
    pub(crate) fn get(&self, tls: &Option<TlsOptions>) -> Option<Client> {
        self.by_tls.lock().get(tls).cloned()
    }

    /// Builds and keeps the client for these TLS options. If another request has added one meanwhile, that is returned.
    pub(crate) fn build(&self, tls: Option<TlsOptions>, builder: ClientBuilder) -> reqwest::Result<Client> {
        let client = builder.pool_idle_timeout(MAX_IDLE_TIME).pool_max_idle_per_host(MAX_IDLE_PER_ENDPOINT).build()?;
        Ok(self.by_tls.lock().entry(tls).or_insert(client).clone())
    }

    /// Counts a request that is about to be sent. The result is `None` if there is no room to keep its connection.
    pub(crate) fn keep_alive(
        self: &Arc<Self>,
        pools: &ConnectionPools,
        endpoint: &Endpoint,
        tls: &TlsOptions,
    ) -> Option<KeepAlive> {
        let keep_alive = self.count_request(endpoint, tls);
        // This locks `usage` again, so `count_request` must have released it.
        pools.record_use(self);
        keep_alive
    }

    fn count_request(&self, endpoint: &Endpoint, tls: &TlsOptions) -> Option<KeepAlive> {
        let key = (endpoint.clone(), tls.clone());
        let now = Instant::now();
        let mut by_endpoint = self.usage.lock();
        if by_endpoint.len() >= MAX_ENDPOINTS_WITH_IDLE && !by_endpoint.contains_key(&key) {
            return None;
        }
        let unused = || EndpointUsage { last_request: now, requests: Arc::new(()), peak_requests: 0 };
        let usage = by_endpoint.entry(key).or_insert_with(unused);
        usage.last_request = now;
        // The count includes the original `Arc`, which here stands for this request.
        usage.peak_requests = usage.peak_requests.max(Arc::strong_count(&usage.requests));
        Some(KeepAlive { _in_flight: usage.requests.clone() })
    }
}

impl EndpointUsage {
    fn may_have_connections(&self) -> bool {
        self.last_request.elapsed() < 2 * MAX_IDLE_TIME || Arc::strong_count(&self.requests) > 1
    }
}

impl ConnectionPool for HttpClients {
    fn size(&self) -> usize {
        let mut by_endpoint = self.usage.lock();
        by_endpoint.retain(|_, usage| usage.may_have_connections());
        by_endpoint.values().map(|usage| usage.peak_requests.min(MAX_IDLE_PER_ENDPOINT)).sum()
    }

    /// Drops the clients. Each closes its connections when the last request that uses it has ended.
    fn clear(&self) {
        self.by_tls.lock().clear();
        self.usage.lock().clear();
    }
}
