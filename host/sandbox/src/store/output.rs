//! A guest's stdout and stderr, and the allowance that they share with its log and progress lines.

use std::sync::Arc;

use bulkhead_provider::policy::Limit;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamError};

use crate::error::Fault;

/// What a line costs beyond its text, so that empty ones are not free.
const LINE_COST: u64 = 16;

/// What a guest prints is kept whole until its operation ends, because a secret that is written in
/// pieces can only be redacted once they are together.
#[derive(Clone)]
pub(crate) struct Output(Arc<Mutex<Captured>>);

struct Captured {
    printed: Vec<u8>,
    allowance: u64,
}

impl Output {
    pub(crate) fn new(allowance: u64) -> Self {
        Self(Arc::new(Mutex::new(Captured { printed: Vec::new(), allowance })))
    }

    /// Takes one line of `bytes` out of the allowance, and ends the guest if that runs out.
    pub(crate) fn spend(&self, bytes: usize) -> wasmtime::Result<()> {
        let allowance = &mut self.0.lock().allowance;
        let left = allowance.checked_sub(bytes as u64 + LINE_COST);
        *allowance = left.ok_or(Fault::Exceeded(Limit::Log, "the provider's log output"))?;
        Ok(())
    }

    pub(crate) fn printed(&self) -> String {
        String::from_utf8_lossy(&self.0.lock().printed).into_owned()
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

    /// Only WASI 0.3 asks for this, and it is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

impl OutputStream for Output {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.spend(bytes.len()).map_err(StreamError::Trap)?;
        self.0.lock().printed.extend_from_slice(&bytes);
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
