//! The values of a diagnostic's `code`, which says what kind of failure it is.
//!
//! Code that must react to a failure compares the `code`, and never the message, whose wording may change.
//! Programs see these strings in JSON output and in metrics, so they never change.

/// A create found that its object's name is taken.
pub const ALREADY_EXISTS: &str = "already-exists";
/// The audit log cannot be opened or written.
pub const AUDIT: &str = "audit";
/// An interrupt ended the work.
pub const CANCELLED: &str = "cancelled";
/// A provider's file is not a component that Bulkhead can run.
pub const COMPONENT: &str = "component";
/// No connection to a server could be made.
pub const CONNECT: &str = "connect";
/// A provider gave an answer that the provider contract forbids.
pub const CONTRACT: &str = "contract";
/// An operation did not finish within its time limit.
pub const DEADLINE: &str = "deadline";
/// A provider asked for a lock that it could never get.
pub const DEADLOCK: &str = "deadlock";
/// The policy does not grant what was asked for.
pub const DENIED: &str = "denied";
/// A component does not have the SHA-256 digest that is pinned for it.
pub const DIGEST: &str = "digest";
/// A provider passed an invalid argument to the host.
pub const INVALID: &str = "invalid";
/// Reading or writing a file or a connection failed.
pub const IO: &str = "io";
/// The journal could not record a change.
pub const JOURNAL: &str = "journal";
/// Something exceeded a limit on its size, count or cost.
pub const LIMIT: &str = "limit";
/// Another process holds the state lock.
pub const LOCKED: &str = "locked";
/// A provider's configuration points to another server or region than the one in which its object was created.
pub const MOVED: &str = "moved";
/// An object or a file does not exist.
pub const NOT_FOUND: &str = "not-found";
/// A create failed after its request was sent, so the object may exist.
pub const OUTCOME_UNKNOWN: &str = "outcome-unknown";
/// A provider panicked.
pub const PANIC: &str = "panic";
/// The policy file is invalid.
pub const POLICY: &str = "policy";
/// Changes were recovered from the journal of a run that did not finish.
pub const REPLAYED: &str = "replayed";
/// Two projects of one controller use the same state.
pub const SHARED_STATE: &str = "shared-state";
/// Something that a saved plan depends on has changed since it was made.
pub const STALE_PLAN: &str = "stale_plan";
/// An object in the state cannot be read.
pub const STATE: &str = "state";
/// A server did not answer in time.
pub const TIMEOUT: &str = "timeout";
/// A provider crashed with a WebAssembly trap.
pub const TRAP: &str = "trap";
/// A provider cannot be called, because its configuration is not known until apply.
pub const UNKNOWN_CONFIGURATION: &str = "unknown-configuration";
/// No provider has the name that was asked for.
pub const UNKNOWN_PROVIDER: &str = "unknown-provider";
/// An earlier run may have created an object, and a person has to find out whether it did.
pub const UNSETTLED: &str = "unsettled";
/// The configuration uses a feature that Bulkhead does not have.
pub const UNSUPPORTED: &str = "unsupported";
