//! An HTTP proxy on loopback. Whatever host it is asked for, it dials only `127.0.0.1`.

use std::io::{self, BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpStream};
use std::sync::Arc;
use std::thread;

use crate::watched::Watched;
use crate::{Listener, Request, Stream};

/// Tunnels `CONNECT`, and forwards one plain request on each connection.
pub struct Proxy {
    listener: Listener,
    log: Arc<Watched<Vec<Request>>>,
}

impl Proxy {
    /// Starts a proxy on a free port.
    pub fn start() -> Self {
        let log = Arc::<Watched<Vec<Request>>>::default();
        let shared = Arc::clone(&log);
        Self { listener: Listener::start(None, move |stream| relay(stream, &shared)), log }
    }

    /// Its port and its connections.
    pub fn listener(&self) -> &Listener {
        &self.listener
    }

    /// The requests since the last call of this. Each path is a whole URL, or a tunnel's `host:port`.
    pub fn take_requests(&self) -> Vec<Request> {
        self.log.with(std::mem::take)
    }
}

fn relay(stream: &mut dyn Stream, log: &Watched<Vec<Request>>) -> io::Result<()> {
    let mut client = stream.socket();
    let Some(request) = Request::read(&mut BufReader::new(client))? else { return Ok(()) };
    log.with(|log| log.push(request.clone()));
    let target = request.path.trim_start_matches("http://");
    let (authority, path) = target.split_once('/').unwrap_or((target, ""));
    let port = authority.rsplit(':').next().unwrap_or_default().parse::<u16>().map_err(io::Error::other)?;
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port))?;
    if request.method == "CONNECT" {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        let headers = request.headers.iter().filter(|(name, _)| !name.starts_with("proxy-"));
        let headers: String = headers.map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        write!(&server, "{} /{path} HTTP/1.1\r\n{headers}\r\n{}", request.method, request.body)?;
    }
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        drop(io::copy(&mut from, &mut to));
        to.shutdown(Shutdown::Both)
    };
    thread::scope(|scope| {
        scope.spawn(|| pump(&server, client));
        pump(client, &server)
    })
}
