//! Lets a dry run go ahead although some strings in its configuration are not known until the apply.
//!
//! Each such string is replaced by a *placeholder*. A request or a file whose name has the placeholder in it is not the
//! one that the real write will use, so it is neither judged nor used. Any other is judged as usual. That checks the
//! common write whose path is fixed, and whose body has the id of another new object.

use bulkhead_model::schema::{Attribute, Block, Equivalence};
use bulkhead_model::{Step, Type, Value};

/// The placeholder has only lower-case letters, which no escaping changes.
const PLACEHOLDER: &str = "bulkheadknownafterapply";

/// Returns `config` with a placeholder for each unknown string, or `None` if a value of another type is unknown too.
pub(crate) fn fill_config(block: &Block, config: &Value) -> Option<Value> {
    if config.is_wholly_known() {
        return Some(config.clone());
    }
    let filled = block.map_attributes(config, &|attribute, value| fill_strings(attribute, &value));
    filled.is_wholly_known().then_some(filled)
}

/// Returns the `planned` object with the placeholders of `filled_config`, and with null for what the server computes.
pub(crate) fn fill_planned(planned: &Value, config: &Value, filled_config: &Value) -> Value {
    planned.map_children(|step, value| match step {
        Step::Attribute(name) if !config.field(&name).is_wholly_known() => filled_config.field(&name).clone(),
        _ => value.unknown_as_null(),
    })
}

fn fill_strings(attribute: &Attribute, value: &Value) -> Value {
    if !matches!(value.peel(), Value::Unknown(Type::String)) {
        return value.map_children(|_, child| fill_strings(attribute, child));
    }
    let text = match attribute.equivalence {
        Some(Equivalence::Json) => serde_json::json!({ "id": PLACEHOLDER }).to_string(),
        _ => PLACEHOLDER.to_owned(),
    };
    Value::from(text).sensitive_if(value.is_sensitive())
}

/// Returns whether `text` has the placeholder in it, in upper or lower case.
pub(crate) fn is_in(text: impl AsRef<[u8]>) -> bool {
    text.as_ref().windows(PLACEHOLDER.len()).any(|window| window.eq_ignore_ascii_case(PLACEHOLDER.as_bytes()))
}
