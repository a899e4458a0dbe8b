//! The Rust types that an attribute can have, and how each is converted to and from the host's JSON.
//!
//! The conversion deliberately does not use serde. A struct's serde attributes stay free to describe its
//! server's API, whose names need not be those of the configuration.

use std::collections::{BTreeMap, BTreeSet};
use std::marker::PhantomData;

use serde_json::{Map, Number, Value as Json, json};

use crate::describe::{JsonObject, Shape};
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
    /// Whether any part of the type is a `Secret`, or has `env` or `location`, which only a provider may have.
    #[doc(hidden)]
    const IS_FOR_PROVIDER: bool = false;
    /// The category of the type, which the derive uses to refuse an option that does not apply to it.
    #[doc(hidden)]
    const KIND: Kind = Kind::Other;
    /// Returns the part of an attribute's schema that follows from this type.
    #[doc(hidden)]
    fn shape() -> Shape;
    /// Decodes a value that the host sent.
    #[doc(hidden)]
    fn from_json(json: Json) -> Result<Self>;
    /// Encodes the value for the host.
    #[doc(hidden)]
    fn to_json(&self) -> Json;
}

/// A struct whose fields are attributes. [Derive it](macro@crate::Schema): there is no other way
/// to implement it.
#[diagnostic::on_unimplemented(message = "`{Self}` is not a struct that derives `Schema`")]
pub trait Schema: Sized {
    /// The name in `#[schema(name = …)]`, or else `_` followed by the struct's name in snake case.
    #[doc(hidden)]
    const TYPE_NAME: &'static str;
    /// The names of the struct's attributes.
    #[doc(hidden)]
    const NAMES: &'static Names;
    /// Whether any field is one that only a provider may have. See `Attribute::IS_FOR_PROVIDER`.
    #[doc(hidden)]
    const IS_FOR_PROVIDER: bool;
    /// The schema version that the state records.
    #[doc(hidden)]
    const STATE_VERSION: u64 = 0;
    /// The compile error to report if the struct is used as the configuration of a resource or data source.
    #[doc(hidden)]
    const MISTAKE_IN_CONFIG: Option<&'static str> = None;
    /// The compile error to report if the struct is used as an `Output`.
    #[doc(hidden)]
    const MISTAKE_IN_OUTPUT: Option<&'static str> = None;
    /// Returns the schema of the struct's block.
    #[doc(hidden)]
    fn block() -> JsonObject;
    /// Returns the entries of a resource type's schema other than its block, such as `timeouts`.
    #[doc(hidden)]
    fn options() -> JsonObject;
    /// Removes the struct's attributes from `fields`, and decodes them.
    #[doc(hidden)]
    fn take(fields: &mut JsonObject) -> Result<Self>;
    /// Encodes the struct's attributes, and adds them to `fields`.
    #[doc(hidden)]
    fn put(&self, fields: &mut JsonObject);
}

/// The output of a resource that has no computed attributes.
impl Schema for () {
    const TYPE_NAME: &'static str = "";
    const NAMES: &'static Names = &Names { path: "()", own: &[], flattened: &[] };
    const IS_FOR_PROVIDER: bool = false;

    fn block() -> JsonObject {
        JsonObject::new()
    }

    fn options() -> JsonObject {
        JsonObject::new()
    }

    fn take(_: &mut JsonObject) -> Result<Self> {
        Ok(())
    }

    fn put(&self, _: &mut JsonObject) {}
}

/// Removes the attribute `name` from `fields` and decodes it with `read`. A missing or null one gets its default.
#[doc(hidden)]
pub fn read_field<T>(
    fields: &mut JsonObject,
    name: &str,
    default: fn() -> Json,
    read: fn(Json) -> Result<T>,
) -> Result<T> {
    let json = match fields.remove(name) {
        None | Some(Json::Null) => default(),
        Some(json) => json,
    };
    read(json).map_err(|error| error.prefix_path(name))
}

/// Decodes a nested object or block.
#[doc(hidden)]
pub fn read_object<T: Schema>(json: Json) -> Result<T> {
    T::take(&mut expect_object(json)?)
}

/// Encodes a nested object or block.
#[doc(hidden)]
pub fn write_object(object: &impl Schema) -> Json {
    let mut fields = JsonObject::new();
    object.put(&mut fields);
    fields.into()
}

/// Decodes an enum, given each variant with its name. A null decodes as the first variant.
#[doc(hidden)]
pub fn read_variant<T, const N: usize>(json: Json, variants: [(&str, T); N]) -> Result<T> {
    let names = variants.each_ref().map(|(name, _)| *name).join(", ");
    for (name, variant) in variants {
        if json.is_null() || json == name {
            return Ok(variant);
        }
    }
    Err(type_mismatch(&format!("one of {names}")))
}

fn type_mismatch(expected: &str) -> Error {
    Error::new(format!("{expected} is required"))
}

/// Returns the entries of a JSON object. A null has none, and anything else is an error.
pub(crate) fn expect_object(json: Json) -> Result<JsonObject> {
    match json {
        Json::Object(entries) => Ok(entries),
        Json::Null => Ok(Map::new()),
        _ => Err(type_mismatch("an object")),
    }
}

/// Decodes a JSON array into the collection `C`. A null decodes as an empty collection.
fn decode_elements<T: Attribute, C: FromIterator<T>>(json: Json) -> Result<C> {
    let items = match json {
        Json::Array(items) => items,
        Json::Null => Vec::new(),
        _ => return Err(type_mismatch("a list")),
    };
    let indexed = items.into_iter().enumerate();
    indexed.map(|(index, item)| T::from_json(item).map_err(|error| error.prefix_path(&index.to_string()))).collect()
}

/// Implements `Attribute` for primitive types. After the types come their `Kind`, the words for them in an error, the
/// value that a null decodes as, and their `Shape`.
macro_rules! primitive {
    ($($rust:ty),+: $kind:ident, $expected:literal, $empty:expr, $shape:expr) => {$(
        impl Attribute for $rust {
            const KIND: Kind = Kind::$kind;

            fn shape() -> Shape {
                $shape
            }

            fn from_json(json: Json) -> Result<Self> {
                if json.is_null() {
                    return Ok($empty);
                }
                serde_json::from_value(json).map_err(|_| type_mismatch($expected))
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
        if json.is_null() {
            return Ok(None);
        }
        T::from_json(json).map(Some)
    }

    fn to_json(&self) -> Json {
        self.as_ref().map_or(Json::Null, T::to_json)
    }
}

impl<T: Attribute> Attribute for Vec<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.into_collection();

    fn shape() -> Shape {
        T::shape().into_collection("list")
    }

    fn from_json(json: Json) -> Result<Self> {
        decode_elements(json)
    }

    fn to_json(&self) -> Json {
        self.iter().map(T::to_json).collect()
    }
}

impl<T: Attribute + Ord> Attribute for BTreeSet<T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.into_collection();

    fn shape() -> Shape {
        T::shape().into_collection("set")
    }

    fn from_json(json: Json) -> Result<Self> {
        decode_elements(json)
    }

    fn to_json(&self) -> Json {
        self.iter().map(T::to_json).collect()
    }
}

impl<T: Attribute> Attribute for BTreeMap<String, T> {
    const IS_FOR_PROVIDER: bool = T::IS_FOR_PROVIDER;
    const KIND: Kind = T::KIND.into_collection();

    fn shape() -> Shape {
        T::shape().into_collection("map")
    }

    fn from_json(json: Json) -> Result<Self> {
        let decode_entry = |(key, json): (String, Json)| match T::from_json(json) {
            Ok(value) => Ok((key, value)),
            Err(error) => Err(error.prefix_path(&key)),
        };
        expect_object(json)?.into_iter().map(decode_entry).collect()
    }

    fn to_json(&self) -> Json {
        self.iter().map(|(key, value)| (key.clone(), value.to_json())).collect()
    }
}

/// A credential in the `provider` block. Its text stays in the host. This is only a reference to it, which
/// [`http::Client`](crate::http::Client) and [`tls::Pem`](crate::tls::Pem) take.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Secret(pub(crate) String);

impl Secret {
    /// Returns the secret's text, for protocols in which the host cannot authenticate on the provider's
    /// behalf. This fails unless the policy lists the attribute under `allow.reveal`.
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

/// An attribute of type `T` that this provider does not implement, though the Terraform provider that
/// it replaces does. The host refuses the attribute in configuration, by name, and preserves it in state.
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
    /// The value's Terraform type, in Terraform's JSON notation for types.
    ty: Json,
    value: Json,
}

impl Dynamic {
    /// Returns the value as plain JSON.
    pub fn value(&self) -> &Json {
        &self.value
    }
}

impl From<Json> for Dynamic {
    fn from(value: Json) -> Self {
        Self { ty: infer_type(&value), value }
    }
}

/// Returns the Terraform type of a JSON value. An array is a tuple, since its items may differ in type.
fn infer_type(json: &Json) -> Json {
    match json {
        Json::Null => "dynamic".into(),
        Json::Bool(_) => "bool".into(),
        Json::Number(_) => "number".into(),
        Json::String(_) => "string".into(),
        Json::Array(items) => {
            let types: Json = items.iter().map(infer_type).collect();
            json!(["tuple", types])
        }
        Json::Object(entries) => {
            let types: Json = entries.iter().map(|(name, value)| (name.clone(), infer_type(value))).collect();
            json!(["object", types])
        }
    }
}

impl Attribute for Dynamic {
    fn shape() -> Shape {
        Shape::of("dynamic")
    }

    fn from_json(json: Json) -> Result<Self> {
        let mut wrapper = expect_object(json)?;
        let ty = wrapper.remove("type").unwrap_or_default();
        let value = wrapper.remove("value").unwrap_or_default();
        Ok(Self { ty, value })
    }

    fn to_json(&self) -> Json {
        if self.value.is_null() { Json::Null } else { json!({ "type": self.ty, "value": self.value }) }
    }
}
