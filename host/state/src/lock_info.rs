//! The note that tells others who holds a lock.

use std::fmt;
use std::time::SystemTime;

use bulkhead_model::printable;
use bulkhead_sys::identity;
use serde::{Deserialize, Serialize};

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
    /// When the lock ends unless its holder renews it, in RFC 3339. Only Bulkhead's leases have this.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

impl LockInfo {
    pub(crate) fn ours(operation: &str, path: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: "bulkhead".into(),
            who: format!("{}@{}", identity::user_name(), identity::host_name()),
            version: env!("CARGO_PKG_VERSION").into(),
            created: humantime::format_rfc3339_seconds(SystemTime::now()).to_string(),
            path,
            expires: None,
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
