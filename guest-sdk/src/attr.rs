//! Attributes named in code, so that a misspelt one does not compile.

use std::marker::PhantomData;

use crate::Error;

/// The attribute of `S` that holds a `T`. Deriving [`Schema`](macro@crate::Schema) gives a struct
/// one for each field: `Queue::REGION` for `region`.
///
/// [`Plan`](crate::Plan) and [`Context`](crate::Context) take those of the type that the call is
/// about, of its output, and of what either flattens. A [`Draft`](crate::Draft) has no output. Any
/// other is a panic: for a nested attribute, name the one that holds it.
pub struct Attr<S, T>(&'static str, PhantomData<fn(S) -> T>);

impl<S, T> Attr<S, T> {
    #[doc(hidden)]
    pub const fn named(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    /// Its name in configuration.
    pub fn name(self) -> &'static str {
        self.0
    }

    /// An error that points at this attribute in the user's file.
    pub fn error(self, summary: impl Into<String>) -> Error {
        Error::new(summary).at(self)
    }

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
