//! The state lock as a value, and the note that tells others who holds it.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bulkhead_model::{Diagnostics, printable};
use serde::{Deserialize, Serialize};

use crate::backend::{Held, Taken};
use crate::local::os;
use crate::{State, StateError};

/// Why the lock is wanted, and how badly.
#[derive(Debug, Clone, Copy)]
pub struct LockRequest {
    /// What others are told, in Terraform's words, such as `OperationTypeApply`.
    pub operation: &'static str,
    /// How long to wait for another holder.
    pub timeout: Duration,
}

/// The lock on a state, held. Nothing else can write a state.
pub struct Lock {
    held: Box<dyn Held>,
    saved: Arc<State>,
    warnings: Diagnostics,
}

impl Lock {
    pub(crate) fn new(Taken { held, state, warnings }: Taken) -> Self {
        Self { held, saved: Arc::new(state), warnings }
    }

    /// The state as it is stored.
    pub fn state(&self) -> &Arc<State> {
        &self.saved
    }

    /// What had to be put right after an earlier run that crashed.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// Stores `state` under the next serial, unless it says nothing new.
    pub async fn write(&mut self, state: State) -> Result<(), StateError> {
        if !state.same_contents(&self.saved) {
            let state = Arc::new(state.succeeding(&self.saved));
            self.held.write(state.clone()).await?;
            self.saved = state;
        }
        Ok(())
    }

    /// Gives the lock up. Dropping it does that too, but cannot wait for a server or report failure.
    pub async fn release(self) -> Result<(), StateError> {
        self.held.release().await
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("serial", &self.saved.serial()).finish_non_exhaustive()
    }
}

/// What the holder of a lock says about itself, in the form that Terraform uses on every backend.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct LockInfo {
    /// Names this one holding of the lock.
    #[serde(rename = "ID")]
    pub id: String,
    /// What the holder is doing.
    pub operation: String,
    /// Free text. Bulkhead puts its name here.
    pub info: String,
    /// `user@host`.
    pub who: String,
    /// The version of the holder's tool.
    pub version: String,
    /// When the lock was taken, in RFC 3339.
    pub created: String,
    /// Which state is locked.
    pub path: String,
}

impl LockInfo {
    pub(crate) fn ours(operation: &str, path: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: "bulkhead".into(),
            who: os::who(),
            version: env!("CARGO_PKG_VERSION").into(),
            created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            path,
        }
    }
}

/// `alice@build-3 since 2026-01-31T09:30:00Z, for apply`.
impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = match humantime::parse_rfc3339(&self.created) {
            Ok(time) => humantime::format_rfc3339_seconds(time).to_string(),
            Err(_) => self.created.clone(),
        };
        let operation = self.operation.trim_start_matches("OperationType").to_lowercase();
        f.write_str(&printable(&format!("{} since {since}, for {operation}", self.who)))
    }
}
