//! Checks whether an object that was found after an interrupted create can be adopted into the state.
//!
//! If the response to a create was lost, the next run looks for the object by its name. What it finds may be someone
//! else's object with the same name, or may lack a secret that the server showed only once.

use crate::json::parse_json;
use crate::schema::{Attribute, Block, Equivalence, Presence};
use crate::{Str, Value};

/// Returns the name of an argument in which the object that was `found` differs from the object that was `intended`.
///
/// Arguments that the user left out do not count, and nor do keys that the server has added to a JSON document.
pub fn differing_argument<'a>(block: &'a Block, intended: &Value, found: &Value) -> Option<&'a Str> {
    for (name, attribute) in block.attributes() {
        let is_argument = attribute.presence != Presence::Computed;
        if is_argument && !argument_matches(attribute, intended.field(name), found.field(name)) {
            return Some(name);
        }
    }
    None
}

fn argument_matches(attribute: &Attribute, intended: &Value, found: &Value) -> bool {
    if attribute.equivalent(intended, found) {
        return true;
    }
    if attribute.equivalence == Some(Equivalence::Json)
        && let Some(intended_document) = intended.as_str().and_then(parse_json)
        && let Some(found_document) = found.as_str().and_then(parse_json)
    {
        return is_part_of(&intended_document, &found_document);
    }
    is_part_of(intended, found)
}

/// Returns whether `whole` has everything that `part` has. A null in `part` matches anything.
fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part.peel(), whole.peel()) {
        (Value::Null(_), _) => true,
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(name, field)| is_part_of(field, whole.field(name)))
        }
        (Value::List(_, parts), Value::List(_, wholes)) | (Value::Tuple(parts), Value::Tuple(wholes)) => {
            parts.len() == wholes.len() && parts.iter().zip(wholes.iter()).all(|(part, whole)| is_part_of(part, whole))
        }
        (Value::Set(_, parts), Value::Set(_, wholes)) => {
            parts.len() == wholes.len() && parts.iter().all(|part| wholes.iter().any(|whole| is_part_of(part, whole)))
        }
        _ => part.same(whole),
    }
}

/// Returns the name of a sensitive attribute that only the provider sets, and that is null or empty in `object`.
///
/// A server may show such a secret only in its response to the create. If that response was lost, so is the secret.
pub fn missing_secret<'a>(block: &'a Block, object: &Value) -> Option<&'a Str> {
    for (name, attribute) in block.attributes() {
        let is_secret = attribute.sensitive && attribute.presence == Presence::Computed && !attribute.echoes_input();
        let value = object.field(name);
        if is_secret && (value.is_null() || value.as_str() == Some("")) {
            return Some(name);
        }
    }
    None
}
