//! Wraps a value in [`Value::Sensitive`], tests for that wrapper, and removes it.
//!
//! The constructors and accessors of `Value` need these methods. The rules for *which* parts of a value
//! are marked are in the `sensitivity` module.

use std::sync::Arc;

use super::Value;

impl Value {
    /// Marks the whole value as sensitive, unless it is marked already.
    pub fn into_sensitive(self) -> Self {
        if self.is_sensitive() { self } else { Self::Sensitive(Arc::new(self)) }
    }

    /// Marks the whole value as sensitive if `condition` is true. An existing mark is never removed.
    pub fn sensitive_if(self, condition: bool) -> Self {
        if condition { self.into_sensitive() } else { self }
    }

    /// Returns whether the value as a whole is marked as sensitive.
    pub fn is_sensitive(&self) -> bool {
        matches!(self, Self::Sensitive(_))
    }

    /// Returns whether the value or anything inside it is marked as sensitive.
    pub fn has_sensitive(&self) -> bool {
        self.any(&Self::is_sensitive)
    }

    /// Returns the value without its own sensitive mark. The values inside it keep theirs.
    pub fn peel(&self) -> &Self {
        if let Self::Sensitive(inner) = self { inner.peel() } else { self }
    }

    /// Returns a copy of the value with no sensitive marks at any depth.
    pub fn without_sensitivity(&self) -> Self {
        let unmarked = self.peel();
        if !unmarked.has_sensitive() {
            return unmarked.clone();
        }
        unmarked.map_children(|_, child| child.without_sensitivity())
    }
}
