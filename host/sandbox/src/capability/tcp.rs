//! The `tcp` interface, which gives a guest byte streams to the endpoints that it is granted.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use bulkhead_model::codes;
use bulkhead_provider::policy::{Endpoint, Limit, Scheme};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;
use url::Host;
use wasmtime::component::Resource;

use super::short;
use crate::bindings::{tcp as wit, types};
use crate::error::HostError;
use crate::net::tcp::{Connection, Link, Stream};
use crate::net::{
    Granted, TlsOptions, {self},
};
use crate::scope::Scope;
use crate::store::StoreData;

/// Bytes moved in one step. The idle timeout applies to each step.
const CHUNK: usize = 256 << 10;

impl Link {
    async fn open(scope: &Scope, granted: Granted, tls: Option<TlsOptions>) -> Result<Self, HostError> {
        let config = tls.as_ref().map(|options| scope.tls_config(options)).transpose()?;
        let Endpoint { host, port, .. } = granted.endpoint();
        let connect = async {
            let literal = |address: IpAddr| (vec![address], ServerName::from(address));
            let (addresses, name) = match host {
                Host::Ipv4(address) => literal((*address).into()),
                Host::Ipv6(address) => literal((*address).into()),
                Host::Domain(name) => (
                    net::resolve(&*scope.plugin.host.resolver, name).await?,
                    ServerName::try_from(name.clone()).map_err(io::Error::other)?,
                ),
            };
            let addresses: Vec<_> = addresses.into_iter().map(|address| SocketAddr::new(address, *port)).collect();
            let stream = TcpStream::connect(&addresses[..]).await?;
            stream.set_nodelay(true)?;
            io::Result::Ok(match config {
                Some(config) => Box::new(TlsConnector::from(config).connect(name, stream).await?) as Box<dyn Stream>,
                None => Box::new(stream),
            })
        };
        let started = Instant::now();
        match timeout(scope.grants().limits.connect_timeout, connect).await {
            Ok(Ok(stream)) => Ok(Self { stream, granted, tls, note: None, failed: false }),
            Ok(Err(error)) => Err(granted.refused(&error)),
            Err(_) => Err(granted.timed_out(started, granted.unreachable())),
        }
    }

    async fn read(&mut self, most: usize, patience: Duration) -> Result<Vec<u8>, HostError> {
        let mut bytes = vec![0; most.min(CHUNK)];
        let count = step(&self.granted, patience, self.stream.read(&mut bytes)).await?;
        if count > 0 {
            self.granted.health().answered();
        }
        bytes.truncate(count);
        Ok(bytes)
    }

    async fn write(&mut self, bytes: &[u8], patience: Duration) -> Result<(), HostError> {
        for chunk in bytes.chunks(CHUNK) {
            step(&self.granted, patience, self.stream.write_all(chunk)).await?;
        }
        step(&self.granted, patience, self.stream.flush()).await
    }
}

async fn step<T>(
    granted: &Granted,
    patience: Duration,
    io: impl Future<Output = io::Result<T>>,
) -> Result<T, HostError> {
    // When a busy server falls silent, the answers still on their way must not vouch for it. So only
    // one in the second half of this wait keeps the timeout from counting against the endpoint.
    let halfway = Instant::now() + patience / 2;
    let broken = |error| HostError::new(codes::IO, format!("the connection to {} failed: {error}", granted.endpoint()));
    timeout(patience, io).await.map_err(|_| granted.timed_out(halfway, granted.silent()))?.map_err(broken)
}

/// Runs `work`, unless the endpoint is found dead first. A write is seen through regardless.
async fn unless_dead<T>(
    granted: &Granted,
    is_write: bool,
    work: impl Future<Output = Result<T, HostError>>,
) -> Result<T, HostError> {
    tokio::select! {
        biased;
        error = granted.health().died(), if !is_write => Err(error),
        result = work => result,
    }
}

type Answer<T> = wasmtime::Result<Result<T, types::Error>>;

impl wit::Host for StoreData {
    async fn connect(
        &mut self,
        host: String,
        port: u16,
        tls: Option<Resource<TlsOptions>>,
    ) -> Answer<Resource<Connection>> {
        self.may_start()?;
        let host = short("a host name", host)?;
        let tls = tls.map(|options| self.table.get(&options).cloned()).transpose()?;
        let (scope, activity, held) = (self.scope().clone(), self.activity.clone(), self.sockets.get());
        let link = async {
            if held as u64 >= scope.grants().limits.sockets {
                return Err(scope.grants().exceeded(Limit::Sockets, "the number of open connections").into());
            }
            let parsed = host.parse().map(Host::Ipv6).or_else(|_| Host::parse(&host));
            let endpoint = parsed.ok().and_then(|host| Endpoint::new(Scheme::Tcp, host, port));
            let invalid = || HostError::invalid(format!("{host:?} is not a host name or an address"));
            let granted = scope.grant(endpoint.ok_or_else(invalid)?)?;
            granted.health().check()?;
            if let Some(link) = scope.tcp.take(granted.endpoint(), &tls) {
                return Ok(link);
            }
            let open = unless_dead(&granted, false, Link::open(&scope, granted.clone(), tls));
            activity.wait(format!("a connection to {}", granted.endpoint()), open).await
        };
        let gist = |link: &Link| if link.note.is_some() { "reused" } else { "opened" }.to_owned();
        let target = || format!("{host}:{port}");
        let link = self.operation.tapped(&activity, ("tcp.connect", false), target, link, gist).await;
        Ok(match self.answer(link)? {
            Ok(link) => {
                let _counted = [self.sockets.count(), scope.plugin.host.sockets.count()];
                Ok(self.table.push(Connection { link, _counted })?)
            }
            Err(error) => Err(error),
        })
    }

    fn hand_back(&mut self, connection: Resource<Connection>, note: String) -> wasmtime::Result<()> {
        let note = Some(short("a note", note)?);
        let link = self.table.delete(connection)?.link;
        if !link.failed {
            let scope = self.scope();
            scope.tcp.put(Link { note, ..link });
            scope.plugin.host.pools.note_use(&scope.tcp);
        }
        Ok(())
    }
}

impl wit::HostConnection for StoreData {
    fn note(&mut self, this: Resource<Connection>) -> wasmtime::Result<Option<String>> {
        Ok(self.table.get(&this)?.link.note.clone())
    }

    async fn read(&mut self, this: Resource<Connection>, most: u32) -> Answer<Vec<u8>> {
        let (patience, is_write) = (self.scope().grants().limits.idle_timeout, self.activity.has_written());
        let link = &mut self.table.get_mut(&this)?.link;
        let granted = link.granted.clone();
        let what = format!("an answer from {}", granted.endpoint());
        let read = unless_dead(&granted, is_write, link.read(most as usize, patience));
        let activity = &self.activity;
        let read = async {
            if is_write { activity.wait_for_write(what, read).await } else { activity.wait(what, read).await }
        };
        let (target, gist) = (|| granted.endpoint().to_string(), |bytes: &Vec<u8>| format!("{} bytes", bytes.len()));
        let result = self.operation.tapped(activity, ("tcp.read", false), target, read, gist).await;
        link.failed |= result.is_err();
        self.answer(result)
    }

    async fn write(&mut self, this: Resource<Connection>, bytes: Vec<u8>) -> Answer<()> {
        if let Err(refusal) = self.activity.may_change().await {
            return self.answer(Err(refusal));
        }
        self.may_start()?;
        let patience = self.scope().grants().limits.idle_timeout;
        let link = &mut self.table.get_mut(&this)?.link;
        let granted = link.granted.clone();
        let what = format!("{} to take a request", granted.endpoint());
        let write = self.activity.wait_for_write(what, link.write(&bytes, patience));
        let (target, gist) = (|| granted.endpoint().to_string(), |(): &()| format!("{} bytes", bytes.len()));
        let result = self.operation.tapped(&self.activity, ("tcp.write", true), target, write, gist).await;
        link.failed |= result.is_err();
        self.answer(result)
    }

    fn drop(&mut self, this: Resource<Connection>) -> wasmtime::Result<()> {
        self.discard(this)
    }
}
