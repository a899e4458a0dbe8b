//! Encodes values for Terraform, in MessagePack.
//!
//! The results of the writes are ignored, because writing to memory cannot fail. Lengths are cast to 32 bits, because
//! no value is as long as 4 GiB.

use bulkhead_model::{Number, Step, Type, Value};
use rmp::Marker;
use rmp::encode::{self, ByteBuf};

use super::{Codec, Position, type_json};
use crate::proto::DynamicValue;

impl Codec {
    /// Encodes `value` as a value of the type `ty`.
    pub fn encode(&self, value: &Value, ty: &Type) -> DynamicValue {
        let mut output = ByteBuf::new();
        self.write_value(&mut output, value, ty, Position::default());
        DynamicValue { msgpack: output.into_vec(), json: Vec::new() }
    }

    fn write_value(&self, output: &mut ByteBuf, value: &Value, ty: &Type, position: Position) {
        let value = value.peel();
        if *ty == Type::Dynamic && value.ty() != Type::Dynamic {
            // A dynamic value is an array of its type and the value itself.
            let actual_type = value.ty();
            _ = encode::write_array_len(output, 2);
            _ = encode::write_bin(output, &type_json(&actual_type));
            return self.write_value(output, value, &actual_type, position);
        }
        match value {
            Value::Null(_) => _ = encode::write_nil(output),
            // An unknown value is an extension of type 0, with one byte of payload.
            Value::Unknown(_) | Value::Sensitive(_) => output.as_mut_vec().extend([Marker::FixExt1.to_u8(), 0, 0]),
            Value::Bool(flag) => _ = encode::write_bool(output, *flag),
            Value::String(text) => _ = encode::write_str(output, text),
            Value::Number(number) => self.write_number(output, number, position),
            Value::List(_, elements) | Value::Set(_, elements) | Value::Tuple(elements) => {
                _ = encode::write_array_len(output, elements.len() as u32);
                self.write_members(output, value, ty, position);
            }
            Value::Map(_, fields) | Value::Object(fields) => {
                _ = encode::write_map_len(output, fields.len() as u32);
                self.write_members(output, value, ty, position);
            }
        }
    }

    fn write_number(&self, output: &mut ByteBuf, number: &Number, position: Position) {
        if let Some(original_text) = self.original_numbers.get(&(position, number.clone())) {
            _ = encode::write_str(output, original_text);
        } else if let Some(integer) = number.to_i64() {
            _ = encode::write_sint(output, integer);
        } else {
            _ = encode::write_str(output, &number.to_string());
        }
    }

    /// Writes the elements of `parent`, or its keys and their values.
    fn write_members(&self, output: &mut ByteBuf, parent: &Value, parent_type: &Type, position: Position) {
        for (step, member) in parent.children() {
            if let Step::Attribute(key) | Step::Key(key) = &step {
                _ = encode::write_str(output, key);
            }
            let member_type = parent_type.member(&step).unwrap_or(&Type::Dynamic);
            self.write_value(output, member, member_type, position.child(parent_type, &step));
        }
    }
}
