//! Typed names for attributes, so that a misspelt name does not compile.

use std::marker::PhantomData;

use crate::Error;

/// The name of an attribute of `S` that holds a `T`. Deriving [`Schema`](macro@crate::Schema) gives
/// a struct one such constant for each field: `Queue::REGION` for `region`.
///
/// [`Plan`](crate::Plan) and [`Context`](crate::Context) accept the attributes of the type that the
/// call is about, of its `Output`, and of the structs that either flattens. A [`Draft`](crate::Draft)
/// accepts the same, except for those of the `Output`. Any other attribute causes a panic. For a
/// nested attribute, name the top-level attribute that holds it.
pub struct Attr<S, T>(&'static str, PhantomData<fn(S) -> T>);

impl<S, T> Attr<S, T> {
    #[doc(hidden)]
    pub const fn named(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    /// Returns the attribute's name in configuration.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// Creates an error that points at this attribute in the user's configuration.
    pub fn error(self, summary: impl Into<String>) -> Error {
        Error::new(summary).at(self)
    }

    /// Returns the JSON Pointer to this attribute, such as `/region`.
    pub(crate) fn pointer(self) -> String {
        format!("/{}", self.0)
    }
}

impl<S, T> Clone for Attr<S, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S, T> Copy for Attr<S, T> {}
