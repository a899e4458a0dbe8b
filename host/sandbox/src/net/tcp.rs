//! TCP connections, and the pool of those that guests hand back.

use std::collections::VecDeque;
use std::time::Duration;

use bulkhead_provider::policy::Endpoint;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::time::Instant;

use crate::gauge::Counted;
use crate::net::{ConnectionPool, Granted, TlsOptions};

/// Connections kept for one provider configuration: as many as reads run at once by default.
const MAX_IDLE: usize = 64;

/// Servers and load balancers tend to drop idle connections after a minute, some in silence.
const LONGEST_IDLE: Duration = Duration::from_secs(45);

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// The `tcp.connection` resource.
pub struct Connection {
    pub(crate) link: Link,
    /// On the guest's gauge and on the sandbox's.
    pub(crate) _counted: [Counted; 2],
}

pub(crate) struct Link {
    pub(crate) stream: Box<dyn Stream>,
    pub(crate) granted: Granted,
    pub(crate) tls: Option<TlsOptions>,
    pub(crate) note: Option<String>,
    pub(crate) failed: bool,
}

/// The connections that were handed back, oldest first.
#[derive(Default)]
pub(crate) struct TcpPool(Mutex<VecDeque<(Instant, Link)>>);

impl TcpPool {
    pub(crate) fn take(&self, endpoint: &Endpoint, tls: &Option<TlsOptions>) -> Option<Link> {
        let mut idle = self.0.lock();
        idle.retain(|(since, _)| since.elapsed() < LONGEST_IDLE);
        loop {
            let newest = idle.iter().rposition(|(_, link)| link.granted.endpoint() == endpoint && link.tls == *tls)?;
            let (_, mut link) = idle.remove(newest)?;
            // An idle connection has nothing to read. Otherwise it was closed, or is out of step.
            if tokio::task::unconstrained(link.stream.read(&mut [0])).now_or_never().is_none() {
                return Some(link);
            }
        }
    }

    pub(crate) fn put(&self, link: Link) {
        let mut idle = self.0.lock();
        if idle.len() == MAX_IDLE {
            idle.pop_front();
        }
        idle.push_back((Instant::now(), link));
    }
}

impl ConnectionPool for TcpPool {
    fn size(&self) -> usize {
        self.0.lock().len()
    }

    fn clear(&self) {
        self.0.lock().clear();
    }
}
