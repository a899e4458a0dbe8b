//! A guest's stdout and stderr, and the budget, `limits.log`, that they share with its log and progress lines.

use std::sync::Arc;

use bulkhead_provider::policy::Limit;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::error::Fault;

/// The bytes that a line counts for beyond its text, so that empty lines are not free.
const LINE_OVERHEAD: u64 = 16;

/// The stream that serves as both stdout and stderr of a guest.
///
/// What a guest prints is kept whole until its operation ends, because a secret that is written in
/// pieces can only be redacted once they are together.
#[derive(Clone)]
pub(super) struct Output(Arc<Mutex<Captured>>);

struct Captured {
    printed: Vec<u8>,
    /// The number of bytes that the guest may still print or log.
    budget: u64,
    /// Whether the oldest output makes room for more, and the budget only bounds how much is kept.
    drops_oldest: bool,
}

impl Output {
    pub(super) fn new(budget: u64) -> Self {
        Self(Arc::new(Mutex::new(Captured { printed: Vec::new(), budget, drops_oldest: false })))
    }

    /// Creates a stream that keeps about the last `max_bytes`. A Go provider prints all its debugging output, and
    /// counts on Terraform to discard it.
    pub(super) fn keeping_last(max_bytes: u64) -> Self {
        Self(Arc::new(Mutex::new(Captured { printed: Vec::new(), budget: max_bytes, drops_oldest: true })))
    }

    /// Takes a line of this many `bytes` out of the budget, and ends the guest if the budget runs out.
    pub(super) fn charge_line(&self, bytes: usize) -> wasmtime::Result<()> {
        let mut captured = self.0.lock();
        let Some(remaining) = captured.budget.checked_sub(bytes as u64 + LINE_OVERHEAD) else {
            return Err(Fault::LimitExceeded(Limit::Log, "the provider's log output").into());
        };
        captured.budget = remaining;
        Ok(())
    }

    /// Takes everything that the guest has printed so far.
    pub(super) fn take_text(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut self.0.lock().printed)).into_owned()
    }
}

impl Captured {
    /// Drops the older half of the output. It cuts after a line, since half of a secret would not be recognised.
    fn drop_older_half(&mut self) {
        let middle = self.printed.len() / 2;
        let rest_of_line = self.printed[middle..].iter().position(|byte| *byte == b'\n');
        self.printed.drain(..rest_of_line.map_or(self.printed.len(), |length| middle + length + 1));
    }
}

impl IsTerminal for Output {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Output {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Returns a stream that is never used. Only WASI 0.3 asks for one, and that version is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        if !self.0.lock().drops_oldest {
            self.charge_line(bytes.len()).map_err(StreamError::Trap)?;
        }
        let mut captured = self.0.lock();
        captured.printed.extend_from_slice(&bytes);
        if captured.drops_oldest && captured.printed.len() as u64 > captured.budget {
            captured.drop_older_half();
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(64 << 10)
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for Output {
    async fn ready(&mut self) {}
}
