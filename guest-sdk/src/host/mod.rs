//! Wrappers for what a provider can ask of the host: HTTP, TCP, TLS, files and locks.
//!
//! They keep the bindings that are generated from `wit/` out of the SDK's public API.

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
        let guard = lock::acquire(name, mode).map_err(Error::from_host)?;
        Ok(Self { _guard: guard })
    }
}

/// Converts a duration to the nanoseconds that the host takes, saturating at `u64::MAX`.
pub(crate) fn nanoseconds(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
