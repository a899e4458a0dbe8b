//! The names of a struct's attributes. They are used to detect an attribute that is declared twice, or that is
//! passed to a call about another type.
//!
//! A `const fn` cannot use `for` or iterators, so the loops here take slices apart with `while let`.

use crate::{Attr, Schema};

/// The names of a struct's attributes.
#[doc(hidden)]
pub struct Names {
    /// The struct's Rust path, which distinguishes it from another struct with the same attributes.
    pub path: &'static str,
    /// The name of each attribute, with the error to report if it is declared again. The derive writes the
    /// error in advance, because constant evaluation cannot format text.
    pub own: &'static [(&'static str, &'static str)],
    /// The names of the structs that this one flattens.
    pub flattened: &'static [&'static Names],
}

/// Returns the error for the first attribute that is in both `left` and `right`, if there is one.
#[doc(hidden)]
pub const fn find_duplicate(left: &Names, right: &Names) -> Option<&'static str> {
    let mut own = left.own;
    while let [(name, error), rest @ ..] = own {
        if right.has_attribute(name) {
            return Some(error);
        }
        own = rest;
    }
    let mut flattened = left.flattened;
    while let [inner, rest @ ..] = flattened {
        if let Some(error) = find_duplicate(inner, right) {
            return Some(error);
        }
        flattened = rest;
    }
    None
}

/// The top-level attributes of a resource type or data source: those of its own struct, and those of its `Output`.
#[derive(Clone, Copy)]
pub(crate) struct TypeAttributes([&'static Names; 2]);

impl TypeAttributes {
    pub(crate) const fn of<Config: Schema, Output: Schema>() -> Self {
        Self([Config::NAMES, Output::NAMES])
    }

    /// Returns the attribute's name, and panics if the attribute belongs to another struct. Without the
    /// check, such an attribute would be ignored, or mistaken for one of this type that has the same name.
    #[track_caller]
    pub(crate) fn checked_name<S: Schema, T>(self, attribute: Attr<S, T>) -> &'static str {
        let name = attribute.name();
        let is_own = self.0.iter().any(|names| names.includes_struct(S::NAMES));
        assert!(is_own, "`{name}` belongs to {}, which is not at the top level of this object", S::NAMES.path);
        name
    }
}

impl Names {
    /// Returns whether `part` is this struct, or one that it flattens at any depth.
    fn includes_struct(&self, part: &Self) -> bool {
        self.path == part.path || self.flattened.iter().any(|inner| inner.includes_struct(part))
    }

    const fn has_attribute(&self, wanted: &str) -> bool {
        let mut own = self.own;
        while let [(name, _), rest @ ..] = own {
            // A `const fn` cannot use `==` on strings, and names that differ only in case are an error too.
            if name.eq_ignore_ascii_case(wanted) {
                return true;
            }
            own = rest;
        }
        let mut flattened = self.flattened;
        while let [inner, rest @ ..] = flattened {
            if inner.has_attribute(wanted) {
                return true;
            }
            flattened = rest;
        }
        false
    }
}
