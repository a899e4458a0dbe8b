//! The Rust types that an attribute can have, and how each crosses to and from the host.
//!
//! This is separate from serde on purpose. A struct's serde attributes stay free to describe its
//! server's API, whose names need not be those of the configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use serde_json::{Map, Number, Value as Json, json};

use crate::describe::{Keys, Shape};
use crate::kind::Kind;
use crate::names::Names;
use crate::wit::operation;
use crate::{Error, Result};

/// A type that a field of a [`Schema`](macro@crate::Schema) can have.
///
/// | Rust | Terraform |
/// |---|---|
/// | `String`, [`Secret`], an enum that derives `Schema` | `string` |
/// | `bool` | `bool` |
/// | integers of a fixed width, `f64`, [`serde_json::Number`] (exact) | `number` |
/// | `Vec<T>`, `BTreeSet<T>`, `BTreeMap<String, T>` | `list`, `set`, `map` |
/// | a struct that derives `Schema` | `object`, or a nested block |
/// | [`Dynamic`] | `any` |
/// | `Option<T>` | optional |
///
/// The host refuses a configuration that does not fit, such as 70000 for a `u16`. A null from an
/// old or unfinished state reads as the field's default. With none, it reads as the type's empty
/// value, or as an enum's first variant.
///
/// Only the SDK and its derives implement this.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an attribute",
    note = "use String, bool, a fixed-width integer, f64, Option, Vec, BTreeSet, BTreeMap, or a type that derives `Schema`"
)]
pub trait Attribute: Sized {
    /// Whether any part of it is a `Secret` or falls back on a variable, as only a provider's may.
    #[doc(hidden)]
    const IS_FOR_PROVIDER: bool = false;
    /// What the derive needs to know to refuse an option that does nothing for this type.
    #[doc(hidden)]
    const KIND: Kind = Kind::Other;
    #[doc(hidden)]
    fn shape() -> Shape;
    #[doc(hidden)]
    fn from_json(json: Json) -> Result<Self>;
    #[doc(hidden)]
    fn to_json(&self) -> Json;
}

/// A struct whose fields are attributes. [Derive it](macro@crate::Schema): there is no other way
/// to implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a struct that derives `Schema`")]
pub trait Schema: Sized {
    /// What `#[schema(name = …)]` says, or else the struct's name in snake case after a `_`.
    #[doc(hidden)]
    const TYPE_NAME: &'static str;
    #[doc(hidden)]
    const NAMES: &'static Names;
    /// As for an `Attribute`.
    #[doc(hidden)]
    const IS_FOR_PROVIDER: bool;
    /// The version of its stored form.
    #[doc(hidden)]
    const STATE_VERSION: u64 = 0;
    /// What is wrong with its options if it is what the user configures.
    #[doc(hidden)]
    const MISTAKE_IN_CONFIG: Option<&'static str> = None;
    /// What is wrong with its options if it is an `Output`.
    #[doc(hidden)]
    const MISTAKE_IN_OUTPUT: Option<&'static str> = None;
    /// The keys of its block in the provider's schema.
    #[doc(hidden)]
    fn block() -> Keys;
    /// The keys that stand beside its block, when it is a resource.
    #[doc(hidden)]
    fn options() -> Keys;
    #[doc(hidden)]
    fn take(fields: &mut Keys) -> Result<Self>;
    #[doc(hidden)]
    fn put(&self, fields: &mut Keys);
}

/// The output of a resource that has no computed attributes.
impl Schema for () {
    const TYPE_NAME: &'static str = "";
    const NAMES: &'static Names = &Names { path: "()", own: &[], flattened: &[] };
    const IS_FOR_PROVIDER: bool = false;

    fn block() -> Keys {
        Keys::new()
    }

    fn options() -> Keys {
        Keys::new()
    }

    fn take(_: &mut Keys) -> Result<Self> {
        Ok(())
    }

    fn put(&self, _: &mut Keys) {}
}

#[doc(hidden)]
pub fn read_field<T>(fields: &mut Keys, name: &str, default: fn() -> Json, read: fn(Json) -> Result<T>) -> Result<T> {
    read(fields.remove(name).filter(|json| !json.is_null()).unwrap_or_else(default)).map_err(|error| error.within(name))
}

#[doc(hidden)]
pub fn read_object<T: Schema>(json: Json) -> Result<T> {
    T::take(&mut entries(json)?)
}

#[doc(hidden)]
pub fn write_object(object: &impl Schema) -> Json {
    let mut fields = Keys::new();
    object.put(&mut fields);
    fields.into()
}

#[doc(hidden)]
pub fn read_variant<T, const N: usize>(json: Json, variants: [(&str, T); N]) -> Result<T> {
    let names = variants.each_ref().map(|(name, _)| *name).join(", ");
    let found = variants.into_iter().find(|(name, _)| json.is_null() || json == *name);
    found.map(|(_, variant)| variant).ok_or_else(|| required(&format!("one of {names}")))
}

fn required(what: &str) -> Error {
    Error::new(format!("{what} is required"))
}

pub(crate) fn entries(json: Json) -> Result<Keys> {
    match json {
        Json::Object(entries) => Ok(entries),
        Json::Null => Ok(Map::new()),
        _ => Err(required("an object")),
    }
}

fn elements<T: Attribute, C: FromIterator<T>>(json: Json) -> Result<C> {
    let items = match json {
        Json::Array(items) => items,
        Json::Null => Vec::new(),
        _ => return Err(required("a list")),
    };
    let indexed = items.into_iter().enumerate();
    indexed.map(|(index, item)| T::from_json(item).map_err(|error| error.within(&index.to_string()))).collect()
}

macro_rules! primitive {
    ($($rust:ty),+: $kind:ident, $what:literal, $empty:expr, $shape:expr) => {$(
        impl Attribute for $rust {
            const KIND: Kind = Kind::$kind;

            fn shape() -> Shape {
                $shape
            }

            fn from_json(json: Json) -> Result<Self> {
                if json.is_null() { Ok($empty) } else { serde_json::from_value(json).map_err(|_| required($what)) }
            }

            fn to_json(&self) -> Json {
                json!(self)
            }
        }
    )+};
}

primitive!(String: String, "a string", String::new(), Shape::of("string"));
primitive!(bool: Bool, "a bool", false, Shape::of("bool"));
primitive!(f64, Number: Number, "a number", 0.into(), Shape::of("number"));
primitive!(
    i8, i16, i32, i64, u8, u16, u32, u64: Number, "a whole number in range",
    0,
    Shape::of("number").with("integer", true).with("min", Self::MIN).with("max", Self::MAX)
);

impl<T: Attribute> Attribute for Option<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND;

    fn shape() -> Shape {
        T::shape().with("presence", "optional")
    }

    fn from_json(json: Json) -> Result<Self> {
        (!json.is_null()).then(|| T::from_json(json)).transpose()
    }

    fn to_json(&self) -> Json {
        self.as_ref().map_or(Json::Null, T::to_json)
    }
}

impl<T: Attribute> Attribute for Vec<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.collected();

    fn shape() -> Shape {
        T::shape().collected("list")
    }

    fn from_json(json: Json) -> Result<Self> {
        elements(json)
    }

    fn to_json(&self) -> Json {
        self.iter().map(T::to_json).collect()
    }
}

impl<T: Attribute + Ord> Attribute for BTreeSet<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.collected();

    fn shape() -> Shape {
        T::shape().collected("set")
    }

    fn from_json(json: Json) -> Result<Self> {
        elements(json)
    }

    fn to_json(&self) -> Json {
        self.iter().map(T::to_json).collect()
    }
}

impl<T: Attribute> Attribute for BTreeMap<String, T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.collected();

    fn shape() -> Shape {
        T::shape().collected("map")
    }

    fn from_json(json: Json) -> Result<Self> {
        let read = |(key, json): (String, Json)| match T::from_json(json) {
            Ok(value) => Ok((key, value)),
            Err(error) => Err(error.within(&key)),
        };
        entries(json)?.into_iter().map(read).collect()
    }

    fn to_json(&self) -> Json {
        self.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
    }
}

/// A credential in the `provider` block. Its text stays in the host: this is only its name, which
/// [`http::Client`](crate::http::Client) and [`tls::Pem`](crate::tls::Pem) take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl Secret {
    /// The text itself, for protocols that the host cannot authenticate for the provider. It fails
    /// unless the operator lists the attribute under `allow.reveal`.
    pub fn reveal(&self) -> Result<String> {
        operation::reveal(&self.0).map_err(Error::from_host)
    }
}

impl Attribute for Secret {
    const IS_FOR_PROVIDER: bool = true;
    const KIND: Kind = Kind::String;

    fn shape() -> Shape {
        Shape::of("string").with("secret", true)
    }

    fn from_json(json: Json) -> Result<Self> {
        String::from_json(json).map(Self)
    }

    fn to_json(&self) -> Json {
        self.0.to_json()
    }
}

/// An attribute of type `T` that the provider this one stands in for has, and this one lacks. The
/// host refuses it in configuration, by name, and preserves it in state.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Unsupported<T>(PhantomData<T>);

impl<T> Default for Unsupported<T> {
    fn default() -> Self {
        Self(PhantomData)
    }
}

impl<T: Attribute> Attribute for Unsupported<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND;

    fn shape() -> Shape {
        T::shape().with("presence", "unsupported")
    }

    fn from_json(_: Json) -> Result<Self> {
        Ok(Self::default())
    }

    fn to_json(&self) -> Json {
        Json::Null
    }
}

/// A value of whatever type the user gave it.
///
/// ```
/// # use bulkhead_sdk::{Dynamic, serde_json::json};
/// let own = Dynamic::from(json!({ "ports": [80, 443] }));
/// assert_eq!(own.value()["ports"][1], 443);
/// ```
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Dynamic {
    ty: Json,
    value: Json,
}

impl Dynamic {
    /// The value as plain JSON.
    pub fn value(&self) -> &Json {
        &self.value
    }
}

impl From<Json> for Dynamic {
    fn from(value: Json) -> Self {
        fn infer(json: &Json) -> Json {
            match json {
                Json::Null => "dynamic".into(),
                Json::Bool(_) => "bool".into(),
                Json::Number(_) => "number".into(),
                Json::String(_) => "string".into(),
                Json::Array(items) => json!(["tuple", items.iter().map(infer).collect::<Json>()]),
                Json::Object(map) => {
                    json!(["object", map.iter().map(|(k, v)| (k.clone(), infer(v))).collect::<Json>()])
                }
            }
        }
        Self { ty: infer(&value), value }
    }
}

impl Attribute for Dynamic {
    fn shape() -> Shape {
        Shape::of("dynamic")
    }

    fn from_json(json: Json) -> Result<Self> {
        let mut wrapper = entries(json)?;
        Ok(Self { ty: wrapper.remove("type").unwrap_or_default(), value: wrapper.remove("value").unwrap_or_default() })
    }

    fn to_json(&self) -> Json {
        if self.value.is_null() { Json::Null } else { json!({ "type": self.ty, "value": self.value }) }
    }
}
