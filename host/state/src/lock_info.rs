//! The lock info, which tells other runs who holds the state lock.

use std::fmt;
use std::time::SystemTime;

use bulkhead_model::printable;
use bulkhead_sys::identity;
use serde::{Deserialize, Serialize};

/// The description of a lock's holder, in the form that Terraform uses on every backend.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
#[non_exhaustive]
pub struct LockInfo {
    /// The lock's ID, which is new each time the lock is taken.
    #[serde(rename = "ID")]
    pub id: String,
    /// The holder's operation, such as `OperationTypeApply`.
    pub operation: String,
    /// Free text. Bulkhead puts its name here.
    pub info: String,
    /// The holder's user and machine, as `user@host`.
    pub who: String,
    /// The version of the holder's tool.
    pub version: String,
    /// The time when the lock was taken, in RFC 3339.
    pub created: String,
    /// The location of the locked state.
    pub path: String,
    /// The time when the lock expires unless its holder renews it, in RFC 3339. Only Bulkhead sets this field.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expires: Option<String>,
}

impl LockInfo {
    /// Returns lock info, with a new ID, that names this process as the holder.
    pub(crate) fn for_this_process(operation: &str, path: String) -> Self {
        Self {
            id: uuid::Uuid::new_v4().to_string(),
            operation: operation.into(),
            info: "bulkhead".into(),
            who: format!("{}@{}", identity::user_name(), identity::host_name()),
            version: env!("CARGO_PKG_VERSION").into(),
            created: format_timestamp(SystemTime::now()),
            path,
            expires: None,
        }
    }

    /// Returns whether a tool other than Bulkhead took the lock, under the same user and host name as this process.
    pub fn is_other_tool_of_same_user(&self) -> bool {
        let ours = Self::for_this_process("", String::new());
        self.who == ours.who && self.info != ours.info
    }

    /// Returns the operation as a user would name it: `apply` for `OperationTypeApply`.
    pub(crate) fn operation_name(&self) -> String {
        self.operation.trim_start_matches("OperationType").to_lowercase()
    }
}

/// Formats `time` as lock info has it: in RFC 3339, to the second.
pub(crate) fn format_timestamp(time: SystemTime) -> String {
    humantime::format_rfc3339_seconds(time).to_string()
}

/// Describes the holder, as in `alice@build-3 since 2026-01-31T09:30:00Z, for apply`.
impl fmt::Display for LockInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let since = match humantime::parse_rfc3339(&self.created) {
            Ok(time) => format_timestamp(time),
            Err(_) => self.created.clone(),
        };
        let description = format!("{} since {since}, for {}", self.who, self.operation_name());
        f.write_str(&printable(&description))
    }
}
