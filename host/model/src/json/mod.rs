//! Encodes values as JSON, and decodes them.
//!
//! State files and providers both use Terraform's encoding. The JSON does not say whether an array is a list, a set or
//! a tuple, so the reader must know the type. Where that type is dynamic, the value is wrapped together with its actual
//! type, as `{"type": …, "value": …}`.

mod decode;
mod encode;
mod pointer;

use serde_json::Value as Json;

use self::decode::{Decoder, parse_limited};
use self::encode::TypedValue;
use crate::{Mismatch, Step, Type, Value};

const CANNOT_FAIL: &str = "serializing cannot fail, since every key is a string and the output is in memory";

/// A value in the form in which it is sent to or from a provider.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Encoded {
    /// The value as JSON text, with null in place of each unknown part.
    pub json: String,
    /// The JSON Pointers of the nulls that stand for unknown parts.
    pub unknown: Vec<String>,
}

impl Value {
    /// Encodes this value as JSON for a reader who expects the type `ty`.
    ///
    /// Unknown parts become null, and sensitive parts are written in the clear. Wherever `ty` is dynamic, the value is
    /// wrapped as `{"type": …, "value": …}`. Pass the value's own [`ty`](Self::ty) to get plain JSON with no wrappers.
    pub fn to_json(&self, ty: &Type) -> Json {
        serde_json::to_value(TypedValue { value: self, ty }).expect(CANNOT_FAIL)
    }

    /// Decodes JSON as a value of type `ty`.
    ///
    /// An attribute that the JSON lacks becomes null. An attribute that `ty` lacks is an error, unless it is null.
    pub fn from_json(json: &Json, ty: &Type) -> Result<Self, Mismatch> {
        Decoder::default().decode(json, ty)
    }

    /// Decodes an object from a state file as a value of type `ty`.
    ///
    /// Unlike [`Value::from_json`], this drops the attributes that `ty` lacks, which a newer provider may have stored.
    pub fn from_stored_json(json: &Json, ty: &Type) -> Result<Self, Mismatch> {
        Decoder::default().dropping_extra_attributes().decode(json, ty)
    }

    /// Decodes JSON whose type is not known, as `jsondecode` does: arrays become tuples, and JSON objects
    /// become objects.
    pub fn from_untyped_json(json: &Json) -> Result<Self, Mismatch> {
        match json {
            Json::Null => Ok(Self::NULL),
            Json::Bool(flag) => Ok((*flag).into()),
            Json::Number(_) => Self::from_json(json, &Type::Number),
            Json::String(text) => Ok(text.as_str().into()),
            Json::Array(items) => {
                let elements = items.iter().map(Self::from_untyped_json).collect::<Result<Vec<_>, _>>()?;
                Ok(Self::tuple(elements))
            }
            Json::Object(entries) => {
                let mut attributes = Vec::with_capacity(entries.len());
                for (name, entry) in entries {
                    attributes.push((name.as_str(), Self::from_untyped_json(entry)?));
                }
                Ok(Self::object(attributes))
            }
        }
    }
}

/// Returns the data in a JSON text, or `None` if the text is not valid JSON.
pub(crate) fn parse_json(text: &str) -> Option<Value> {
    let json = serde_json::from_str(text).ok()?;
    Value::from_untyped_json(&json).ok()
}

impl Encoded {
    /// Encodes a value of type `ty`.
    pub fn new(value: &Value, ty: &Type) -> Self {
        let typed = TypedValue { value, ty };
        let mut unknown = Vec::new();
        if !value.is_wholly_known() {
            typed.find_unknown("", &mut unknown);
        }
        Self { json: serde_json::to_string(&typed).expect(CANNOT_FAIL), unknown }
    }

    /// Decodes a value of type `ty`.
    ///
    /// Two bytes of JSON can cost a hundred in memory, so the value may have at most `max_parts` strings, numbers,
    /// nulls and collections in total. A larger value fails with an error for which [`Mismatch::is_too_large`] is true.
    pub fn decode(&self, ty: &Type, max_parts: usize) -> Result<Value, Mismatch> {
        let json = parse_limited(&self.json, max_parts)?;
        let mut decoder = Decoder::limited_to(max_parts).with_unknown(&self.unknown);
        let value = decoder.decode(&json, ty)?;
        match decoder.first_unused_pointer() {
            Some(pointer) => Err(Mismatch::new(format!("{pointer:?} is marked unknown, but there is no null there"))),
            None => Ok(value),
        }
    }

    /// Decodes those attributes of an object that fit `ty`, and takes the others from `fallback`.
    ///
    /// This keeps a newly created object in the state even if its provider returns an invalid value for it.
    pub fn read_leniently(&self, ty: &Type, max_parts: usize, fallback: &Value) -> Value {
        let json = parse_limited(&self.json, max_parts).unwrap_or_default();
        let mut decoder = Decoder::limited_to(max_parts);
        fallback.map_children(|step, fallback_attribute| {
            let (Step::Attribute(name), Type::Object(types)) = (step, ty) else { return fallback_attribute.clone() };
            if let Some(attribute_json) = json.get(&*name)
                && let Some(attribute_type) = types.get(&name)
                && let Ok(decoded) = decoder.decode(attribute_json, attribute_type)
            {
                return decoded;
            }
            fallback_attribute.unknown_as_null()
        })
    }
}
