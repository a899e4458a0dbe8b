//! Categories of attribute types. The derive uses them to refuse a `#[schema(…)]` option that does not apply to a
//! field's type, such as `pattern` on a number.

/// The category of a field's Rust type.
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
    /// Returns the kind of a list, set or map whose elements have this kind.
    pub const fn into_collection(self) -> Self {
        if self.holds_strings() { Self::Strings } else { Self::Collection }
    }

    pub const fn is_string(self) -> bool {
        matches!(self, Self::String)
    }

    pub const fn holds_strings(self) -> bool {
        matches!(self, Self::String | Self::Strings)
    }

    /// Returns whether `min` and `max` apply: to a number's value, a string's length, or a count of elements.
    pub const fn has_size(self) -> bool {
        !matches!(self, Self::Bool | Self::Other)
    }

    pub const fn is_primitive(self) -> bool {
        matches!(self, Self::String | Self::Number | Self::Bool)
    }
}
