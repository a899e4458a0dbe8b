//! Values, any part of which may be unknown until apply, or sensitive.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::{Number, Path, Step, Str, Type, set_order};

/// The entries of a map, or the attributes of an object.
pub type Fields = BTreeMap<Str, Value>;

/// A value of the configuration language. Cloning is cheap.
///
/// `==` compares structure, types and sensitivity included. [`Value::same`] compares meaning.
/// Accessors look through [`Value::Sensitive`], so whoever derives a value with them must carry
/// the mark over.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Value {
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(Number),
    /// Unicode text.
    String(Str),
    /// Elements of the given type, in order.
    List(Type, Arc<Vec<Value>>),
    /// Elements of the given type, distinct and in Terraform's order. Build it with [`Value::set`].
    Set(Type, Arc<Vec<Value>>),
    /// Entries of the given type.
    Map(Type, Arc<Fields>),
    /// Elements of any types.
    Tuple(Arc<Vec<Value>>),
    /// Attributes of any types.
    Object(Arc<Fields>),
    /// A value that is never shown. Build it with [`Value::into_sensitive`].
    Sensitive(Arc<Value>),
    /// A value of this type that only apply will tell.
    Unknown(Type),
    /// The absence of a value of this type.
    Null(Type),
}

impl Value {
    /// The literal `null`.
    pub const NULL: Self = Self::Null(Type::Dynamic);
    /// A value of which not even the type is known.
    pub const UNKNOWN: Self = Self::Unknown(Type::Dynamic);

    /// A list of values that already have the type `element`.
    pub fn list(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        Self::List(element, Arc::new(values.into_iter().collect()))
    }

    /// A set of values that already have the type `element`.
    ///
    /// Elements with unknown parts are all kept, since they may turn out to differ. A sensitive
    /// element makes the whole set sensitive, since its position would give it away.
    pub fn set(element: Type, values: impl IntoIterator<Item = Self>) -> Self {
        let mut values: Vec<Self> = values.into_iter().collect();
        let sensitive = values.iter().any(Self::has_sensitive);
        if sensitive {
            values = values.iter().map(Self::without_sensitivity).collect();
        }
        set_order::sort(&mut values);
        values.dedup_by(|a, b| a == b && a.is_wholly_known());
        Self::Set(element, Arc::new(values)).sensitive_if(sensitive)
    }

    /// A map of values that already have the type `element`.
    pub fn map<K: Into<Str>>(element: Type, entries: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Map(element, fields(entries))
    }

    /// A tuple.
    pub fn tuple(values: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(Arc::new(values.into_iter().collect()))
    }

    /// An object.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(fields(attributes))
    }

    /// The type of this value.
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

    /// Whether this is null.
    pub fn is_null(&self) -> bool {
        matches!(self.peel(), Self::Null(_))
    }

    /// Whether this value as a whole is unknown.
    pub fn is_unknown(&self) -> bool {
        matches!(self.peel(), Self::Unknown(_))
    }

    /// Whether no part of this value is unknown.
    pub fn is_wholly_known(&self) -> bool {
        !self.any(&Self::is_unknown)
    }

    /// The bool, if this is one.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Bool(flag) = self.peel() { Some(*flag) } else { None }
    }

    /// The number, if this is one.
    pub fn as_number(&self) -> Option<&Number> {
        if let Self::Number(number) = self.peel() { Some(number) } else { None }
    }

    /// The text, if this is a string.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self.peel() { Some(text) } else { None }
    }

    /// The elements of a list, set or tuple.
    pub fn elements(&self) -> Option<&[Self]> {
        match self.peel() {
            Self::List(_, values) | Self::Set(_, values) | Self::Tuple(values) => Some(values),
            _ => None,
        }
    }

    /// The entries of a map, or the attributes of an object.
    pub fn fields(&self) -> Option<&Fields> {
        match self.peel() {
            Self::Map(_, fields) | Self::Object(fields) => Some(fields),
            _ => None,
        }
    }

    /// An attribute or entry, or null if there is none.
    pub fn field(&self, name: &str) -> &Self {
        static ABSENT: Value = Value::NULL;
        self.fields().and_then(|fields| fields.get(name)).unwrap_or(&ABSENT)
    }

    /// The part one step inside this value.
    pub fn child(&self, step: &Step) -> Option<&Self> {
        match step {
            Step::Attribute(name) | Step::Key(name) => self.fields()?.get(name),
            Step::Index(index) => self.elements()?.get(*index),
        }
    }

    /// The part at `path`.
    pub fn at(&self, path: &Path) -> Option<&Self> {
        path.steps().iter().try_fold(self, Self::child)
    }

    /// The parts directly inside this value, each with the step that leads to it.
    pub fn children(&self) -> impl Iterator<Item = (Step, &Self)> {
        let named = if matches!(self.peel(), Self::Map(..)) { Step::Key } else { Step::Attribute };
        let elements = self.elements().into_iter().flatten().enumerate();
        let fields = self.fields().into_iter().flatten();
        elements
            .map(|(index, value)| (Step::Index(index), value))
            .chain(fields.map(move |(name, value)| (named(name.clone()), value)))
    }

    /// This value with each part directly inside it replaced by another of the same type.
    pub fn map_children(&self, mut replace: impl FnMut(Step, &Self) -> Self) -> Self {
        if let Self::Sensitive(inner) = self {
            return inner.rebuild(&mut replace).into_sensitive();
        }
        self.rebuild(&mut replace)
    }

    fn rebuild(&self, replace: &mut dyn FnMut(Step, &Self) -> Self) -> Self {
        if let Self::Object(attributes) = self {
            return Self::Object(revise(attributes, |name, value| replace(Step::Attribute(name.clone()), value)));
        }
        let values = self.children().map(|(step, value)| replace(step, value));
        match self {
            Self::List(element, _) => Self::list(element.clone(), values),
            Self::Set(element, _) => Self::set(element.clone(), values),
            Self::Map(element, entries) => Self::map(element.clone(), entries.keys().cloned().zip(values)),
            Self::Tuple(_) => Self::tuple(values),
            leaf => leaf.clone(),
        }
    }

    /// Whether it can be seen to equal `other` without looking inside a collection.
    fn is_copy_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Sensitive(a), Self::Sensitive(b)) => a.is_copy_of(b),
            (Self::Tuple(a), Self::Tuple(b)) => Arc::ptr_eq(a, b),
            (Self::Object(a), Self::Object(b)) => Arc::ptr_eq(a, b),
            (Self::Map(own, a), Self::Map(theirs, b)) => Arc::ptr_eq(a, b) && own == theirs,
            (Self::List(own, a), Self::List(theirs, b)) | (Self::Set(own, a), Self::Set(theirs, b)) => {
                Arc::ptr_eq(a, b) && own == theirs
            }
            // Equal numbers can differ in their precision.
            (Self::Number(a), Self::Number(b)) => a.is_copy_of(b),
            (a, b) => a == b,
        }
    }

    /// Whether `test` holds for this value or any part of it.
    pub fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self)
            || match self {
                Self::List(_, values) | Self::Set(_, values) | Self::Tuple(values) => {
                    values.iter().any(|value| value.any(test))
                }
                Self::Map(_, fields) | Self::Object(fields) => fields.values().any(|value| value.any(test)),
                Self::Sensitive(inner) => inner.any(test),
                _ => false,
            }
    }

    /// Whether both values are wholly known and hold the same data, whatever their sensitivity and
    /// the types of their nulls.
    pub fn same(&self, other: &Self) -> bool {
        match (self.peel(), other.peel()) {
            (Self::Null(_), Self::Null(_)) => true,
            (Self::Unknown(_), _) | (_, Self::Unknown(_)) => false,
            (Self::List(_, a), Self::List(_, b))
            | (Self::Set(_, a), Self::Set(_, b))
            | (Self::Tuple(a), Self::Tuple(b)) => a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.same(b)),
            (Self::Map(_, a), Self::Map(_, b)) | (Self::Object(a), Self::Object(b)) => {
                a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| a.0 == b.0 && a.1.same(b.1))
            }
            (a, b) => a == b,
        }
    }

    /// This value with null in place of everything unknown, as state stores an unfinished object.
    pub fn unknown_as_null(&self) -> Self {
        match self.peel() {
            Self::Unknown(ty) => Self::Null(ty.clone()).sensitive_if(self.is_sensitive()),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.map_children(|_, value| value.unknown_as_null()),
        }
    }
}

fn fields<K: Into<Str>>(entries: impl IntoIterator<Item = (K, Value)>) -> Arc<Fields> {
    Arc::new(entries.into_iter().map(|(name, value)| (name.into(), value)).collect())
}

/// `fields` with each value replaced, in order. They stay shared unless one turns out different.
pub(crate) fn revise(fields: &Arc<Fields>, mut replace: impl FnMut(&Str, &Value) -> Value) -> Arc<Fields> {
    let mut revised = fields.clone();
    for (name, old) in fields.iter() {
        let new = replace(name, old);
        if !new.is_copy_of(old)
            && let Some(slot) = Arc::make_mut(&mut revised).get_mut(name)
        {
            *slot = new;
        }
    }
    revised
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

/// One line for a message. Sensitive parts are hidden and control characters escaped.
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

/// The same as `Display`, so that no log can leak a sensitive value.
impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
