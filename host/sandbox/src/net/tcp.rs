//! TCP connections to granted endpoints, and the pool of those that guests have handed back for reuse.

use std::collections::VecDeque;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use bulkhead_provider::policy::Endpoint;
use futures::FutureExt;
use parking_lot::Mutex;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use url::Host;

use super::{ConnectionPool, ConnectionPools, GrantedEndpoint, Resolver, TlsOptions, resolve};
use crate::error::HostError;
use crate::gauge::GaugeGuard;

/// The number of idle connections that one provider configuration keeps. It equals the number of reads that run at
/// once by default.
const MAX_IDLE_CONNECTIONS: usize = 64;

/// The time for which an idle connection is kept. Servers and load balancers tend to drop one after a minute, and
/// some do not say so.
const MAX_IDLE_TIME: Duration = Duration::from_secs(45);

/// The number of bytes that are read or written in one step. The idle timeout applies to each step.
const CHUNK_SIZE: usize = 256 << 10;

/// A byte stream, with or without TLS.
pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// An open connection to a granted endpoint.
pub(crate) struct Connection {
    stream: Box<dyn Stream>,
    granted: GrantedEndpoint,
    tls: Option<TlsOptions>,
    /// What the guest that handed the connection back said about its state, such as "authenticated".
    note: Option<String>,
    /// Whether a read or a write has failed, after which the connection is never reused.
    has_failed: bool,
}

impl Connection {
    /// Connects to an endpoint, within `limits.connect_timeout`. `tls_config` must have been built from `tls`.
    pub(crate) async fn open(
        granted: GrantedEndpoint,
        resolver: &dyn Resolver,
        tls: Option<TlsOptions>,
        tls_config: Option<Arc<ClientConfig>>,
    ) -> Result<Self, HostError> {
        let started = Instant::now();
        let connect = open_stream(granted.endpoint(), resolver, tls_config);
        match timeout(granted.limits().connect_timeout, connect).await {
            Ok(Ok(stream)) => Ok(Self { stream, granted, tls, note: None, has_failed: false }),
            Ok(Err(error)) => Err(granted.connect_error(&error)),
            Err(_) => Err(granted.record_timeout(started, granted.connect_timeout_error())),
        }
    }

    pub(crate) fn granted(&self) -> &GrantedEndpoint {
        &self.granted
    }

    /// Returns the note with which the connection was handed back, or `None` if it is new.
    pub(crate) fn note(&self) -> Option<&str> {
        self.note.as_deref()
    }

    /// Keeps the connection from being reused.
    pub(crate) fn mark_failed(&mut self) {
        self.has_failed = true;
    }

    /// Reads at most `max_bytes`. The result is empty at the end of the stream.
    pub(crate) async fn read(&mut self, max_bytes: usize) -> Result<Vec<u8>, HostError> {
        let mut bytes = vec![0; max_bytes.min(CHUNK_SIZE)];
        let count = with_idle_timeout(&self.granted, self.stream.read(&mut bytes)).await?;
        if count > 0 {
            self.granted.health().record_answer();
        }
        bytes.truncate(count);
        Ok(bytes)
    }

    pub(crate) async fn write(&mut self, bytes: &[u8]) -> Result<(), HostError> {
        for chunk in bytes.chunks(CHUNK_SIZE) {
            with_idle_timeout(&self.granted, self.stream.write_all(chunk)).await?;
        }
        with_idle_timeout(&self.granted, self.stream.flush()).await
    }

    pub(super) fn into_parts(self) -> (Box<dyn Stream>, GrantedEndpoint) {
        (self.stream, self.granted)
    }

    /// Returns whether there is nothing to read, as should be so for an idle connection. Otherwise the server has
    /// closed the connection, or has sent something that no request is waiting for.
    fn is_reusable(&mut self) -> bool {
        tokio::task::unconstrained(self.stream.read(&mut [0])).now_or_never().is_none()
    }
}

async fn open_stream(
    endpoint: &Endpoint,
    resolver: &dyn Resolver,
    tls_config: Option<Arc<ClientConfig>>,
) -> io::Result<Box<dyn Stream>> {
    let without_lookup = |address: IpAddr| (vec![address], ServerName::from(address));
    let (addresses, server_name) = match &endpoint.host {
        Host::Ipv4(address) => without_lookup((*address).into()),
        Host::Ipv6(address) => without_lookup((*address).into()),
        Host::Domain(name) => {
            let addresses = resolve(resolver, name).await?;
            let server_name = ServerName::try_from(name.clone()).map_err(io::Error::other)?;
            (addresses, server_name)
        }
    };
    let addresses: Vec<_> = addresses.into_iter().map(|address| SocketAddr::new(address, endpoint.port)).collect();
    let stream = TcpStream::connect(&addresses[..]).await?;
    stream.set_nodelay(true)?;
    match tls_config {
        Some(config) => Ok(Box::new(TlsConnector::from(config).connect(server_name, stream).await?)),
        None => Ok(Box::new(stream)),
    }
}

/// Runs one read or write, within `limits.idle_timeout`.
pub(super) async fn with_idle_timeout<T>(
    granted: &GrantedEndpoint,
    step: impl Future<Output = io::Result<T>>,
) -> Result<T, HostError> {
    let idle_timeout = granted.limits().idle_timeout;
    // When a busy server stops answering, the answers that were still on their way must not make it look alive. So
    // only an answer in the second half of this wait keeps the timeout from counting against the endpoint.
    let halfway = Instant::now() + idle_timeout / 2;
    match timeout(idle_timeout, step).await {
        Ok(Ok(result)) => Ok(result),
        Ok(Err(error)) => Err(granted.broken_connection_error(&error)),
        Err(_) => Err(granted.record_timeout(halfway, granted.idle_timeout_error())),
    }
}

/// The `tcp.connection` resource: a connection while a guest holds it.
pub struct ConnectionResource {
    connection: Connection,
    /// The guards that count the connection for its guest and for the whole sandbox.
    _gauge_guards: [GaugeGuard; 2],
}

impl ConnectionResource {
    pub(crate) fn new(connection: Connection, gauge_guards: [GaugeGuard; 2]) -> Self {
        Self { connection, _gauge_guards: gauge_guards }
    }

    pub(crate) fn connection(&self) -> &Connection {
        &self.connection
    }

    pub(crate) fn connection_mut(&mut self) -> &mut Connection {
        &mut self.connection
    }

    pub(crate) fn into_connection(self) -> Connection {
        self.connection
    }
}

/// The connections that the guests of one provider configuration have handed back, oldest first.
#[derive(Default)]
pub(crate) struct TcpPool(Mutex<VecDeque<IdleConnection>>);

struct IdleConnection {
    since: Instant,
    connection: Connection,
}

impl TcpPool {
    /// Takes the newest reusable connection to `endpoint` that has the same TLS options.
    pub(crate) fn take(&self, endpoint: &Endpoint, tls: &Option<TlsOptions>) -> Option<Connection> {
        let is_match =
            |idle: &IdleConnection| idle.connection.granted.endpoint() == endpoint && idle.connection.tls == *tls;
        let mut pool = self.0.lock();
        pool.retain(|idle| idle.since.elapsed() < MAX_IDLE_TIME);
        loop {
            let newest = pool.iter().rposition(is_match)?;
            let mut connection = pool.remove(newest)?.connection;
            if connection.is_reusable() {
                return Some(connection);
            }
        }
    }

    /// Keeps a connection for a later operation, with the guest's `note`. A connection that has failed is closed.
    pub(crate) fn hand_back(self: &Arc<Self>, pools: &ConnectionPools, connection: Connection, note: String) {
        if connection.has_failed {
            return;
        }
        self.push(Connection { note: Some(note), ..connection });
        // This locks the pool again, so `push` must have released it.
        pools.record_use(self);
    }

    fn push(&self, connection: Connection) {
        let mut pool = self.0.lock();
        if pool.len() == MAX_IDLE_CONNECTIONS {
            pool.pop_front();
        }
        pool.push_back(IdleConnection { since: Instant::now(), connection });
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
