//! The pooled HTTP clients of one provider configuration: one for each set of TLS options.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_provider::policy::Endpoint;
use parking_lot::Mutex;
use reqwest::Client;

use crate::net::{ConnectionPool, ConnectionPools, TlsOptions};

/// Shorter than most servers' keep-alive. A write sent on a connection that the server is closing
/// has an unknown outcome, and cannot be retried.
pub(crate) const LONGEST_IDLE: Duration = Duration::from_secs(4);

/// As many as reads run at once by default.
pub(crate) const MAX_IDLE_PER_ENDPOINT: usize = 64;

/// A wildcard grants any number of endpoints, and each would otherwise keep its idle sockets.
const MAX_ENDPOINTS_WITH_IDLE: usize = 8;

#[derive(Default)]
pub(crate) struct Clients {
    pub(crate) by_tls: Mutex<HashMap<Option<TlsOptions>, Client>>,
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
pub(crate) struct KeepAlive {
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

impl Clients {
    /// Counts a request, unless there is no room to keep its connection once it is done.
    pub(crate) fn keep_alive(
        self: &Arc<Self>,
        pools: &ConnectionPools,
        endpoint: &Endpoint,
        tls: &TlsOptions,
    ) -> Option<KeepAlive> {
        let (key, now) = ((endpoint.clone(), tls.clone()), Instant::now());
        let mut all = self.usage.lock();
        let keep_alive = (all.len() < MAX_ENDPOINTS_WITH_IDLE || all.contains_key(&key)).then(|| {
            let usage = all.entry(key).or_insert_with(|| Usage { last_request: now, requests: Arc::new(()), peak: 0 });
            usage.last_request = now;
            usage.peak = usage.peak.max(Arc::strong_count(&usage.requests));
            KeepAlive { _counted: usage.requests.clone() }
        });
        drop(all);
        pools.note_use(self);
        keep_alive
    }
}
