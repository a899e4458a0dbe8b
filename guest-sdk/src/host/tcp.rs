//! Byte streams, for protocols other than HTTP.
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
    peer: String,
}

impl Connection {
    pub(crate) fn open(host: &str, port: u16, tls: Option<&tls::Options>) -> Result<Self> {
        let stream = tcp::connect(host, port, tls.map(tls::Options::to_host).as_ref()).map_err(Error::from_host)?;
        Ok(Self { stream, peer: format!("tcp://{host}:{port}") })
    }

    /// What the call that handed this connection back noted, or `None` if it is new.
    pub fn note(&self) -> Option<String> {
        self.stream.note()
    }

    /// Sends all of `bytes`.
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.stream.write(bytes).map_err(Error::from_host)
    }

    /// Waits for at least one byte and returns at most `most`. None at all means the end.
    pub fn read(&mut self, most: usize) -> Result<Vec<u8>> {
        self.stream.read(most.try_into().unwrap_or(u32::MAX)).map_err(Error::from_host)
    }

    /// Waits for exactly `count` bytes. An end before that is an error with the code `io`.
    pub fn read_exact(&mut self, count: usize) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        while bytes.len() < count {
            let more = self.read(count - bytes.len())?;
            if more.is_empty() {
                let message = format!("{} closed the connection before it had answered", self.peer);
                return Err(Error::from_host(types::Error { code: "io".into(), message }));
            }
            bytes.extend(more);
        }
        Ok(bytes)
    }

    /// Leaves the connection, with no exchange under way, for a later call of this provider
    /// configuration. `note` tells that call its state, such as "authenticated".
    pub fn hand_back(self, note: &str) {
        tcp::hand_back(self.stream, note);
    }
}
