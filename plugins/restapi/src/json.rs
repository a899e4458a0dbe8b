//! Looking into the JSON of an API.

use std::collections::BTreeMap;

use bulkhead_sdk::serde_json::Value as Json;

/// The part of `json` at `path`, whose keys and indexes are separated by `separator`.
pub(crate) fn at<'a>(json: &'a Json, path: &str, separator: char) -> Option<&'a Json> {
    path.split(separator).filter(|step| !step.is_empty()).try_fold(json, |json, step| match json {
        Json::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => json.get(step),
    })
}

/// The string, number or bool at a `/`-separated path, as text.
pub(crate) fn text_at(json: &Json, path: &str) -> Option<String> {
    at(json, path, '/').filter(|found| found.is_string() || found.is_number() || found.is_boolean()).map(flat)
}

/// The keys of an object, each with its value as text.
pub(crate) fn flatten(json: &Json) -> BTreeMap<String, String> {
    json.as_object().into_iter().flatten().map(|(key, value)| (key.clone(), flat(value))).collect()
}

/// A value as Go prints it, which is what existing configurations expect in `api_data`.
fn flat(json: &Json) -> String {
    match json {
        Json::Null => "<nil>".into(),
        Json::String(text) => text.clone(),
        Json::Array(items) => format!("[{}]", items.iter().map(flat).collect::<Vec<_>>().join(" ")),
        Json::Object(entries) => {
            let entries: Vec<_> = entries.iter().map(|(key, value)| format!("{key}:{}", flat(value))).collect();
            format!("map[{}]", entries.join(" "))
        }
        Json::Bool(_) | Json::Number(_) => json.to_string(),
    }
}
