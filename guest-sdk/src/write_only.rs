//! Write-only attributes, which no plan holds, so that a create or an update takes them from the configuration.

use serde_json::Value as Json;

use crate::Schema;
use crate::describe::{Keys, attributes};

/// Puts them into the `planned` attributes of an `S`.
pub(crate) fn restore<S: Schema>(planned: &mut Keys, config: &Keys) {
    // Most plans have all that was configured, and then the schema need not be built.
    if config.iter().any(|(name, json)| !json.is_null() && planned.get(name) != Some(json)) {
        fill(&S::block(), planned, config);
    }
}

fn fill(block: &Keys, planned: &mut Keys, config: &Keys) {
    for (name, attribute) in attributes(block) {
        let (Some(planned), Some(config)) = (planned.get_mut(name), config.get(name)) else { continue };
        if attribute["write_only"] == true {
            planned.clone_from(config);
        } else if let Json::Object(block) = &attribute["nested"]["block"] {
            for pair in objects(&attribute["nested"]["nesting"], planned, config) {
                if let (Json::Object(planned), Json::Object(config)) = pair {
                    fill(block, planned, config);
                }
            }
        }
    }
}

/// Each nested object with its configuration. Those of a set cannot be paired, and hold nothing write-only.
fn objects<'a>(nesting: &Json, planned: &'a mut Json, config: &'a Json) -> Vec<(&'a mut Json, &'a Json)> {
    match (nesting.as_str(), planned) {
        (Some("single"), object) => vec![(object, config)],
        (Some("list"), Json::Array(items)) => items.iter_mut().zip(config.as_array().into_iter().flatten()).collect(),
        (Some("map"), Json::Object(entries)) => entries.iter_mut().map(|(key, it)| (it, &config[key])).collect(),
        _ => Vec::new(),
    }
}

/// Whether the attribute with this schema has a list of objects with anything write-only in them.
pub(crate) fn goes_by_position(attribute: &Json) -> bool {
    fn within(attribute: &Json, is_in_list: bool) -> bool {
        if attribute["write_only"] == true {
            return is_in_list;
        }
        let is_in_list = is_in_list || attribute["nested"]["nesting"] == "list";
        let mut inner = attribute["nested"]["block"].as_object().into_iter().flat_map(attributes);
        inner.any(|(_, attribute)| within(attribute, is_in_list))
    }
    within(attribute, false)
}
