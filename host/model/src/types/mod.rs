//! Terraform's type system, and the JSON form that state files and schemas give it.

mod unify;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value as Json;

use crate::{Step, Str};

/// The type of a [`Value`](crate::Value). Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// A placeholder for any type, written `any` in a configuration. Each value brings its own actual type.
    Dynamic,
    /// The type of `true` and `false`.
    Bool,
    /// The type of a [`Number`](crate::Number).
    Number,
    /// The type of Unicode text.
    String,
    /// An ordered sequence of elements that all have the given type.
    List(Arc<Type>),
    /// A collection of distinct elements that all have the given type.
    Set(Arc<Type>),
    /// A collection of values that all have the given type, each under a string key.
    Map(Arc<Type>),
    /// A sequence of fixed length, in which each element has its own type.
    Tuple(Arc<Vec<Type>>),
    /// A fixed set of named attributes, each with its own type.
    Object(Arc<BTreeMap<Str, Type>>),
}

impl Type {
    /// Returns the type `list(element)`.
    pub fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    /// Returns the type `set(element)`.
    pub fn set(element: Self) -> Self {
        Self::Set(Arc::new(element))
    }

    /// Returns the type `map(element)`.
    pub fn map(element: Self) -> Self {
        Self::Map(Arc::new(element))
    }

    /// Returns the type of a tuple whose elements have the given types.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(Arc::new(elements.into_iter().collect()))
    }

    /// Returns the type of an object whose attributes have the given names and types.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(Arc::new(attributes.into_iter().map(|(name, ty)| (name.into(), ty)).collect()))
    }

    /// Returns whether this type is `bool`, `number` or `string`.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Returns whether this type is [`Type::Dynamic`], or contains it at any depth.
    pub fn has_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic) || self.members().any(Self::has_dynamic)
    }

    /// Returns the types directly inside this one: the element type of a collection, or the type of each element of a
    /// tuple or attribute of an object.
    pub fn members(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Box::new([&**element].into_iter()),
            Self::Tuple(elements) => Box::new(elements.iter()),
            Self::Object(attributes) => Box::new(attributes.values()),
            Self::Dynamic | Self::Bool | Self::Number | Self::String => Box::new([].into_iter()),
        }
    }

    /// Returns the type of the child that `step` leads to in a value of this type, if there can be such a child.
    pub fn member(&self, step: &Step) -> Option<&Self> {
        match (self, step) {
            (Self::List(element) | Self::Set(element) | Self::Map(element), _) => Some(element),
            (Self::Tuple(types), Step::Index(index)) => types.get(*index),
            (Self::Object(types), Step::Attribute(name)) => types.get(name),
            _ => None,
        }
    }

    /// Reads a type in Terraform's JSON form, such as `"string"` or `["list", "number"]`.
    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        match json {
            Json::String(name) => match name.as_str() {
                "dynamic" => Some(Self::Dynamic),
                "bool" => Some(Self::Bool),
                "number" => Some(Self::Number),
                "string" => Some(Self::String),
                _ => None,
            },
            Json::Array(parts) => {
                let (kind, arguments) = parts.split_first()?;
                Self::complex_from_json(kind.as_str()?, arguments)
            }
            _ => None,
        }
    }

    /// Reads a collection, tuple or object type, whose JSON form is an array of its `kind` and its `arguments`.
    fn complex_from_json(kind: &str, arguments: &[Json]) -> Option<Self> {
        match (kind, arguments) {
            ("list", [element]) => Self::from_json(element).map(Self::list),
            ("set", [element]) => Self::from_json(element).map(Self::set),
            ("map", [element]) => Self::from_json(element).map(Self::map),
            ("tuple", [Json::Array(elements)]) => {
                let types: Option<Vec<_>> = elements.iter().map(Self::from_json).collect();
                types.map(Self::tuple)
            }
            // A second argument lists the optional attributes, which mean nothing once a value exists.
            ("object", [Json::Object(attributes)] | [Json::Object(attributes), Json::Array(_)]) => {
                let mut types = Vec::with_capacity(attributes.len());
                for (name, ty) in attributes {
                    types.push((name.as_str(), Self::from_json(ty)?));
                }
                Some(Self::object(types))
            }
            _ => None,
        }
    }
}

impl Serialize for Type {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Dynamic => "dynamic".serialize(serializer),
            Self::Bool => "bool".serialize(serializer),
            Self::Number => "number".serialize(serializer),
            Self::String => "string".serialize(serializer),
            Self::List(element) => ("list", element).serialize(serializer),
            Self::Set(element) => ("set", element).serialize(serializer),
            Self::Map(element) => ("map", element).serialize(serializer),
            Self::Tuple(elements) => ("tuple", elements).serialize(serializer),
            Self::Object(attributes) => ("object", attributes).serialize(serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Type {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Json::deserialize(deserializer)?;
        Self::from_json(&json).ok_or_else(|| de::Error::custom(format!("{json} is not a type")))
    }
}

/// Formats the type in words, such as "list of string", for use in a message.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Dynamic => f.write_str("any type"),
            Self::Bool => f.write_str("bool"),
            Self::Number => f.write_str("number"),
            Self::String => f.write_str("string"),
            Self::List(element) => write!(f, "list of {element}"),
            Self::Set(element) => write!(f, "set of {element}"),
            Self::Map(element) => write!(f, "map of {element}"),
            Self::Tuple(_) => f.write_str("tuple"),
            Self::Object(_) => f.write_str("object"),
        }
    }
}
