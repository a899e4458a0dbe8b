//! Tests the model's pure functions through its public API.

#![allow(clippy::unwrap_used)]

mod answers;
mod planning;
mod schemas;
mod values;

use bulkhead_model::schema::{Block, ProviderSchema};
use bulkhead_model::{Encoded, Value};
use serde_json::{Value as Json, json};

fn block(attributes: Json) -> Block {
    serde_json::from_value(json!({ "attributes": attributes })).unwrap()
}

fn schema_of(resource: Json) -> Result<ProviderSchema, String> {
    let schema = json!({ "format": 1, "name": "acme", "resources": { "acme_queue": resource } });
    ProviderSchema::parse(&schema.to_string()).map_err(|error| error.to_string())
}

/// Reads `json` as a value of the block's type. In it, the string `"?"` stands for something unknown.
fn value(block: &Block, mut json: Json) -> Value {
    fn extract_unknown(json: &mut Json, pointer: String, unknown: &mut Vec<String>) {
        match json {
            Json::String(text) if text == "?" => {
                *json = Json::Null;
                unknown.push(pointer);
            }
            Json::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    extract_unknown(item, format!("{pointer}/{index}"), unknown);
                }
            }
            Json::Object(map) => {
                for (key, item) in map {
                    extract_unknown(item, format!("{pointer}/{key}"), unknown);
                }
            }
            _ => {}
        }
    }
    let mut unknown = Vec::new();
    extract_unknown(&mut json, String::new(), &mut unknown);
    Encoded { json: json.to_string(), unknown }.decode(block.ty(), 1000).unwrap()
}
