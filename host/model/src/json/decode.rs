//! Reads JSON as a value of a known type.
//!
//! The JSON may come from a provider, which is not trusted, so a caller can limit the number of *parts* in the value.
//! Every string, number, bool, null and collection is one part.

use std::collections::{BTreeMap, HashSet};

use serde_json::{Map, Value as Json};

use super::pointer::push_step;
use crate::{Mismatch, Number, Step, Str, Type, Value};

/// A long number counts as one more part for each this many digits.
const DIGITS_PER_PART: usize = 64;

/// Parses a JSON text, unless it clearly has more than `max_parts` parts.
pub(super) fn parse_limited(text: &str, max_parts: usize) -> Result<Json, Mismatch> {
    if text.len() > max_parts && estimate_parts(text) > max_parts {
        return Err(Mismatch::too_large());
    }
    serde_json::from_str(text).map_err(|error| Mismatch::new(format!("invalid JSON: {error}")))
}

/// Returns roughly how many parts a JSON text holds, without allocating any of them.
fn estimate_parts(text: &str) -> usize {
    let mut parts = 0;
    let mut in_string = false;
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => {
                // The escaped character could be a quote.
                bytes.next();
            }
            b'"' => in_string = !in_string,
            b',' | b'[' if !in_string => parts += 1,
            // An object allocates room for several entries at once.
            b'{' if !in_string => parts += 4,
            _ => {}
        }
    }
    parts
}

/// Turns parsed JSON into a value. The default decoder has no limit on size, and expects no unknown parts.
#[derive(Default)]
pub(super) struct Decoder<'a> {
    /// The JSON Pointer of the part that is being decoded. It is tracked only if some part is unknown.
    current_pointer: Option<String>,
    /// The pointers of the unknown parts that the decoder has not come to yet.
    unknown_pointers: HashSet<&'a str>,
    /// How many more parts the value may have, if there is a limit.
    remaining_parts: Option<usize>,
    /// Whether an attribute that the type lacks is dropped, rather than an error.
    drops_extra_attributes: bool,
}

impl<'a> Decoder<'a> {
    /// Creates a decoder that fails once it has decoded more than `max_parts` parts, over all calls.
    pub(super) fn limited_to(max_parts: usize) -> Self {
        Self { remaining_parts: Some(max_parts), ..Self::default() }
    }

    /// Makes the decoder read the nulls at `pointers` as unknown values.
    pub(super) fn with_unknown(mut self, pointers: &'a [String]) -> Self {
        if !pointers.is_empty() {
            self.current_pointer = Some(String::new());
            self.unknown_pointers = pointers.iter().map(String::as_str).collect();
        }
        self
    }

    pub(super) fn dropping_extra_attributes(self) -> Self {
        Self { drops_extra_attributes: true, ..self }
    }

    /// Returns the first of the pointers given to [`Self::with_unknown`] at which the JSON had no null.
    pub(super) fn first_unused_pointer(self) -> Option<&'a str> {
        self.unknown_pointers.into_iter().min()
    }

    pub(super) fn decode(&mut self, json: &Json, ty: &Type) -> Result<Value, Mismatch> {
        self.count_parts(1)?;
        match (json, ty) {
            (Json::Null, _) => Ok(self.decode_null(ty)),
            (Json::Bool(flag), Type::Bool) => Ok((*flag).into()),
            (Json::String(text), Type::String) => Ok(text.as_str().into()),
            (Json::Number(number), Type::Number) => self.decode_number(number),
            (Json::Array(items), Type::List(element)) => {
                let values = self.decode_elements(items, element)?;
                unify_elements(Value::list(Type::clone(element), values), ty)
            }
            (Json::Array(items), Type::Set(element)) => {
                let values = self.decode_elements(items, element)?;
                unify_elements(Value::set(Type::clone(element), values), ty)
            }
            (Json::Array(items), Type::Tuple(types)) if items.len() == types.len() => self.decode_tuple(items, types),
            (Json::Object(entries), Type::Map(element)) => unify_elements(self.decode_map(entries, element)?, ty),
            (Json::Object(entries), Type::Object(types)) => self.decode_object(entries, types),
            (Json::Object(wrapper), Type::Dynamic) => self.decode_dynamic(wrapper),
            _ => Err(Mismatch::new(format!("{ty} required, but have {}", describe_kind(json)))),
        }
    }

    /// Counts `parts` against the limit, and fails if the value has become too large.
    fn count_parts(&mut self, parts: usize) -> Result<(), Mismatch> {
        if let Some(remaining) = &mut self.remaining_parts {
            *remaining = remaining.checked_sub(parts).ok_or_else(Mismatch::too_large)?;
        }
        Ok(())
    }

    fn decode_null(&mut self, ty: &Type) -> Value {
        if let Some(pointer) = &self.current_pointer
            && self.unknown_pointers.remove(pointer.as_str())
        {
            return Value::Unknown(ty.clone());
        }
        Value::Null(ty.clone())
    }

    fn decode_number(&mut self, json: &serde_json::Number) -> Result<Value, Mismatch> {
        let number = json.as_str().parse::<Number>().map_err(|error| Mismatch::new(error.to_string()))?;
        if number.to_i64().is_none() {
            // A short text such as `1e9999` is written out in full wherever the number goes next.
            self.count_parts(number.to_string().len() / DIGITS_PER_PART)?;
        }
        Ok(number.into())
    }

    fn decode_elements(&mut self, items: &[Json], element: &Type) -> Result<Vec<Value>, Mismatch> {
        items.iter().enumerate().map(|(index, item)| self.decode_child(Step::Index(index), item, element)).collect()
    }

    fn decode_tuple(&mut self, items: &[Json], types: &[Type]) -> Result<Value, Mismatch> {
        let mut values = Vec::new();
        for (index, (item, ty)) in items.iter().zip(types).enumerate() {
            values.push(self.decode_child(Step::Index(index), item, ty)?);
        }
        Ok(Value::tuple(values))
    }

    fn decode_map(&mut self, entries: &Map<String, Json>, element: &Type) -> Result<Value, Mismatch> {
        let mut values = Vec::new();
        for (key, entry) in entries {
            values.push(self.decode_child(Step::Key(key.as_str().into()), entry, element)?);
        }
        let keys = entries.keys().map(String::as_str);
        Ok(Value::map(element.clone(), keys.zip(values)))
    }

    fn decode_object(&mut self, entries: &Map<String, Json>, types: &BTreeMap<Str, Type>) -> Result<Value, Mismatch> {
        if !self.drops_extra_attributes {
            for (name, entry) in entries {
                if !entry.is_null() && !types.contains_key(name.as_str()) {
                    let mismatch = Mismatch::new("the schema has no such attribute");
                    return Err(mismatch.within(Step::Attribute(name.as_str().into())));
                }
            }
        }
        let mut values = Vec::new();
        for (name, ty) in types {
            let entry = entries.get(&**name).unwrap_or(&Json::Null);
            values.push(self.decode_child(Step::Attribute(name.clone()), entry, ty)?);
        }
        Ok(Value::object(types.keys().cloned().zip(values)))
    }

    fn decode_dynamic(&mut self, wrapper: &Map<String, Json>) -> Result<Value, Mismatch> {
        let actual_type = wrapper.get("type").and_then(Type::from_json);
        match (actual_type, wrapper.get("value")) {
            (Some(ty), Some(json)) => self.decode_child(Step::Attribute("value".into()), json, &ty),
            _ => Err(Mismatch::new(r#"a dynamic value must be written as {"type": …, "value": …}"#)),
        }
    }

    /// Decodes the child at `step`. The step is part of the current pointer meanwhile, and of the path of any error.
    fn decode_child(&mut self, step: Step, json: &Json, ty: &Type) -> Result<Value, Mismatch> {
        let mut parent_length = 0;
        if let Some(pointer) = &mut self.current_pointer {
            parent_length = pointer.len();
            push_step(pointer, &step);
        }
        let decoded = self.decode(json, ty);
        if let Some(pointer) = &mut self.current_pointer {
            pointer.truncate(parent_length);
        }
        decoded.map_err(|mismatch| mismatch.within(step))
    }
}

/// Converts the elements of a collection to one common type, if `ty` leaves their type open.
fn unify_elements(collection: Value, ty: &Type) -> Result<Value, Mismatch> {
    if ty.has_dynamic() { collection.convert(ty) } else { Ok(collection) }
}

fn describe_kind(json: &Json) -> &'static str {
    match json {
        Json::Null => "null",
        Json::Bool(_) => "a bool",
        Json::Number(_) => "a number",
        Json::String(_) => "a string",
        Json::Array(_) => "an array",
        Json::Object(_) => "an object",
    }
}
