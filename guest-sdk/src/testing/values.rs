//! Between a test's JSON, the host's values, and what crosses to the provider.

use bulkhead_model::schema::{Attribute, Block, Nesting};
use bulkhead_model::{Diagnostic, Encoded, Mismatch, Path, Step, Value};
use serde_json::Value as Json;

use crate::wit::types;

/// Stands for a value of any type that only apply will tell, in a configuration or a plan.
pub const UNKNOWN: &str = "(known after apply)";

/// The value of a block that the user wrote like this.
pub(super) fn configured(block: &Block, json: &Json) -> Result<Value, Diagnostic> {
    read_block(block, json, &Path::default())
}

fn read_block(block: &Block, json: &Json, path: &Path) -> Result<Value, Diagnostic> {
    let given = json.as_object().ok_or_else(|| Diagnostic::error("an object is required").path(path.clone()))?;
    let attributes = block.attributes();
    if let Some(stray) = given.keys().find(|name| !attributes.contains_key(name.as_str())) {
        let error = Diagnostic::error(format!("there is no attribute `{stray}`")).path(path.clone());
        return Err(error.suggest(stray, attributes.keys().map(|name| &**name)));
    }
    let fields = attributes.iter().map(|(name, attribute)| {
        let value = read_attribute(attribute, &json[&**name], &path.join(Step::Attribute(name.clone())))?;
        Ok((name.clone(), value))
    });
    fields.collect::<Result<Vec<_>, _>>().map(Value::object)
}

fn read_attribute(attribute: &Attribute, json: &Json, path: &Path) -> Result<Value, Diagnostic> {
    let refuse = |Mismatch { path: inside, problem, .. }| {
        Diagnostic::error(problem).path(path.steps().iter().chain(inside.steps()).cloned().collect())
    };
    let value = match (attribute.nested.as_ref().map(|nested| (nested.nesting, &nested.block)), json) {
        (_, Json::Null) => return Ok(attribute.absent()),
        (Some((Nesting::Single, block)), Json::Object(_)) => read_block(block, json, path)?,
        (Some((Nesting::List | Nesting::Set, block)), Json::Array(items)) => {
            let items = items.iter().zip(0..).map(|(item, at)| read_block(block, item, &path.join(Step::Index(at))));
            Value::tuple(items.collect::<Result<Vec<_>, _>>()?)
        }
        (Some((Nesting::Map, block)), Json::Object(entries)) => {
            let items =
                entries.iter().map(|(key, item)| read_block(block, item, &path.join(Step::Key((**key).into()))));
            Value::object(entries.keys().map(String::as_str).zip(items.collect::<Result<Vec<_>, _>>()?))
        }
        _ => with_unknowns(&Value::from_untyped_json(json).map_err(refuse)?),
    };
    value.convert(&attribute.ty).map_err(refuse)
}

fn with_unknowns(value: &Value) -> Value {
    if value.as_str() == Some(UNKNOWN) { Value::UNKNOWN } else { value.map_children(|_, child| with_unknowns(child)) }
}

/// JSON to assert on, with no types beside dynamic values.
pub(super) fn plain(value: &Value) -> Json {
    match (value.fields(), value.elements()) {
        (Some(fields), _) => fields.iter().map(|(name, field)| (name.to_string(), plain(field))).collect(),
        (_, Some(elements)) => elements.iter().map(plain).collect(),
        _ if value.is_unknown() => UNKNOWN.into(),
        _ => value.to_json(&value.ty()),
    }
}

pub(super) fn encode(block: &Block, value: &Value) -> types::Value {
    let Encoded { json, unknown } = Encoded::new(value, block.ty());
    types::Value { json, unknown }
}

/// What the provider said about `value`.
pub(super) fn diagnostic(said: types::Diagnostic, value: &Value) -> Diagnostic {
    let mut diagnostic = match said.severity {
        types::Severity::Error => Diagnostic::error(said.summary),
        types::Severity::Warning => Diagnostic::warning(said.summary),
    };
    (diagnostic.detail, diagnostic.hint) = (said.detail, said.hint);
    diagnostic.path(Path::from_pointer(&said.path.unwrap_or_default(), value))
}
