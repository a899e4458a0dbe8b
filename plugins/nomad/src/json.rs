//! Reads Nomad's JSON, in which null, absent and empty all mean the same.

use std::collections::BTreeMap;

use bulkhead_sdk::serde_json::Value as Json;

/// Accessors for the fields of a JSON object. A field that is missing or has another type reads as empty, zero or
/// false.
pub(crate) trait Fields {
    fn text(&self, name: &str) -> String;
    fn number(&self, name: &str) -> i64;
    fn flag(&self, name: &str) -> bool;
    fn items(&self, name: &str) -> &[Json];
    fn entries(&self, name: &str) -> impl Iterator<Item = (&String, &Json)>;

    fn texts(&self, name: &str) -> Vec<String> {
        self.items(name).iter().filter_map(Json::as_str).map(str::to_owned).collect()
    }

    fn text_map(&self, name: &str) -> BTreeMap<String, String> {
        self.entries(name).filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned()))).collect()
    }
}

impl Fields for Json {
    fn text(&self, name: &str) -> String {
        self[name].as_str().unwrap_or_default().to_owned()
    }

    fn number(&self, name: &str) -> i64 {
        self[name].as_i64().unwrap_or_default()
    }

    fn flag(&self, name: &str) -> bool {
        self[name] == true
    }

    fn items(&self, name: &str) -> &[Json] {
        self[name].as_array().map_or(&[], Vec::as_slice)
    }

    fn entries(&self, name: &str) -> impl Iterator<Item = (&String, &Json)> {
        self[name].as_object().into_iter().flatten()
    }
}
