//! Which attributes a struct has, to find one that is declared twice or named in the wrong place.

use crate::{Attr, Schema};

/// The attributes of a struct.
#[doc(hidden)]
pub struct Names {
    /// The struct's own, which tells it from another with the same attributes.
    pub path: &'static str,
    /// Each name, with the error for a second use of it. A constant cannot format one.
    pub own: &'static [(&'static str, &'static str)],
    pub flattened: &'static [&'static Names],
}

/// The error for an attribute that is in both.
#[doc(hidden)]
pub const fn clash(ours: &Names, theirs: &Names) -> Option<&'static str> {
    let (mut own, mut flattened) = (ours.own, ours.flattened);
    while let [(name, error), rest @ ..] = own {
        if theirs.contains(name) {
            return Some(error);
        }
        own = rest;
    }
    while let [inner, rest @ ..] = flattened {
        if let Some(error) = clash(inner, theirs) {
            return Some(error);
        }
        flattened = rest;
    }
    None
}

/// The two structs of the type that a call is about.
#[derive(Clone, Copy)]
pub(crate) struct Subject([&'static Names; 2]);

impl Subject {
    pub(crate) const fn of<Config: Schema, Output: Schema>() -> Self {
        Self([Config::NAMES, Output::NAMES])
    }

    /// The name of one of its own attributes. That of any other would be ignored, or taken for a namesake.
    #[track_caller]
    pub(crate) fn name<S: Schema, T>(self, attribute: Attr<S, T>) -> &'static str {
        let (name, is_own) = (attribute.name(), self.0.iter().any(|names| names.includes(S::NAMES)));
        assert!(is_own, "`{name}` is of {}, which is not at the top level of this object", S::NAMES.path);
        name
    }
}

impl Names {
    fn includes(&self, part: &Self) -> bool {
        self.path == part.path || self.flattened.iter().any(|inner| inner.includes(part))
    }

    const fn contains(&self, wanted: &str) -> bool {
        let (mut own, mut flattened, mut found) = (self.own, self.flattened, false);
        while let [(name, _), rest @ ..] = own {
            // `==` is not constant, and names that differ only in case are a mistake too.
            (own, found) = (rest, found || name.eq_ignore_ascii_case(wanted));
        }
        while let [inner, rest @ ..] = flattened {
            (flattened, found) = (rest, found || inner.contains(wanted));
        }
        found
    }
}
