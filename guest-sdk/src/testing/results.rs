//! The results that a test gets from the fake host: objects, plans and failures.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Index;

pub use bulkhead_model::lifecycle::Action;
use bulkhead_model::{Diagnostic, Diagnostics, Value};
use serde_json::Value as Json;

use super::values;

/// An object of the type `S`, as state would hold it. Index it by the name of an attribute.
///
/// Two objects are equal if their attributes are, whatever their private data.
pub struct Object<S> {
    pub(super) value: Value,
    pub(super) private: Vec<u8>,
    json: Json,
    schema: PhantomData<fn() -> S>,
}

impl<S> Object<S> {
    pub(super) fn new(value: Value, private: Vec<u8>) -> Self {
        Self { json: values::to_plain_json(&value), value, private, schema: PhantomData }
    }

    /// Returns all the object's attributes.
    pub fn json(&self) -> &Json {
        &self.json
    }

    /// Returns the provider's [private data](crate::Context::private) for the object.
    pub fn private(&self) -> &[u8] {
        &self.private
    }
}

impl<S> Index<&str> for Object<S> {
    type Output = Json;

    /// Panics if the schema has no such attribute.
    #[track_caller]
    fn index(&self, name: &str) -> &Json {
        match self.json.get(name) {
            Some(json) => json,
            None => panic!("there is no attribute `{name}` in {}", self.json),
        }
    }
}

impl<S> Clone for Object<S> {
    fn clone(&self) -> Self {
        Self::new(self.value.clone(), self.private.clone())
    }
}

impl<S> PartialEq for Object<S> {
    fn eq(&self, other: &Self) -> bool {
        self.value.same(&other.value)
    }
}

impl<S> fmt::Debug for Object<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.json, f)
    }
}

/// The plan for an `R`. Index it by the name of an attribute. A value that is unknown until apply is
/// [`UNKNOWN`](super::UNKNOWN).
pub struct Planned<R> {
    pub(super) action: Action,
    pub(super) object: Object<R>,
}

impl<R> Planned<R> {
    /// Returns the action that the plan calls for.
    pub fn action(&self) -> Action {
        self.action
    }
}

impl<R> Index<&str> for Planned<R> {
    type Output = Json;

    /// Panics if the schema has no such attribute.
    #[track_caller]
    fn index(&self, name: &str) -> &Json {
        &self.object[name]
    }
}

impl<R> fmt::Debug for Planned<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?}", self.action, self.object)
    }
}

/// The errors of a call: the provider's own, or the host's about a configuration or an answer.
///
/// A failure displays all its errors, each with its attribute, detail and hint.
#[derive(Clone)]
pub struct Failure(Diagnostics);

impl Failure {
    pub(super) fn new(error: Diagnostic) -> Self {
        Self(error.into())
    }

    /// Fails with `errors`, unless there are none.
    pub(super) fn if_any(errors: Diagnostics) -> Result<(), Self> {
        if errors.is_empty() { Ok(()) } else { Err(Self(errors)) }
    }

    /// Creates the failure for a provider that did something which the real host would refuse.
    pub(super) fn contract_violation(how: impl fmt::Display) -> Self {
        Self::new(Diagnostic::error(format!("the provider broke the contract: {how}")))
    }

    /// Returns the first error's summary.
    pub fn summary(&self) -> &str {
        &self.0[0].summary
    }

    /// Returns the attribute that the first error points at, such as `rules[0].port`.
    pub fn attribute(&self) -> Option<String> {
        self.0[0].path.as_ref().map(ToString::to_string)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Failure {}
