//! Hides what an imported object may hold from an untrusted configuration.
//!
//! An argument is usually sensitive because its configuration gave it a sensitive value. An imported object was made
//! by another configuration, so nothing says which of its arguments are secrets. A change could import any object in
//! order to read it in the plan.

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Value};

/// Marks each argument of an imported `object` that `config` does not itself state, and each attribute that may
/// repeat an argument. What the server computes, such as an id, stays visible unless the schema hides it.
pub(super) fn mark_possible_secrets(block: &Block, object: &Value, config: &Value) -> Value {
    let mut paths = Vec::new();
    for (name, attribute) in block.attributes() {
        let value = object.field(name);
        let is_stated =
            value.same(config.field(name)) || attribute.default.as_ref().is_some_and(|default| value.same(default));
        let is_left_to_server = match attribute.presence {
            Presence::Computed => true,
            Presence::OptionalComputed => config.field(name).is_null(),
            _ => false,
        };
        if !value.is_null() && (attribute.echoes_input() || !(is_stated || is_left_to_server)) {
            paths.push(Path::attribute(name.clone()));
        }
    }
    object.with_sensitive_paths(&paths)
}
