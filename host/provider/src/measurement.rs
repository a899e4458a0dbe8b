//! What an operation cost, and how it ended.

use std::time::Duration;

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

impl<'a> Measurement<'a> {
    /// An operation that took `elapsed`, used nothing and met no error.
    #[doc(hidden)]
    pub fn new(provider: &'a str, operation: &'static str, elapsed: Duration) -> Self {
        Self { provider, operation, elapsed, fuel: 0, memory: 0, fault: None, refusals: Vec::new() }
    }
}
