//! The host's capabilities, wrapped so that no generated binding shows.

pub mod files;
pub mod http;
pub mod tcp;
pub mod tls;

use std::time::Duration;

use crate::wit::lock;
use crate::{Error, Result};

/// A held lock. It is released when dropped, and when the call ends in any way.
#[must_use = "the lock is released as soon as this is dropped"]
pub struct Lock {
    _guard: lock::Guard,
}

impl Lock {
    pub(crate) fn acquire(name: &str, mode: lock::Mode) -> Result<Self> {
        lock::acquire(name, mode).map(|_guard| Self { _guard }).map_err(Error::from_host)
    }
}

pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
