//! Restores write-only attributes. No plan holds their values, so a create or an update takes them from the
//! configuration.

use serde_json::Value as Json;

use crate::Schema;
use crate::describe::{JsonObject, attributes};

/// Copies the write-only values in `config` into the `planned` attributes of an `S`.
pub(crate) fn restore<S: Schema>(planned: &mut JsonObject, config: &JsonObject) {
    // Most plans already hold every configured value, and then the schema need not be built.
    if config.iter().any(|(name, json)| !json.is_null() && planned.get(name) != Some(json)) {
        restore_in_block(&S::block(), planned, config);
    }
}

fn restore_in_block(block: &JsonObject, planned: &mut JsonObject, config: &JsonObject) {
    for (name, attribute) in attributes(block) {
        let (Some(planned), Some(config)) = (planned.get_mut(name), config.get(name)) else { continue };
        if attribute["write_only"] == true {
            planned.clone_from(config);
        } else if let Json::Object(block) = &attribute["nested"]["block"] {
            for pair in pair_objects(&attribute["nested"]["nesting"], planned, config) {
                if let (Json::Object(planned), Json::Object(config)) = pair {
                    restore_in_block(block, planned, config);
                }
            }
        }
    }
}

/// Pairs each planned nested object with its configuration. The objects of a set cannot be paired, and have no
/// write-only attributes.
fn pair_objects<'a>(nesting: &Json, planned: &'a mut Json, config: &'a Json) -> Vec<(&'a mut Json, &'a Json)> {
    match (nesting.as_str(), planned) {
        (Some("single"), object) => vec![(object, config)],
        (Some("list"), Json::Array(items)) => items.iter_mut().zip(config.as_array().into_iter().flatten()).collect(),
        (Some("map"), Json::Object(entries)) => {
            entries.iter_mut().map(|(key, object)| (object, &config[key])).collect()
        }
        _ => Vec::new(),
    }
}

/// Returns whether the attribute with this schema holds, at any depth, a list of objects with write-only attributes.
pub(crate) fn is_matched_by_position(attribute: &Json) -> bool {
    has_write_only_in_list(attribute, false)
}

fn has_write_only_in_list(attribute: &Json, is_in_list: bool) -> bool {
    if attribute["write_only"] == true {
        return is_in_list;
    }
    let Json::Object(block) = &attribute["nested"]["block"] else { return false };
    let is_in_list = is_in_list || attribute["nested"]["nesting"] == "list";
    attributes(block).any(|(_, nested)| has_write_only_in_list(nested, is_in_list))
}
