//! What an operation cost, and how it ended.

use std::time::Duration;

/// Is told about each operation as it ends. It is called from any thread, and holds up the work.
pub(crate) type Meter = dyn Fn(&Measurement<'_>) + Send + Sync;

/// One operation that has ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Measurement<'a> {
    /// The provider's type name.
    pub provider: &'a str,
    /// The export that it ran, such as `read`.
    pub operation: &'static str,
    /// How long it took, instantiation included.
    pub elapsed: Duration,
    /// The fuel that it used.
    pub fuel: u64,
    /// The bytes of memory that the guest had by its end.
    pub memory: u64,
    /// Why it gave no answer, if it gave none: an error's code, such as `trap`, `panic`, `deadline` or `limit`.
    pub fault: Option<&'static str>,
    /// The codes of the host's calls that failed, such as `denied` or `timeout`. Repeats count once.
    pub refusals: Vec<&'static str>,
}
