//! Converts among a test's JSON, the host's typed values, and the encoding that the provider sees.

use bulkhead_model::schema::{Attribute, Block, Nesting};
use bulkhead_model::{Diagnostic, Encoded, Mismatch, Path, Step, Value};
use serde_json::Value as Json;

use crate::wit::types;

/// Stands for a value of any type that is unknown until apply, in a configuration or a plan.
pub const UNKNOWN: &str = "(known after apply)";

/// Converts a test's JSON to the value that the host would get from the same block in a `.tf` file.
pub(super) fn parse_config(block: &Block, json: &Json) -> Result<Value, Diagnostic> {
    read_block(block, json, &Path::default())
}

fn read_block(block: &Block, json: &Json, path: &Path) -> Result<Value, Diagnostic> {
    let given = json.as_object().ok_or_else(|| Diagnostic::error("an object is required").path(path.clone()))?;
    let attributes = block.attributes();
    if let Some(undeclared) = given.keys().find(|name| !attributes.contains_key(name.as_str())) {
        let error = Diagnostic::error(format!("there is no attribute `{undeclared}`")).path(path.clone());
        return Err(error.suggest(undeclared, attributes.keys().map(|name| &**name)));
    }
    let mut fields = Vec::new();
    for (name, attribute) in attributes.iter() {
        let attribute_path = path.join(Step::Attribute(name.clone()));
        fields.push((name.clone(), read_attribute(attribute, &json[&**name], &attribute_path)?));
    }
    Ok(Value::object(fields))
}

fn read_attribute(attribute: &Attribute, json: &Json, path: &Path) -> Result<Value, Diagnostic> {
    let to_diagnostic = |Mismatch { path: inner_path, problem, .. }| {
        Diagnostic::error(problem).path(path.steps().iter().chain(inner_path.steps()).cloned().collect())
    };
    let nested = attribute.nested.as_ref().map(|nested| (nested.nesting, &nested.block));
    let value = match (nested, json) {
        (_, Json::Null) => return Ok(attribute.absent()),
        (Some((Nesting::Single, block)), Json::Object(_)) => read_block(block, json, path)?,
        (Some((Nesting::List | Nesting::Set, block)), Json::Array(items)) => {
            let mut objects = Vec::new();
            for (index, item) in (0..).zip(items) {
                objects.push(read_block(block, item, &path.join(Step::Index(index)))?);
            }
            Value::tuple(objects)
        }
        (Some((Nesting::Map, block)), Json::Object(entries)) => {
            let mut objects = Vec::new();
            for (key, item) in entries {
                let item_path = path.join(Step::Key(key.as_str().into()));
                objects.push((key.as_str(), read_block(block, item, &item_path)?));
            }
            Value::object(objects)
        }
        _ => with_unknowns(&Value::from_untyped_json(json).map_err(to_diagnostic)?),
    };
    value.convert(&attribute.ty).map_err(to_diagnostic)
}

/// Replaces each string that equals [`UNKNOWN`] with an unknown value.
fn with_unknowns(value: &Value) -> Value {
    if value.as_str() == Some(UNKNOWN) { Value::UNKNOWN } else { value.map_children(|_, child| with_unknowns(child)) }
}

/// Converts a value to JSON for a test to assert on. A dynamic value is not wrapped with its type.
pub(super) fn to_plain_json(value: &Value) -> Json {
    if let Some(fields) = value.fields() {
        return fields.iter().map(|(name, field)| (name.to_string(), to_plain_json(field))).collect();
    }
    if let Some(elements) = value.elements() {
        return elements.iter().map(to_plain_json).collect();
    }
    if value.is_unknown() {
        return UNKNOWN.into();
    }
    value.to_json(&value.ty())
}

/// Encodes the value of a block for the provider.
pub(super) fn encode(block: &Block, value: &Value) -> types::Value {
    let Encoded { json, unknown } = Encoded::new(value, block.ty());
    types::Value { json, unknown }
}

/// Converts one of the provider's diagnostics, whose path points into `value`, to the host's type.
pub(super) fn decode_diagnostic(reported: types::Diagnostic, value: &Value) -> Diagnostic {
    let mut diagnostic = match reported.severity {
        types::Severity::Error => Diagnostic::error(reported.summary),
        types::Severity::Warning => Diagnostic::warning(reported.summary),
    };
    diagnostic.detail = reported.detail;
    diagnostic.hint = reported.hint;
    diagnostic.path(Path::from_pointer(&reported.path.unwrap_or_default(), value))
}
