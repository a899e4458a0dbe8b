//! What the calls to a provider take and return.

use std::time::Duration;

use bulkhead_model::lifecycle::Action;
use bulkhead_model::{Diagnostics, Path, Value};

/// One managed object, as it is planned or stored.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Object {
    /// The object's attributes.
    pub value: Value,
    /// The provider's private data, which is stored with the object and never shown.
    pub private: Vec<u8>,
}

impl Object {
    /// Creates an object from its stored `value`, and the `private` bytes that came with it.
    pub fn new(value: Value, private: Vec<u8>) -> Self {
        Self { value, private }
    }
}

/// The result of a call that changes nothing.
///
/// This struct will never gain a field. Whatever else a call may return in a later version goes into `T`.
#[derive(Debug, Clone)]
#[must_use]
pub struct Answer<T> {
    /// The result, which is `None` exactly when one of the diagnostics is an error.
    pub value: Option<T>,
    /// The errors and warnings, each with the call's subject.
    pub diagnostics: Diagnostics,
}

impl<T> Answer<T> {
    /// Returns the result without its warnings or, if the call failed, all of its diagnostics.
    pub fn into_result(self) -> Result<T, Diagnostics> {
        self.value.ok_or(self.diagnostics)
    }

    /// Applies `change` to the result, and keeps the diagnostics.
    #[doc(hidden)]
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Answer<U> {
        Answer { value: self.value.map(change), diagnostics: self.diagnostics }
    }
}

/// The plan for one object.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Planned {
    /// The action that the change needs.
    pub action: Action,
    /// The object as it will be after the change. For a replacement, this is the new object.
    pub object: Object,
    /// The changed attributes that force the replacement.
    pub replace: Vec<Path>,
    /// The reason why an update discards data, if the provider says that it does. The text follows the word "because".
    pub discards_data: Option<String>,
}

impl Planned {
    /// Creates a plan in which no attribute forces a replacement, and which discards no data.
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
    /// What is known of the object after the write, whether or not it failed.
    pub outcome: Outcome,
    /// The errors and warnings, each with the call's subject.
    pub diagnostics: Diagnostics,
}

impl Written {
    /// Creates the result of a write that ended with `outcome`.
    #[doc(hidden)]
    pub fn new(outcome: Outcome, diagnostics: Diagnostics) -> Self {
        Self { outcome, diagnostics }
    }
}

/// What is known of an object after a write. There will be no further cases: whoever keeps state must handle each.
#[derive(Debug, Clone, PartialEq)]
pub enum Outcome {
    /// The object is as planned, though the wait for it to become ready may have been cut short.
    Complete(Object),
    /// The object exists with these attributes, but the write failed. After a create, the object is tainted.
    Partial(Object),
    /// A create failed after it found the name free. The object may exist.
    Intended(Object),
    /// The object was deleted, or a create certainly made nothing.
    Gone,
    /// The write failed, and nothing new is known about the object.
    Unknown,
}

/// An operation that is under way.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Running {
    /// The subject of the operation's [`Call`](crate::Call).
    pub subject: String,
    /// The name of the operation, such as `read`.
    pub operation: &'static str,
    /// The time since the operation started.
    pub elapsed: Duration,
    /// What the operation is waiting for, or `None` while it is computing.
    pub waiting_for: Option<String>,
    /// The provider's latest progress line.
    pub progress: Option<String>,
}

impl Running {
    /// Describes an operation that is computing, and has reported no progress.
    #[doc(hidden)]
    pub fn new(subject: String, operation: &'static str, elapsed: Duration) -> Self {
        Self { subject, operation, elapsed, waiting_for: None, progress: None }
    }
}
