//! The values of the configuration language. Any part of one may be unknown until apply, or marked as sensitive.

mod children;
mod mark;
mod set_order;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

pub(crate) use self::children::map_fields;
use crate::{Number, Str, Type};

/// The entries of a map, or the attributes of an object, sorted by name.
pub type Fields = BTreeMap<Str, Value>;

/// A value of the configuration language, like Terraform's `cty.Value`. Cloning is cheap.
///
/// `==` compares values exactly, including their types and sensitivity. Use [`Value::same`] to compare only their data.
///
/// A value that is wrapped in [`Value::Sensitive`] is said to be *marked*. Accessors such as [`Value::as_str`] and
/// [`Value::field`] ignore the mark, so code that derives a new value from their results must mark that value itself.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// A bool, which is `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// A string of Unicode text.
    String(Str),
    /// A list, with the type of its elements.
    List(Type, Arc<Vec<Value>>),
    /// A set, with the type of its elements, which are distinct and in Terraform's order. Build one with
    /// [`Value::set`].
    Set(Type, Arc<Vec<Value>>),
    /// A map, with the type of its entries.
    Map(Type, Arc<Fields>),
    /// A tuple, whose elements may have different types.
    Tuple(Arc<Vec<Value>>),
    /// An object, whose attributes may have different types.
    Object(Arc<Fields>),
    /// A value that must not be shown. Build one with [`Value::into_sensitive`].
    Sensitive(Arc<Value>),
    /// A value of the given type that is not known until apply.
    Unknown(Type),
    /// The null value of the given type.
    Null(Type),
}

impl Value {
    /// The literal `null`, whose type is [`Type::Dynamic`].
    pub const NULL: Self = Self::Null(Type::Dynamic);
    /// An unknown value whose type is unknown too.
    pub const UNKNOWN: Self = Self::Unknown(Type::Dynamic);

    /// Creates a list. The `values` must already have the type `element`.
    pub fn list(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        Self::List(element, Arc::new(values.into_iter().collect()))
    }

    /// Creates a set, by sorting `values` and removing duplicates. They must already have the type `element`.
    ///
    /// Elements with unknown parts are all kept, since they may turn out to differ. A sensitive
    /// element makes the whole set sensitive, since its position would reveal something about it.
    pub fn set(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        let mut values: Vec<Self> = values.into_iter().collect();
        let is_sensitive = values.iter().any(Self::has_sensitive);
        if is_sensitive {
            values = values.iter().map(Self::without_sensitivity).collect();
        }
        set_order::sort(&mut values);
        values.dedup_by(|a, b| a == b && a.is_wholly_known());
        Self::Set(element, Arc::new(values)).sensitive_if(is_sensitive)
    }

    /// Creates a map. The values of `entries` must already have the type `element`.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(element, collect_fields(entries))
    }

    /// Creates a tuple.
    pub fn tuple(values: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(Arc::new(values.into_iter().collect()))
    }

    /// Creates an object from the names and values of its attributes.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(collect_fields(attributes))
    }

    /// Returns the type of this value.
    pub fn ty(&self) -> Type {
        match self {
            Self::Bool(_) => Type::Bool,
            Self::Number(_) => Type::Number,
            Self::String(_) => Type::String,
            Self::List(element, _) => Type::list(element.clone()),
            Self::Set(element, _) => Type::set(element.clone()),
            Self::Map(element, _) => Type::map(element.clone()),
            Self::Tuple(values) => Type::tuple(values.iter().map(Self::ty)),
            Self::Object(fields) => Type::object(fields.iter().map(|(name, value)| (name.clone(), value.ty()))),
            Self::Sensitive(inner) => inner.ty(),
            Self::Unknown(ty) | Self::Null(ty) => ty.clone(),
        }
    }

    /// Returns whether this value is null.
    pub fn is_null(&self) -> bool {
        matches!(self.peel(), Self::Null(_))
    }

    /// Returns whether this value as a whole is unknown. The result is false for a collection that only has unknown
    /// elements.
    pub fn is_unknown(&self) -> bool {
        matches!(self.peel(), Self::Unknown(_))
    }

    /// Returns whether this value and everything inside it is known.
    pub fn is_wholly_known(&self) -> bool {
        !self.any(&Self::is_unknown)
    }

    /// Returns the bool, or `None` if this value is null, unknown or of another type.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self.peel() { Some(*flag) } else { None }
    }

    /// Returns the number, or `None` if this value is null, unknown or of another type.
    pub fn as_number(&self) -> Option<&Number> {
        if let Self::Number(number) = self.peel() { Some(number) } else { None }
    }

    /// Returns the string, or `None` if this value is null, unknown or of another type.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.peel() { Some(text) } else { None }
    }

    /// Returns the elements of a list, set or tuple, or `None` for any other value.
    pub fn elements(&self) -> Option<&[Self]> {
        match self.peel() {
            Self::List(_, values) | Self::Set(_, values) | Self::Tuple(values) => Some(values),
            _ => None,
        }
    }

    /// Returns the entries of a map or the attributes of an object, or `None` for any other value.
    pub fn fields(&self) -> Option<&Fields> {
        match self.peel() {
            Self::Map(_, fields) | Self::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// Returns the attribute or map entry called `name`, or null if this value has none.
    pub fn field(&self, name: &str) -> &Self {
        static ABSENT: Value = Value::NULL;
        self.fields().and_then(|fields| fields.get(name)).unwrap_or(&ABSENT)
    }

    /// Returns whether both values are wholly known and hold the same data.
    ///
    /// Unlike `==`, this ignores sensitive marks, the types of nulls and the element types of collections.
    pub fn same(&self, other: &Self) -> bool {
        match (self.peel(), other.peel()) {
            (Self::Null(_), Self::Null(_)) => true,
            (Self::Unknown(_), _) | (_, Self::Unknown(_)) => false,
            (Self::List(_, a), Self::List(_, b))
            | (Self::Set(_, a), Self::Set(_, b))
            | (Self::Tuple(a), Self::Tuple(b)) => same_elements(a, b),
            (Self::Map(_, a), Self::Map(_, b)) | (Self::Object(a), Self::Object(b)) => same_fields(a, b),
            (a, b) => a == b,
        }
    }

    /// Returns this value with null in place of every unknown part, which is how the state stores an unfinished object.
    pub fn unknown_as_null(&self) -> Self {
        if let Self::Unknown(ty) = self.peel() {
            return Self::Null(ty.clone()).sensitive_if(self.is_sensitive());
        }
        if self.is_wholly_known() {
            return self.clone();
        }
        self.map_children(|_, child| child.unknown_as_null())
    }
}

fn collect_fields<K: Into<Str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Arc<Fields> {
    Arc::new(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

fn same_elements(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| a.same(b))
}

fn same_fields(a: &Fields, b: &Fields) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|((a_name, a), (b_name, b))| a_name == b_name && a.same(b))
}

impl From<bool> for Value {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(int: i64) -> Self {
        Self::Number(int.into())
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        Self::Number(number)
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::String(text.into())
    }
}

/// Formats the value on one line, for use in a message. Sensitive parts are hidden, and control characters are escaped.
impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::String(text) => write!(f, "{text:?}"),
            Self::List(_, values) | Self::Set(_, values) | Self::Tuple(values) => {
                f.debug_list().entries(values.iter()).finish()
            }
            Self::Map(_, fields) | Self::Object(fields) => f.debug_map().entries(fields.iter()).finish(),
            Self::Sensitive(_) => f.write_str("(sensitive value)"),
            Self::Unknown(_) => f.write_str("(known after apply)"),
            Self::Null(_) => f.write_str("null"),
        }
    }
}

/// Formats the value as `Display` does, so that no log can leak a sensitive value.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
