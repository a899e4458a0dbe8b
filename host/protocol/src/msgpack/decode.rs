//! Decodes the values that Terraform sends, in MessagePack or in JSON.

use bulkhead_model::{Mismatch, Number, Step, Str, Type, Value};
use rmp::{Marker, decode};
use serde_json::Value as Json;

use super::{Codec, Position};
use crate::proto::DynamicValue;

/// The deepest nesting that is decoded. The schema bounds the depth of every value whose type is not dynamic.
const MAX_DEPTH: usize = 128;

const CUT_SHORT: &str = "the value is cut short";

impl Codec {
    /// Decodes a value of the type `ty`. A value that the message leaves out is null.
    pub fn decode(&mut self, encoded: Option<&DynamicValue>, ty: &Type) -> Result<Value, Mismatch> {
        match encoded {
            Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => {
                let mut input = &msgpack[..];
                let value = self.read_value(&mut input, ty, Position::default())?;
                if !input.is_empty() {
                    return Err("there are bytes after the value".into());
                }
                Ok(value)
            }
            Some(DynamicValue { json, .. }) if !json.is_empty() => Value::from_json(&self.parse_json(json, ty)?, ty),
            _ => Ok(Value::Null(ty.clone())),
        }
    }

    /// Parses JSON, and remembers the numbers in it that will be rounded.
    ///
    /// The JSON need not fit `ty`, because it may have been stored under an older schema.
    pub fn parse_json(&mut self, text: &[u8], ty: &Type) -> Result<Json, Mismatch> {
        let json = serde_json::from_slice(text).map_err(|error| Mismatch::new(format!("invalid JSON: {error}")))?;
        self.remember_numbers(&json, ty, Position::default());
        Ok(json)
    }

    fn remember_numbers(&mut self, json: &Json, ty: &Type, position: Position) {
        if *ty == Type::Dynamic {
            if let Ok(actual_type) = serde_json::from_value(json["type"].clone()) {
                self.remember_numbers(&json["value"], &actual_type, position);
            }
            return;
        }
        match json {
            Json::Number(number) => {
                // A number that is out of range is reported when the JSON is converted to a value.
                self.parse_number(number.as_str(), position).ok();
            }
            Json::Array(elements) => {
                for (index, element) in elements.iter().enumerate() {
                    self.remember_member_numbers(element, ty, &Step::Index(index), position);
                }
            }
            Json::Object(fields) => {
                for (key, field) in fields {
                    self.remember_member_numbers(field, ty, &step_for_key(ty, key), position);
                }
            }
            Json::Null | Json::Bool(_) | Json::String(_) => {}
        }
    }

    fn remember_member_numbers(&mut self, member: &Json, parent_type: &Type, step: &Step, parent: Position) {
        if let Some(member_type) = parent_type.member(step) {
            self.remember_numbers(member, member_type, parent.child(parent_type, step));
        }
    }

    /// Parses a number, and remembers `text` if the number would not be written the same way again.
    fn parse_number(&mut self, text: &str, position: Position) -> Result<Value, Mismatch> {
        let number: Number = text.parse().map_err(|error| Mismatch::new(format!("{error}")))?;
        let key = (position, number.clone());
        if number.to_string() == text {
            self.original_numbers.remove(&key);
        } else {
            self.original_numbers.insert(key, text.into());
        }
        Ok(number.into())
    }

    fn convert_float(&mut self, float: f64, position: Position) -> Result<Value, Mismatch> {
        if !float.is_finite() {
            return Err("only finite numbers are supported".into());
        }
        // cty compares whole numbers by their value, and fractions by their shortest spelling.
        let text = if float.fract() == 0.0 { format!("{float:.0}") } else { float.to_string() };
        self.parse_number(&text, position)
    }

    /// Reads one value from the start of `input`, and advances `input` past it.
    fn read_value(&mut self, input: &mut &[u8], ty: &Type, position: Position) -> Result<Value, Mismatch> {
        if position.depth > MAX_DEPTH {
            return Err(Mismatch::new(format!("the value is nested more than {MAX_DEPTH} deep")));
        }
        if let Some(remaining) = &mut self.remaining_parts {
            *remaining = remaining.checked_sub(1).ok_or_else(Mismatch::too_large)?;
        }
        let marker = Marker::from_u8(*input.first().ok_or(CUT_SHORT)?);
        if marker == Marker::Null {
            decode::read_nil(input).map_err(|_| wrong_type(ty))?;
            return Ok(Value::Null(ty.clone()));
        }
        if is_extension(marker) {
            // Any extension is an unknown value. Its payload refines the value to come, and is safe to ignore.
            let extension = decode::read_ext_meta(input).map_err(|_| wrong_type(ty))?;
            read_bytes(input, extension.size)?;
            return Ok(Value::Unknown(ty.clone()));
        }
        match ty {
            Type::Bool => Ok(decode::read_bool(input).map_err(|_| wrong_type(ty))?.into()),
            Type::String => Ok(read_str(input, ty)?.into()),
            Type::Number => self.read_number(input, marker, position),
            Type::List(element_type) => {
                let elements = self.read_elements(input, ty, position)?;
                unify_element_types(Value::list(Type::clone(element_type), elements), ty)
            }
            Type::Set(element_type) => {
                let elements = self.read_elements(input, ty, position)?;
                unify_element_types(Value::set(Type::clone(element_type), elements), ty)
            }
            Type::Map(element_type) => {
                let entries = self.read_entries(input, ty, position)?;
                unify_element_types(Value::map(Type::clone(element_type), entries), ty)
            }
            Type::Tuple(_) => require_all_members(Value::tuple(self.read_elements(input, ty, position)?), ty),
            Type::Object(_) => require_all_members(Value::object(self.read_entries(input, ty, position)?), ty),
            Type::Dynamic => {
                let actual_type = read_dynamic_type(input, marker)?;
                self.read_value(input, &actual_type, position)
            }
        }
    }

    /// Reads a number, which is sent as a float, a string or an integer. `marker` is the first byte of `input`.
    fn read_number(&mut self, input: &mut &[u8], marker: Marker, position: Position) -> Result<Value, Mismatch> {
        let ty = &Type::Number;
        match marker {
            Marker::F32 => {
                let float = decode::read_f32(input).map_err(|_| wrong_type(ty))?;
                self.convert_float(float.into(), position)
            }
            Marker::F64 => {
                let float = decode::read_f64(input).map_err(|_| wrong_type(ty))?;
                self.convert_float(float, position)
            }
            Marker::FixStr(_) | Marker::Str8 | Marker::Str16 | Marker::Str32 => {
                self.parse_number(read_str(input, ty)?, position)
            }
            _ => {
                let integer: i128 = decode::read_int(input).map_err(|_| wrong_type(ty))?;
                self.parse_number(&integer.to_string(), position)
            }
        }
    }

    /// Reads the elements of a list, set or tuple.
    fn read_elements(&mut self, input: &mut &[u8], ty: &Type, position: Position) -> Result<Vec<Value>, Mismatch> {
        let length = decode::read_array_len(input).map_err(|_| wrong_type(ty))? as usize;
        // No memory is reserved for `length` elements, because the input may claim far more than it has.
        let mut elements = Vec::new();
        for index in 0..length {
            elements.push(self.read_member(input, ty, Step::Index(index), position)?);
        }
        Ok(elements)
    }

    /// Reads the keys and values of a map or object.
    fn read_entries(
        &mut self,
        input: &mut &[u8],
        ty: &Type,
        position: Position,
    ) -> Result<Vec<(Str, Value)>, Mismatch> {
        let length = decode::read_map_len(input).map_err(|_| wrong_type(ty))?;
        let mut entries = Vec::new();
        for _ in 0..length {
            let key = read_str(input, &Type::String)?;
            let value = self.read_member(input, ty, step_for_key(ty, key), position)?;
            entries.push((key.into(), value));
        }
        Ok(entries)
    }

    /// Reads the member that `step` leads to in a value of `parent_type`, and adds `step` to the path of any error.
    fn read_member(
        &mut self,
        input: &mut &[u8],
        parent_type: &Type,
        step: Step,
        parent: Position,
    ) -> Result<Value, Mismatch> {
        let result = match parent_type.member(&step) {
            Some(member_type) => self.read_value(input, member_type, parent.child(parent_type, &step)),
            None => Err(Mismatch::new("the type has no such part")),
        };
        result.map_err(|error| error.within(step))
    }
}

fn is_extension(marker: Marker) -> bool {
    use Marker::{Ext8, Ext16, Ext32, FixExt1, FixExt2, FixExt4, FixExt8, FixExt16};
    matches!(marker, FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32)
}

/// Reads the start of a dynamic value, which is an array of its type in JSON and the value itself. Returns the type.
fn read_dynamic_type(input: &mut &[u8], marker: Marker) -> Result<Type, Mismatch> {
    if marker != Marker::FixArray(2) {
        return Err("a dynamic value must come with its type".into());
    }
    decode::read_array_len(input).map_err(|_| wrong_type(&Type::Dynamic))?;
    let length = decode::read_bin_len(input).map_err(|_| wrong_type(&Type::Dynamic))?;
    match serde_json::from_slice(read_bytes(input, length)?) {
        Ok(Type::Dynamic) | Err(_) => Err("a dynamic value has no valid type".into()),
        Ok(ty) => Ok(ty),
    }
}

fn read_bytes<'a>(input: &mut &'a [u8], length: u32) -> Result<&'a [u8], Mismatch> {
    Ok(input.split_off(..length as usize).ok_or(CUT_SHORT)?)
}

/// Reads a string. If the input has something else, the error says that `expected_type` is required.
fn read_str<'a>(input: &mut &'a [u8], expected_type: &Type) -> Result<&'a str, Mismatch> {
    let length = decode::read_str_len(input).map_err(|_| wrong_type(expected_type))?;
    str::from_utf8(read_bytes(input, length)?).map_err(|_| "the text is not UTF-8".into())
}

fn wrong_type(expected_type: &Type) -> Mismatch {
    Mismatch::new(format!("{expected_type} required"))
}

/// Gives a collection of dynamic elements the one type that they share.
fn unify_element_types(collection: Value, ty: &Type) -> Result<Value, Mismatch> {
    if ty.has_dynamic() { collection.convert(ty) } else { Ok(collection) }
}

/// Fails unless a tuple or object has every member that its type has.
fn require_all_members(value: Value, ty: &Type) -> Result<Value, Mismatch> {
    let expected = ty.members().count();
    let actual = value.children().count();
    if actual != expected {
        return Err(Mismatch::new(format!("{expected} parts required, but have {actual}")));
    }
    Ok(value)
}

fn step_for_key(ty: &Type, key: &str) -> Step {
    if let Type::Map(_) = ty { Step::Key(key.into()) } else { Step::Attribute(key.into()) }
}
