//! Converts a value to the three JSON trees that stand for it: its known parts, a mask of its unknown parts, and a mask
//! of its sensitive parts.

use bulkhead_model::{Type, Value};
use serde_json::{Map, Value as Json, json};

/// Returns the known parts of `value`. An unknown attribute is left out, and an unknown element is null.
pub(super) fn known_parts(value: &Value) -> Json {
    if let Some(fields) = value.fields() {
        let known_fields = fields.iter().filter(|(_, field)| !field.is_unknown());
        return known_fields.map(|(name, field)| (&**name, known_parts(field))).collect();
    }
    if let Some(elements) = value.elements() {
        return elements.iter().map(known_parts).collect();
    }
    value.to_json(&value.ty())
}

/// Returns a tree that has `true` wherever `value` is unknown.
pub(super) fn unknown_mask(value: &Value) -> Json {
    collection_mask(value, unknown_mask).unwrap_or(Json::Bool(value.is_unknown()))
}

/// Returns a tree that has `true` wherever `value` is sensitive.
pub(super) fn sensitive_mask(value: &Value) -> Json {
    match value {
        Value::Sensitive(_) => Json::Bool(true),
        Value::Unknown(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => json!([]),
        Value::Unknown(Type::Map(_) | Type::Object(_)) => json!({}),
        _ => collection_mask(value, sensitive_mask).unwrap_or(Json::Bool(false)),
    }
}

/// Returns the masks of the members of `value`, or `None` if it has no elements or fields. Every element keeps its
/// position, but a field whose mask is `false` is left out.
fn collection_mask(value: &Value, member_mask: fn(&Value) -> Json) -> Option<Json> {
    if let Some(elements) = value.elements() {
        return Some(elements.iter().map(member_mask).collect());
    }
    let mut masks = Map::new();
    for (name, field) in value.fields()? {
        let mask = member_mask(field);
        if mask != Json::Bool(false) {
            masks.insert(name.to_string(), mask);
        }
    }
    Some(Json::Object(masks))
}

/// Returns the value of an output with its type and sensitivity, as `output -json` prints it.
pub fn described(value: &Value) -> Json {
    let ty = value.ty();
    json!({ "sensitive": value.has_sensitive(), "type": ty, "value": value.to_json(&ty) })
}
