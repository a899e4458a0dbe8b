//! Finds an attribute that two structs both declare, while the provider compiles.

/// The attributes of a struct.
#[doc(hidden)]
pub struct Names {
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

impl Names {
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
