//! Removes the differences that do not matter from an object that a provider has returned.

use crate::schema::{Attribute, Block};
use crate::{Type, Value};

/// Normalizes the object that a provider `returned`, before it is checked or stored.
///
/// `known` is the object as the host last knew or planned it. Write-only attributes become null. Attributes that the
/// host keeps itself, such as `timeouts`, are taken from `known`, and so is any value that is equivalent to the value
/// in `known`.
pub fn normalize(block: &Block, known: &Value, returned: &Value) -> Value {
    if returned.fields().is_none() {
        return returned.clone();
    }
    block.rebuild_object(known, |name, attribute| {
        normalize_attribute(attribute, known.field(name), returned.field(name))
    })
}

fn normalize_attribute(attribute: &Attribute, known: &Value, returned: &Value) -> Value {
    if attribute.write_only {
        return Value::Null(attribute.ty.clone());
    }
    if attribute.kept_by_host {
        return if known.is_null() { attribute.absent() } else { known.clone() };
    }
    if let Some(nested) = &attribute.nested {
        if returned.is_null() {
            return attribute.absent();
        }
        return nested.map_objects(returned, |step, object| {
            let known_object = nested.corresponding_object(known, step, |candidate| {
                normalize(&nested.block, candidate, object).same(candidate)
            });
            normalize(&nested.block, known_object, object)
        });
    }
    let keeps_known_value = if returned.is_null() {
        // The state stores the type of a null in a dynamic attribute, and OpenTofu sees another type as a change.
        attribute.ty == Type::Dynamic && known.is_null()
    } else {
        attribute.equivalent(known, returned)
    };
    if keeps_known_value { known.clone() } else { returned.clone() }
}
