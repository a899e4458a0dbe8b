//! The JSON that `plugin call` reads and prints. The output of one call can be the input of the next.

use std::io::{self, Read};

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Encoded, Path, Value};
use bulkhead_sandbox::Object;
use serde_json::{Map, Value as Json, json};

const INPUT_KEYS: [&str; 6] = ["provider", "config", "state", "private", "id", "schema_version"];
/// The keys that only an output has. They are ignored in an input.
const OUTPUT_ONLY_KEYS: [&str; 6] = ["format_version", "action", "replace", "outcome", "unknown", "sensitive"];

/// The input of a call. No error quotes its values, since any of them may be a secret.
pub(super) struct Input(Map<String, Json>);

impl Input {
    /// Merges the JSON objects in `arguments`, where `-` stands for an object on stdin. Later keys replace
    /// earlier ones.
    pub(super) fn read(arguments: &[String]) -> Result<Self, Diagnostic> {
        let mut merged = Map::new();
        for (index, argument) in arguments.iter().enumerate() {
            let object = if argument == "-" {
                parse_object("stdin", &read_stdin()?)?
            } else {
                parse_object(&format!("input {}", index + 1), argument)?
            };
            merged.extend(object);
        }
        for key in merged.keys() {
            if !INPUT_KEYS.contains(&key.as_str()) && !OUTPUT_ONLY_KEYS.contains(&key.as_str()) {
                return Err(Diagnostic::error(format!("the input has an unknown key {key:?}"))
                    .detail(format!("The valid keys are: {}.", INPUT_KEYS.join(", ")))
                    .suggest(key, INPUT_KEYS));
            }
        }
        Ok(Self(merged))
    }

    /// Returns the value under `key`, unless it is missing or null.
    pub(super) fn get(&self, key: &str) -> Option<&Json> {
        self.0.get(key).filter(|json| !json.is_null())
    }

    /// Returns the value under `key`, or an error if it is missing or null.
    pub(super) fn require(&self, key: &str) -> Result<&Json, Diagnostic> {
        self.get(key).ok_or_else(|| Diagnostic::error(format!("this operation needs `{key}` in its input")))
    }

    /// Reads the value under `key` as a value of `block`. If the key is missing, the block is empty.
    pub(super) fn block(&self, key: &str, block: &Block) -> Result<Value, Diagnostic> {
        let Some(json) = self.get(key) else { return Ok(block.empty()) };
        block.read(json).map_err(|mismatch| Diagnostic::error(format!("`{key}` does not fit the schema: {mismatch}")))
    }

    /// Returns the existing object that the keys `state` and `private` describe.
    pub(super) fn object(&self, block: &Block) -> Result<Object, Diagnostic> {
        self.require("state")?;
        let private = self.private_data()?;
        Ok(Object::new(self.block("state", block)?, private))
    }

    fn private_data(&self) -> Result<Vec<u8>, Diagnostic> {
        let Some(json) = self.get("private") else { return Ok(Vec::new()) };
        let bytes = json.as_str().and_then(|text| hex::decode(text).ok());
        bytes.ok_or_else(|| Diagnostic::error("`private` must be a string of hex digits"))
    }

    pub(super) fn id(&self) -> Result<&str, Diagnostic> {
        self.require("id")?.as_str().ok_or_else(|| Diagnostic::error("`id` must be a string"))
    }

    pub(super) fn schema_version(&self) -> Result<u64, Diagnostic> {
        let version = self.require("schema_version")?.as_u64();
        version.ok_or_else(|| Diagnostic::error("`schema_version` must be a whole number from 0 up"))
    }
}

/// Parses `text` as a JSON object. Errors call it `name`.
fn parse_object(name: &str, text: &str) -> Result<Map<String, Json>, Diagnostic> {
    match serde_json::from_str(text) {
        Ok(Json::Object(object)) => Ok(object),
        Ok(_) => Err(Diagnostic::error(format!("{name} is not a JSON object"))),
        Err(error) => Err(Diagnostic::error(format!("{name} is not JSON: {error}"))),
    }
}

fn read_stdin() -> Result<String, Diagnostic> {
    let mut text = String::new();
    io::stdin().read_to_string(&mut text).map_err(|error| Diagnostic::error(format!("cannot read stdin: {error}")))?;
    Ok(text)
}

/// Returns the output that describes `object`, or that says that there is none.
///
/// Sensitive and unknown parts are null in `state`, and their JSON Pointers are listed under `sensitive` and `unknown`.
pub(super) fn object_output(object: Option<&Object>, block: &Block) -> Json {
    let Some(Object { value, private, .. }) = object else { return json!({ "state": null }) };
    let marked = block.mark_sensitive(value);
    let redacted = redact(&marked);
    let mut output = json!({ "state": redacted.to_json(block.ty()) });

    let unknown = Encoded::new(&redacted, block.ty()).unknown;
    if !unknown.is_empty() {
        output["unknown"] = unknown.into();
    }
    let sensitive = marked.sensitive_paths();
    if !sensitive.is_empty() {
        output["sensitive"] = sensitive.iter().map(Path::to_pointer).collect();
    }
    if !private.is_empty() {
        output["private"] = hex::encode(private).into();
    }
    output
}

/// Returns `value` with null in place of each sensitive part.
fn redact(value: &Value) -> Value {
    if value.is_sensitive() { Value::Null(value.ty()) } else { value.map_children(|_, child| redact(child)) }
}
