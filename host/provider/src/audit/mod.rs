//! The audit log, which has one line of JSON for each thing that a provider does outside its sandbox, or is denied.
//!
//! The line is written before the thing is done, and nothing is done if the line cannot be written. A second line with
//! the same `id` gives the outcome. `docs/reference/audit.md` describes the format.

mod entry;
mod reader;
mod writer;

pub use self::entry::{Access, Connection, Decision, Entry, FileAction};
pub use self::reader::read_log;
pub use self::writer::{AuditLog, Outcome, PendingOutcome};

/// The version of the format that is written.
const VERSION: u64 = 1;
