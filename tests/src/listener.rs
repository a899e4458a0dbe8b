//! A TCP server on loopback, with or without TLS, that counts its connections.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use rustls::{ServerConnection, StreamOwned};

use crate::Tls;
use crate::watched::Watched;

/// One connection, as a server sees it.
pub trait Stream: Read + Write {
    /// The socket beneath any TLS.
    fn socket(&self) -> &TcpStream;
}

impl Stream for TcpStream {
    fn socket(&self) -> &TcpStream {
        self
    }
}

impl Stream for StreamOwned<ServerConnection, TcpStream> {
    fn socket(&self) -> &TcpStream {
        &self.sock
    }
}

/// Serves each connection on a thread of its own, until it is dropped.
pub struct Listener {
    address: SocketAddr,
    counts: Arc<Watched<Counts>>,
}

#[derive(Default)]
struct Counts {
    accepted: usize,
    open: usize,
    stopped: bool,
}

impl Listener {
    /// Listens on a free port. A connection is closed when `serve` returns.
    pub fn start(tls: Option<Tls>, serve: impl Fn(&mut dyn Stream) -> io::Result<()> + Send + Sync + 'static) -> Self {
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a free port on loopback");
        let listener = Self { address: socket.local_addr().expect("a bound address"), counts: Arc::default() };
        let (counts, serve) = (Arc::clone(&listener.counts), Arc::new(serve));
        thread::spawn(move || {
            for mut connection in socket.incoming().flatten().take_while(|_| !counts.with(|counts| counts.stopped)) {
                counts.with(|counts| (counts.accepted, counts.open) = (counts.accepted + 1, counts.open + 1));
                let (counts, serve, tls) = (Arc::clone(&counts), Arc::clone(&serve), tls.clone());
                thread::spawn(move || {
                    drop(match tls {
                        Some(tls) => connection.try_clone().and_then(|socket| serve(&mut tls.accept(socket))),
                        None => serve(&mut connection),
                    });
                    drop(connection.shutdown(Shutdown::Both));
                    drop(connection);
                    counts.with(|counts| counts.open -= 1);
                });
            }
        });
        listener
    }

    /// A server that sends back whatever it gets.
    pub fn echo(tls: Option<Tls>) -> Self {
        Self::start(tls, |stream| {
            let mut buffer = [0; 4096];
            while let length @ 1.. = stream.read(&mut buffer)? {
                stream.write_all(&buffer[..length])?;
            }
            Ok(())
        })
    }

    /// A server that reads everything and says nothing.
    pub fn silent() -> Self {
        Self::start(None, |stream| io::copy(stream, &mut io::sink()).map(drop))
    }

    /// Its port on `127.0.0.1`.
    pub fn port(&self) -> u16 {
        self.address.port()
    }

    /// How many connections it has ever accepted.
    pub fn connections(&self) -> usize {
        self.counts.with(|counts| counts.accepted)
    }

    /// How many are open now.
    pub fn open_connections(&self) -> usize {
        self.counts.with(|counts| counts.open)
    }

    /// Waits until exactly `count` connections are open.
    #[track_caller]
    pub fn wait_for_open(&self, count: usize) {
        assert!(self.counts.wait_until(|counts| counts.open == count), "there never were {count} open connections");
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.counts.with(|counts| counts.stopped = true);
        // The listening thread looks at the flag only when a connection arrives.
        drop(TcpStream::connect(self.address));
    }
}
