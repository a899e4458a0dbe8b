//! What an operation cost, and how it ended.

use std::time::Duration;

/// The cost and the outcome of one operation that has ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Measurement<'a> {
    /// The provider's type name.
    pub provider: &'a str,
    /// The name of the operation, such as `read`.
    pub operation: &'static str,
    /// The time that the operation took, instantiation included.
    pub elapsed: Duration,
    /// The fuel that the operation used. Fuel is wasmtime's count of instructions.
    pub fuel: u64,
    /// The bytes of memory that the guest had when the operation ended.
    pub memory: u64,
    /// The code of the error that ended the operation without an answer, such as `trap`, `panic`, `deadline` or
    /// `limit`.
    pub fault: Option<&'static str>,
    /// The error codes of the host calls that failed, such as `denied` or `timeout`. A repeated error counts once.
    pub refusals: Vec<&'static str>,
}

impl<'a> Measurement<'a> {
    /// Creates the measurement of an operation that took `elapsed`, used nothing and met no error.
    #[doc(hidden)]
    pub fn new(provider: &'a str, operation: &'static str, elapsed: Duration) -> Self {
        Self { provider, operation, elapsed, fuel: 0, memory: 0, fault: None, refusals: Vec::new() }
    }
}
