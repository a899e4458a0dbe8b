//! Values as Terraform sends them: MessagePack that only their type makes sense of.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use bulkhead_model::{Mismatch, Number, Step, Str, Type, Value};
use rmp::encode::ByteBuf;
use rmp::{Marker, decode, encode};
use serde_json::Value as Json;

use crate::proto::DynamicValue;

/// Only dynamic values can nest without a bound in the schema.
const DEEPEST: usize = 128;

/// Decodes the values of one request, and encodes those of its response.
///
/// Terraform's numbers can have a digit or two more than ours, and it wants back exactly what it
/// sent. So a number that had to be rounded on the way in goes out as it last came in that place.
#[derive(Default)]
pub struct Codec {
    rounded: HashMap<(Place, Number), String>,
}

/// Where a part is in its value. The elements of a set share one place, since their order may change.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place {
    digest: u64,
    depth: usize,
}

impl Place {
    fn inside(self, ty: &Type, step: &Step) -> Self {
        let step = Some(step).filter(|_| !matches!(ty, Type::Set(_)));
        Self { digest: BuildHasherDefault::<DefaultHasher>::new().hash_one((self, step)), depth: self.depth + 1 }
    }
}

impl Codec {
    /// A value that was left out is null.
    pub fn decode(&mut self, wire: Option<&DynamicValue>, ty: &Type) -> Result<Value, Mismatch> {
        match wire {
            Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => {
                let mut rest = &msgpack[..];
                let value = self.read(&mut rest, ty, Place::default())?;
                if rest.is_empty() { Ok(value) } else { Err("there are bytes after the value".into()) }
            }
            Some(DynamicValue { json, .. }) if !json.is_empty() => Value::from_json(&self.parse_json(json, ty)?, ty),
            _ => Ok(Value::Null(ty.clone())),
        }
    }

    /// The text need not fit `ty`: it may be of an older schema.
    pub fn parse_json(&mut self, text: &[u8], ty: &Type) -> Result<Json, Mismatch> {
        let json = serde_json::from_slice(text).map_err(|error| Mismatch::new(format!("invalid JSON: {error}")))?;
        self.note_numbers(&json, ty, Place::default());
        Ok(json)
    }

    fn note_numbers(&mut self, json: &Json, ty: &Type, place: Place) {
        let mut inside = |step: Step, part| {
            if let Some(member) = ty.member(&step) {
                self.note_numbers(part, member, place.inside(ty, &step));
            }
        };
        match (json, ty) {
            (_, Type::Dynamic) => {
                if let Ok(own) = serde_json::from_value(json["type"].clone()) {
                    self.note_numbers(&json["value"], &own, place);
                }
            }
            (Json::Number(number), _) => drop(self.number(number.as_str(), place)),
            (Json::Array(items), _) => items.iter().enumerate().for_each(|(at, item)| inside(Step::Index(at), item)),
            (Json::Object(parts), _) => parts.iter().for_each(|(key, part)| inside(named(ty, key), part)),
            _ => {}
        }
    }

    /// Writes `value` as a value of the type `ty`.
    pub fn encode(&self, value: &Value, ty: &Type) -> DynamicValue {
        let mut out = ByteBuf::new();
        self.write(&mut out, value, ty, Place::default());
        DynamicValue { msgpack: out.into_vec(), json: Vec::new() }
    }

    fn number(&mut self, text: &str, place: Place) -> Result<Value, Mismatch> {
        let number: Number = text.parse().map_err(|error| Mismatch::new(format!("{error}")))?;
        let key = (place, number.clone());
        _ = if number.to_string() == text { self.rounded.remove(&key) } else { self.rounded.insert(key, text.into()) };
        Ok(number.into())
    }

    /// cty compares whole numbers by their value, and fractions by their shortest spelling.
    fn float(&mut self, float: f64, place: Place) -> Result<Value, Mismatch> {
        if !float.is_finite() {
            return Err("only finite numbers are supported".into());
        }
        self.number(&if float.fract() == 0.0 { format!("{float:.0}") } else { float.to_string() }, place)
    }

    fn read(&mut self, input: &mut &[u8], ty: &Type, place: Place) -> Result<Value, Mismatch> {
        use Marker::*;
        if place.depth > DEEPEST {
            return Err(Mismatch::new(format!("the value is nested more than {DEEPEST} deep")));
        }
        Ok(match (Marker::from_u8(*input.first().ok_or(CUT_SHORT)?), ty) {
            (Null, _) => required(decode::read_nil(input), ty).map(|()| Value::Null(ty.clone()))?,
            // Any extension is an unknown. What it says about the value to come is safe to ignore.
            (FixExt1 | FixExt2 | FixExt4 | FixExt8 | FixExt16 | Ext8 | Ext16 | Ext32, _) => {
                let length = required(decode::read_ext_meta(input), ty)?.size;
                take(input, length).map(|_| Value::Unknown(ty.clone()))?
            }
            (_, Type::Bool) => required(decode::read_bool(input), ty)?.into(),
            (_, Type::String) => text(input, ty)?.into(),
            (F32, Type::Number) => self.float(required(decode::read_f32(input), ty)?.into(), place)?,
            (F64, Type::Number) => self.float(required(decode::read_f64(input), ty)?, place)?,
            (FixStr(_) | Str8 | Str16 | Str32, Type::Number) => self.number(text(input, ty)?, place)?,
            (_, Type::Number) => self.number(&required(decode::read_int::<i128, _>(input), ty)?.to_string(), place)?,
            (_, Type::List(element) | Type::Set(element)) => {
                let (element, items) = (Type::clone(element), self.items(input, ty, place)?);
                let is_set = matches!(ty, Type::Set(_));
                settle(if is_set { Value::set(element, items) } else { Value::list(element, items) }, ty)?
            }
            (_, Type::Map(element)) => settle(Value::map(Type::clone(element), self.entries(input, ty, place)?), ty)?,
            (_, Type::Tuple(_)) => whole(Value::tuple(self.items(input, ty, place)?), ty)?,
            (_, Type::Object(_)) => whole(Value::object(self.entries(input, ty, place)?), ty)?,
            (FixArray(2), Type::Dynamic) => {
                let length = required(decode::read_array_len(input).and_then(|_| decode::read_bin_len(input)), ty)?;
                let own = serde_json::from_slice(take(input, length)?).ok().filter(|own| *own != Type::Dynamic);
                self.read(input, &own.ok_or("a dynamic value has no valid type")?, place)?
            }
            (_, Type::Dynamic) => return Err("a dynamic value must come with its type".into()),
        })
    }

    /// Nothing is reserved ahead, so a length that the input does not bear out costs nothing.
    fn items(&mut self, input: &mut &[u8], ty: &Type, place: Place) -> Result<Vec<Value>, Mismatch> {
        let length = required(decode::read_array_len(input), ty)? as usize;
        (0..length).map(|index| self.member(input, ty, Step::Index(index), place)).collect()
    }

    fn entries(&mut self, input: &mut &[u8], ty: &Type, place: Place) -> Result<Vec<(Str, Value)>, Mismatch> {
        let length = required(decode::read_map_len(input), ty)?;
        let entry = |_| {
            let key = text(input, &Type::String)?;
            Ok((key.into(), self.member(input, ty, named(ty, key), place)?))
        };
        (0..length).map(entry).collect()
    }

    fn member(&mut self, input: &mut &[u8], ty: &Type, step: Step, place: Place) -> Result<Value, Mismatch> {
        let member = ty.member(&step).ok_or_else(|| Mismatch::new("the type has no such part"));
        let value = member.and_then(|member| self.read(input, member, place.inside(ty, &step)));
        value.map_err(|error| error.within(step))
    }

    /// Writing to memory cannot fail, and no value is as long as 4 GiB.
    fn write(&self, out: &mut ByteBuf, value: &Value, ty: &Type, place: Place) {
        let value = value.peel();
        if *ty == Type::Dynamic && value.ty() != Type::Dynamic {
            let own = value.ty();
            _ = encode::write_array_len(out, 2);
            _ = encode::write_bin(out, &type_json(&own));
            return self.write(out, value, &own, place);
        }
        match value {
            Value::Null(_) => _ = encode::write_nil(out),
            Value::Unknown(_) | Value::Sensitive(_) => out.as_mut_vec().extend([Marker::FixExt1.to_u8(), 0, 0]),
            Value::Bool(flag) => _ = encode::write_bool(out, *flag),
            Value::String(text) => _ = encode::write_str(out, text),
            Value::Number(number) => match (self.rounded.get(&(place, number.clone())), number.to_i64()) {
                (Some(text), _) => _ = encode::write_str(out, text),
                (_, Some(int)) => _ = encode::write_sint(out, int),
                _ => _ = encode::write_str(out, &number.to_string()),
            },
            Value::List(_, items) | Value::Set(_, items) | Value::Tuple(items) => {
                _ = encode::write_array_len(out, items.len() as u32);
            }
            Value::Map(_, fields) | Value::Object(fields) => _ = encode::write_map_len(out, fields.len() as u32),
        }
        for (step, child) in value.children() {
            if let Step::Attribute(key) | Step::Key(key) = &step {
                _ = encode::write_str(out, key);
            }
            self.write(out, child, ty.member(&step).unwrap_or(&Type::Dynamic), place.inside(ty, &step));
        }
    }
}

pub(crate) fn type_json(ty: &Type) -> Vec<u8> {
    serde_json::json!(ty).to_string().into()
}

const CUT_SHORT: &str = "the value is cut short";

fn required<T, E>(read: Result<T, E>, ty: &Type) -> Result<T, Mismatch> {
    read.map_err(|_| Mismatch::new(format!("{ty} required")))
}

fn take<'a>(input: &mut &'a [u8], length: u32) -> Result<&'a [u8], Mismatch> {
    Ok(input.split_off(..length as usize).ok_or(CUT_SHORT)?)
}

fn text<'a>(input: &mut &'a [u8], ty: &Type) -> Result<&'a str, Mismatch> {
    let length = required(decode::read_str_len(input), ty)?;
    str::from_utf8(take(input, length)?).map_err(|_| "the text is not UTF-8".into())
}

/// Gives a collection of dynamic elements the one type that they share.
fn settle(value: Value, ty: &Type) -> Result<Value, Mismatch> {
    if ty.has_dynamic() { value.convert(ty) } else { Ok(value) }
}

fn whole(value: Value, ty: &Type) -> Result<Value, Mismatch> {
    let (wanted, given) = (ty.members().count(), value.children().count());
    if given == wanted { Ok(value) } else { Err(Mismatch::new(format!("{wanted} parts required, but have {given}"))) }
}

fn named(ty: &Type, name: &str) -> Step {
    if let Type::Map(_) = ty { Step::Key(name.into()) } else { Step::Attribute(name.into()) }
}

#[cfg(test)]
mod tests;
