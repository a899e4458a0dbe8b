//! Values as Terraform sends them: MessagePack that only their type makes sense of.

use std::collections::HashMap;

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
/// sent. So a number that had to be rounded on the way in goes out as it came.
#[derive(Default)]
pub(crate) struct Codec {
    rounded: HashMap<Number, String>,
}

impl Codec {
    /// A value that was left out is null.
    pub(crate) fn decode(&mut self, wire: Option<&DynamicValue>, ty: &Type) -> Result<Value, Mismatch> {
        match wire {
            Some(DynamicValue { msgpack, .. }) if !msgpack.is_empty() => {
                let mut rest = &msgpack[..];
                let value = self.read(&mut rest, ty, 0)?;
                if rest.is_empty() { Ok(value) } else { Err("there are bytes after the value".into()) }
            }
            Some(DynamicValue { json, .. }) if !json.is_empty() => Value::from_json(&self.parse_json(json)?, ty),
            _ => Ok(Value::Null(ty.clone())),
        }
    }

    pub(crate) fn parse_json(&mut self, text: &[u8]) -> Result<Json, Mismatch> {
        let json = serde_json::from_slice(text).map_err(|error| Mismatch::new(format!("invalid JSON: {error}")))?;
        let mut rest = vec![&json];
        while let Some(part) = rest.pop() {
            match part {
                Json::Number(number) => drop(self.number(number.as_str())),
                Json::Array(items) => rest.extend(items),
                Json::Object(entries) => rest.extend(entries.values()),
                _ => {}
            }
        }
        Ok(json)
    }

    pub(crate) fn encode(&self, value: &Value, ty: &Type) -> DynamicValue {
        let mut out = ByteBuf::new();
        self.write(&mut out, value, ty);
        DynamicValue { msgpack: out.into_vec(), json: Vec::new() }
    }

    fn number(&mut self, text: &str) -> Result<Value, Mismatch> {
        let number: Number = text.parse().map_err(|error| Mismatch::new(format!("{error}")))?;
        if number.to_i64().is_none() && number.to_string() != text {
            self.rounded.insert(number.clone(), text.to_owned());
        }
        Ok(number.into())
    }

    fn read(&mut self, input: &mut &[u8], ty: &Type, depth: usize) -> Result<Value, Mismatch> {
        use Marker::*;
        if depth > DEEPEST {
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
            (F32, Type::Number) => self.number(&required(decode::read_f32(input), ty)?.to_string())?,
            (F64, Type::Number) => self.number(&required(decode::read_f64(input), ty)?.to_string())?,
            (FixStr(_) | Str8 | Str16 | Str32, Type::Number) => self.number(text(input, ty)?)?,
            (_, Type::Number) => self.number(&required(decode::read_int::<i128, _>(input), ty)?.to_string())?,
            (_, Type::List(element) | Type::Set(element)) => {
                let length = required(decode::read_array_len(input), ty)? as usize;
                let items = self.items(input, std::iter::repeat_n(&**element, length), depth)?;
                let element = Type::clone(element);
                settle(
                    if let Type::Set(_) = ty { Value::set(element, items) } else { Value::list(element, items) },
                    ty,
                )?
            }
            (_, Type::Tuple(types)) => match required(decode::read_array_len(input), ty)? as usize {
                length if length == types.len() => Value::tuple(self.items(input, types.iter(), depth)?),
                length => return Err(Mismatch::new(format!("{} elements required, but have {length}", types.len()))),
            },
            (_, Type::Map(element)) => {
                let entries = self.entries(input, ty, |key| Some((Step::Key(key.clone()), element)), depth)?;
                settle(Value::map(Type::clone(element), entries), ty)?
            }
            (_, Type::Object(types)) => {
                let entries =
                    self.entries(input, ty, |name| Some((Step::Attribute(name.clone()), types.get(name)?)), depth)?;
                let nulls = types.iter().map(|(name, ty)| (name.clone(), Value::Null(ty.clone())));
                Value::object(nulls.chain(entries))
            }
            (FixArray(2), Type::Dynamic) => {
                let length = required(decode::read_array_len(input).and_then(|_| decode::read_bin_len(input)), ty)?;
                let own =
                    serde_json::from_slice(take(input, length)?).map_err(|_| "a dynamic value has no valid type")?;
                self.read(input, &own, depth + 1)?
            }
            (_, Type::Dynamic) => return Err("a dynamic value must come with its type".into()),
        })
    }

    /// Nothing is reserved ahead, so a length that the input does not bear out costs nothing.
    fn items<'a>(
        &mut self,
        input: &mut &[u8],
        types: impl Iterator<Item = &'a Type>,
        depth: usize,
    ) -> Result<Vec<Value>, Mismatch> {
        let item = |(index, ty)| self.read(input, ty, depth + 1).map_err(|error| error.within(Step::Index(index)));
        types.enumerate().map(item).collect()
    }

    fn entries<'a>(
        &mut self,
        input: &mut &[u8],
        ty: &Type,
        member: impl Fn(&Str) -> Option<(Step, &'a Type)>,
        depth: usize,
    ) -> Result<Vec<(Str, Value)>, Mismatch> {
        let length = required(decode::read_map_len(input), ty)?;
        let entry = |_| {
            let key = Str::from(text(input, &Type::String)?);
            let (step, ty) =
                member(&key).ok_or_else(|| Mismatch::new(format!("the schema has no attribute {key:?}")))?;
            Ok((key, self.read(input, ty, depth + 1).map_err(|error| error.within(step))?))
        };
        (0..length).map(entry).collect()
    }

    /// Writing to memory cannot fail, and no value is as long as 4 GiB.
    fn write(&self, out: &mut ByteBuf, value: &Value, ty: &Type) {
        let value = value.peel();
        if *ty == Type::Dynamic && value.ty() != Type::Dynamic {
            let own = value.ty();
            _ = encode::write_array_len(out, 2);
            _ = encode::write_bin(out, &type_json(&own));
            return self.write(out, value, &own);
        }
        match value {
            Value::Null(_) => _ = encode::write_nil(out),
            Value::Unknown(_) | Value::Sensitive(_) => out.as_mut_vec().extend([Marker::FixExt1.to_u8(), 0, 0]),
            Value::Bool(flag) => _ = encode::write_bool(out, *flag),
            Value::String(text) => _ = encode::write_str(out, text),
            Value::Number(number) => match (number.to_i64(), self.rounded.get(number)) {
                (Some(int), _) => _ = encode::write_sint(out, int),
                (_, Some(text)) => _ = encode::write_str(out, text),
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
            self.write(out, child, ty.member(&step).unwrap_or(&Type::Dynamic));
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
