//! Writes a value as JSON, and lists the unknown parts that became null.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::pointer::push_step;
use crate::{Step, Type, Value};

/// A value to encode, with the type that its reader expects.
pub(super) struct TypedValue<'a> {
    pub(super) value: &'a Value,
    pub(super) ty: &'a Type,
}

impl TypedValue<'_> {
    /// Returns the value's actual type if that has to be written beside it, because the reader expects any type.
    fn type_to_write(&self) -> Option<Type> {
        let has_no_type = matches!(self.value.peel(), Value::Null(Type::Dynamic) | Value::Unknown(Type::Dynamic));
        if *self.ty == Type::Dynamic && !has_no_type { Some(self.value.ty()) } else { None }
    }

    fn children(&self) -> impl Iterator<Item = (Step, TypedValue<'_>)> {
        self.value.children().map(|(step, value)| {
            let ty = self.ty.member(&step).unwrap_or(&Type::Dynamic);
            (step, TypedValue { value, ty })
        })
    }

    /// Adds the JSON Pointer of each unknown part to `found`. The value itself is at `pointer`.
    pub(super) fn find_unknown(&self, pointer: &str, found: &mut Vec<String>) {
        if let Some(actual_type) = self.type_to_write() {
            let wrapped = TypedValue { value: self.value, ty: &actual_type };
            wrapped.find_unknown(&format!("{pointer}/value"), found);
            return;
        }
        if self.value.is_unknown() {
            found.push(pointer.to_owned());
        }
        for (step, child) in self.children() {
            if !child.value.is_wholly_known() {
                let mut child_pointer = pointer.to_owned();
                push_step(&mut child_pointer, &step);
                child.find_unknown(&child_pointer, found);
            }
        }
    }
}

impl Serialize for TypedValue<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if let Some(actual_type) = self.type_to_write() {
            let mut wrapper = serializer.serialize_map(Some(2))?;
            wrapper.serialize_entry("type", &actual_type)?;
            wrapper.serialize_entry("value", &TypedValue { value: self.value, ty: &actual_type })?;
            return wrapper.end();
        }
        let children = self.children().map(|(_, child)| child);
        match self.value.peel() {
            Value::Bool(flag) => flag.serialize(serializer),
            Value::Number(number) => {
                let json_number: Option<serde_json::Number> = number.to_string().parse().ok();
                json_number.serialize(serializer)
            }
            Value::String(text) => text.serialize(serializer),
            Value::List(..) | Value::Set(..) | Value::Tuple(_) => serializer.collect_seq(children),
            Value::Map(_, fields) | Value::Object(fields) => serializer.collect_map(fields.keys().zip(children)),
            Value::Null(_) | Value::Unknown(_) | Value::Sensitive(_) => serializer.serialize_none(),
        }
    }
}
