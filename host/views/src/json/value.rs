//! A value as the three trees that stand for it: what is known, what is not, and what is sensitive.

use bulkhead_model::{Type, Value};
use serde_json::{Value as Json, json};

/// The known parts. An unknown attribute is left out, and an unknown element is null.
pub(super) fn known(value: &Value) -> Json {
    match (value.fields(), value.elements()) {
        (Some(fields), _) => {
            fields.iter().filter(|(_, part)| !part.is_unknown()).map(|(name, part)| (&**name, known(part))).collect()
        }
        (_, Some(elements)) => elements.iter().map(known).collect(),
        _ => value.to_json(&value.ty()),
    }
}

/// `true` wherever the value is unknown.
pub(super) fn unknown(value: &Value) -> Json {
    mask(value, unknown).unwrap_or(value.is_unknown().into())
}

/// `true` wherever the value is sensitive.
pub(super) fn sensitive(value: &Value) -> Json {
    match value {
        Value::Sensitive(_) => true.into(),
        Value::Unknown(Type::List(_) | Type::Set(_) | Type::Tuple(_)) => json!([]),
        Value::Unknown(Type::Map(_) | Type::Object(_)) => json!({}),
        _ => mask(value, sensitive).unwrap_or(false.into()),
    }
}

/// The masks of a collection's parts. Elements keep their places, and fields with `false` go.
fn mask(value: &Value, of_part: fn(&Value) -> Json) -> Option<Json> {
    let Some(fields) = value.fields() else { return Some(value.elements()?.iter().map(of_part).collect()) };
    Some(fields.iter().map(|(name, part)| (&**name, of_part(part))).filter(|(_, mask)| *mask != false).collect())
}

/// An output with its type, as `output -json` has it.
pub fn described(value: &Value) -> Json {
    let ty = value.ty();
    json!({ "sensitive": value.has_sensitive(), "type": ty, "value": value.to_json(&ty) })
}
