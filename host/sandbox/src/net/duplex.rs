//! A TCP connection that one goroutine of a Go provider can read while another writes.

use std::pin::pin;

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::time::{Instant, timeout_at};

use super::GrantedEndpoint;
use super::tcp::{Connection, Stream, with_idle_timeout};
use crate::error::HostError;
use crate::gauge::GaugeGuard;

/// The number of bytes that are read or written in one step.
const CHUNK_SIZE: usize = 64 << 10;

/// An open connection to a granted endpoint, which outlives the operation that made it.
pub(crate) struct DuplexConnection {
    reader: tokio::sync::Mutex<ReadHalf<Box<dyn Stream>>>,
    writer: tokio::sync::Mutex<WriteHalf<Box<dyn Stream>>>,
    granted: GrantedEndpoint,
    /// The time from which the server has owed an answer. A server that owes none may stay silent, since some clients
    /// read all the time. A new connection is owed one too, because some servers speak first.
    unanswered_since: Mutex<Option<Instant>>,
    _gauge_guards: [GaugeGuard; 2],
}

impl DuplexConnection {
    pub(crate) fn new(connection: Connection, gauge_guards: [GaugeGuard; 2]) -> Self {
        let (stream, granted) = connection.into_parts();
        let (reader, writer) = tokio::io::split(stream);
        Self {
            reader: reader.into(),
            writer: writer.into(),
            granted,
            unanswered_since: Mutex::new(Some(Instant::now())),
            _gauge_guards: gauge_guards,
        }
    }

    pub(crate) fn granted(&self) -> &GrantedEndpoint {
        &self.granted
    }

    /// Returns whether the server has sent nothing since the last write.
    pub(crate) fn awaits_answer(&self) -> bool {
        self.unanswered_since.lock().is_some()
    }

    /// Reads some bytes, or none at the end of the stream. Fails if an answer is overdue by `limits.idle_timeout`.
    pub(crate) async fn read(&self) -> Result<Vec<u8>, HostError> {
        let idle_timeout = self.granted.limits().idle_timeout;
        let started = Instant::now();
        let deadline = || self.unanswered_since.lock().map(|since| since.max(started) + idle_timeout);
        let mut read = pin!(async {
            let mut bytes = Vec::with_capacity(CHUNK_SIZE);
            self.reader.lock().await.read_buf(&mut bytes).await.map(|_| bytes)
        });
        let result = loop {
            let next_check = deadline().unwrap_or_else(|| Instant::now() + idle_timeout);
            if let Ok(result) = timeout_at(next_check, &mut read).await {
                break result;
            }
            if let Some(deadline) = deadline()
                && deadline <= Instant::now()
            {
                return Err(self
                    .granted
                    .record_timeout(deadline - idle_timeout / 2, self.granted.idle_timeout_error()));
            }
        };
        *self.unanswered_since.lock() = None;
        let mut bytes = result.map_err(|error| self.granted.broken_connection_error(&error))?;
        if !bytes.is_empty() {
            self.granted.health().record_answer();
        }
        bytes.shrink_to_fit();
        Ok(bytes)
    }

    pub(crate) async fn write(&self, bytes: &[u8]) -> Result<(), HostError> {
        let mut writer = self.writer.lock().await;
        for chunk in bytes.chunks(CHUNK_SIZE) {
            *self.unanswered_since.lock() = Some(Instant::now());
            with_idle_timeout(&self.granted, writer.write_all(chunk)).await?;
        }
        Ok(())
    }
}
