//! TCP connections, for protocols other than HTTP.
//!
//! ```
//! # use bulkhead_sdk::prelude::*;
//! # fn ping<P>(cx: &Context<P>) -> Result<()> {
//! let mut connection = cx.connect("cache.acme.example", 6379, None)?;
//! if connection.note().is_none() {
//!     connection.write(b"SELECT 2\r\n")?;
//!     connection.read_exact("+OK\r\n".len())?;
//! }
//! connection.hand_back("database 2");
//! # Ok(())
//! # }
//! ```

use crate::wit::{tcp, types};
use crate::{Error, Result, tls};

/// An open connection, from [`Context::connect`](crate::Context::connect). It is closed when
/// dropped, unless it is [handed back](Self::hand_back).
pub struct Connection {
    stream: tcp::Connection,
    /// The server's address, for error messages.
    peer: String,
}

impl Connection {
    pub(crate) fn open(host: &str, port: u16, tls: Option<&tls::Options>) -> Result<Self> {
        let options = tls.map(tls::Options::to_host);
        let stream = tcp::connect(host, port, options.as_ref()).map_err(Error::from_host)?;
        Ok(Self { stream, peer: format!("tcp://{host}:{port}") })
    }

    /// Returns the note with which an earlier call [handed back](Self::hand_back) this connection, or `None`
    /// if the connection is new.
    pub fn note(&self) -> Option<String> {
        self.stream.note()
    }

    /// Sends all of `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write(bytes).map_err(Error::from_host)
    }

    /// Waits for at least one byte, and returns up to `most` bytes. An empty result means that the server
    /// has closed the connection.
    pub fn read(&mut self, most: usize) -> Result<Vec<u8>> {
        self.stream.read(most.try_into().unwrap_or(u32::MAX)).map_err(Error::from_host)
    }

    /// Waits for exactly `count` bytes. If the server closes the connection first, the error has the code `io`.
    pub fn read_exact(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < count {
            let chunk = self.read(count - bytes.len())?;
            if chunk.is_empty() {
                let message = format!("{} closed the connection before it had answered", self.peer);
                return Err(Error::from_host(types::Error { code: "io".into(), message }));
            }
            bytes.extend(chunk);
        }
        Ok(bytes)
    }

    /// Returns the connection to the host's pool, for a later call of this provider configuration.
    /// No exchange may be under way. `note` tells that call the connection's state, such as "authenticated".
    pub fn hand_back(self, note: &str) {
        tcp::hand_back(self.stream, note);
    }
}
