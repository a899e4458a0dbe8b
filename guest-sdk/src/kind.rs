//! Which `#[schema(…)]` options mean something for which types. The derive refuses the others.

/// A Rust type, as far as the options of a field depend on it.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum Kind {
    String,
    Number,
    Bool,
    /// A list, set or map of strings, at any depth.
    Strings,
    /// A list, set or map of anything else.
    Collection,
    /// An object, or a value of any type.
    Other,
}

impl Kind {
    /// The kind of a list, set or map of this.
    pub const fn collected(self) -> Self {
        if self.holds_strings() { Self::Strings } else { Self::Collection }
    }

    pub const fn is_string(self) -> bool {
        matches!(self, Self::String)
    }

    pub const fn holds_strings(self) -> bool {
        matches!(self, Self::String | Self::Strings)
    }

    pub const fn has_size(self) -> bool {
        !matches!(self, Self::Bool | Self::Other)
    }

    pub const fn is_primitive(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }
}
