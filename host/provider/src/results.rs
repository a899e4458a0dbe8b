//! What the calls to a provider take and return.

use std::time::Duration;

use bulkhead_model::lifecycle::Action;
use bulkhead_model::{Diagnostics, Path, Value};

/// One managed object, as it is planned or stored.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// Its attributes.
    pub value: Value,
    /// The provider's own notes.
    pub private: Vec<u8>,
}

impl Object {
    /// An object as it was stored, with the `private` bytes that came with it.
    pub fn new(value: Value, private: Vec<u8>) -> Self {
        Self { value, private }
    }
}

/// The result of a call that changes nothing. It stays a pair: what calls come to return goes in `T`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Answer<T> {
    /// The result. It is missing exactly when a diagnostic is an error.
    pub value: Option<T>,
    /// Errors and warnings, each with the call's subject.
    pub diagnostics: Diagnostics,
}

impl<T> Answer<T> {
    /// The result without its warnings, or else all diagnostics.
    pub fn into_result(self) -> Result<T, Diagnostics> {
        self.value.ok_or(self.diagnostics)
    }

    /// The same answer, with its result passed through `change`.
    #[doc(hidden)]
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        Answer { value: self.value.map(change), diagnostics: self.diagnostics }
    }
}

/// The plan for one object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// What has to be done.
    pub action: Action,
    /// The object afterwards. For a replacement, this is the new one.
    pub object: Object,
    /// The changed attributes that force the replacement.
    pub replace: Vec<Path>,
    /// Why an update throws data away, if the provider says that it does. It completes "because".
    pub discards_data: Option<String>,
}

impl Planned {
    /// A plan that no attribute forces to be a replacement, and that discards no data.
    #[doc(hidden)]
    pub fn new(action: Action, object: Object) -> Self {
        Self { action, object, replace: Vec::new(), discards_data: None }
    }
}

/// The result of a create, update or delete.
#[derive(Debug, Clone)]
#[must_use]
#[non_exhaustive]
pub struct Written {
    /// What is now known of the object, errors or not.
    pub outcome: Outcome,
    /// Errors and warnings, each with the call's subject.
    pub diagnostics: Diagnostics,
}

impl Written {
    /// The result of a write that came to `outcome`.
    #[doc(hidden)]
    pub fn new(outcome: Outcome, diagnostics: Diagnostics) -> Self {
        Self { outcome, diagnostics }
    }
}

/// What is known of an object after a write. There will be no further cases: whoever keeps state must handle each.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// It is as planned, though the wait for it to settle may have been cut short.
    Complete(Object),
    /// It exists like this, but the write failed. After a create, it counts as tainted.
    Partial(Object),
    /// A create failed after it found the name free. The object may exist.
    Intended(Object),
    /// It was deleted, or a create certainly made nothing.
    Gone,
    /// The write failed, and nothing was learned.
    Unknown,
}

/// An operation that is under way.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Running {
    /// The subject of its [`Call`](crate::Call).
    pub subject: String,
    /// The export that it runs, such as `read`.
    pub operation: &'static str,
    /// How long it has run.
    pub elapsed: Duration,
    /// What it is waiting for, unless it is computing.
    pub waiting_for: Option<String>,
    /// The provider's latest progress line.
    pub progress: Option<String>,
}

impl Running {
    /// An operation that is computing, and has reported no progress.
    #[doc(hidden)]
    pub fn new(subject: String, operation: &'static str, elapsed: Duration) -> Self {
        Self { subject, operation, elapsed, waiting_for: None, progress: None }
    }
}
