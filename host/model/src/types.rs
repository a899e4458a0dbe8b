//! Terraform's type system, and the JSON form that state files and schemas give it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use serde_json::Value as Json;

use crate::{Step, Str};

/// The type of a [`Value`](crate::Value). Cloning is cheap.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Type {
    /// Any type: the value decides.
    Dynamic,
    /// `true` or `false`.
    Bool,
    /// An exact decimal number.
    Number,
    /// Unicode text.
    String,
    /// An ordered sequence of one type.
    List(Arc<Type>),
    /// Distinct values of one type.
    Set(Arc<Type>),
    /// Values of one type under string keys.
    Map(Arc<Type>),
    /// A fixed sequence, each element with its own type.
    Tuple(Arc<Vec<Type>>),
    /// Fixed attributes, each with its own type.
    Object(Arc<BTreeMap<Str, Type>>),
}

impl Type {
    /// `list(element)`.
    pub fn list(element: Self) -> Self {
        Self::List(Arc::new(element))
    }

    /// `set(element)`.
    pub fn set(element: Self) -> Self {
        Self::Set(Arc::new(element))
    }

    /// `map(element)`.
    pub fn map(element: Self) -> Self {
        Self::Map(Arc::new(element))
    }

    /// `tuple([...])`.
    pub fn tuple(elements: impl IntoIterator<Item = Self>) -> Self {
        Self::Tuple(Arc::new(elements.into_iter().collect()))
    }

    /// `object({...})`.
    pub fn object<K: Into<Str>>(attributes: impl IntoIterator<Item = (K, Self)>) -> Self {
        Self::Object(Arc::new(attributes.into_iter().map(|(name, ty)| (name.into(), ty)).collect()))
    }

    /// Whether this is a bool, a number or a string.
    pub fn is_primitive(&self) -> bool {
        matches!(self, Self::Bool | Self::Number | Self::String)
    }

    /// Whether any part of this type is left to the value.
    pub fn has_dynamic(&self) -> bool {
        matches!(self, Self::Dynamic) || self.members().any(Self::has_dynamic)
    }

    /// The types directly inside this one.
    pub fn members(&self) -> Box<dyn Iterator<Item = &Self> + '_> {
        match self {
            Self::List(element) | Self::Set(element) | Self::Map(element) => Box::new([&**element].into_iter()),
            Self::Tuple(elements) => Box::new(elements.iter()),
            Self::Object(attributes) => Box::new(attributes.values()),
            Self::Dynamic | Self::Bool | Self::Number | Self::String => Box::new([].into_iter()),
        }
    }

    /// The type of the part one step inside a value of this type.
    pub fn member(&self, step: &Step) -> Option<&Self> {
        match (self, step) {
            (Self::List(element) | Self::Set(element) | Self::Map(element), _) => Some(element),
            (Self::Tuple(types), Step::Index(index)) => types.get(*index),
            (Self::Object(types), Step::Attribute(name)) => types.get(name),
            _ => None,
        }
    }

    pub(crate) fn from_json(json: &Json) -> Option<Self> {
        Some(match json {
            Json::String(name) => match name.as_str() {
                "dynamic" => Self::Dynamic,
                "bool" => Self::Bool,
                "number" => Self::Number,
                "string" => Self::String,
                _ => return None,
            },
            Json::Array(parts) => match (parts.first()?.as_str()?, &parts[1..]) {
                ("list", [element]) => Self::list(Self::from_json(element)?),
                ("set", [element]) => Self::set(Self::from_json(element)?),
                ("map", [element]) => Self::map(Self::from_json(element)?),
                ("tuple", [Json::Array(elements)]) => {
                    Self::tuple(elements.iter().map(Self::from_json).collect::<Option<Vec<_>>>()?)
                }
                // A third part lists optional attributes, which mean nothing once a value exists.
                ("object", [Json::Object(attributes)] | [Json::Object(attributes), Json::Array(_)]) => {
                    let attributes = attributes.iter().map(|(name, ty)| Some((name.as_str(), Self::from_json(ty)?)));
                    Self::object(attributes.collect::<Option<Vec<_>>>()?)
                }
                _ => return None,
            },
            _ => return None,
        })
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

/// Names the type as an error message would: "list of string".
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
