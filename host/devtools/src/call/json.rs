//! What `plugin call` reads and prints. One call's output is fit to be the next one's input.

use std::io::{self, Read};

use bulkhead_model::schema::Block;
use bulkhead_model::{Diagnostic, Encoded, Value};
use bulkhead_sandbox::Object;
use serde_json::{Map, Value as Json, json};

const KEYS: [&str; 6] = ["provider", "config", "state", "private", "id", "schema_version"];
/// Keys that only describe an output.
const IGNORED: [&str; 6] = ["format_version", "action", "replace", "outcome", "unknown", "sensitive"];

/// The arguments of a call. No error quotes them, since any may be a secret.
pub(super) struct Input(Map<String, Json>);

impl Input {
    /// Merges JSON objects, of which `-` stands for the one on stdin.
    pub(super) fn read(arguments: &[String]) -> Result<Self, Diagnostic> {
        let mut merged = Map::new();
        for (index, argument) in arguments.iter().enumerate() {
            let (name, parsed) = match argument.as_str() {
                "-" => ("stdin".to_owned(), serde_json::from_str(&stdin()?)),
                text => (format!("input {}", index + 1), serde_json::from_str(text)),
            };
            match parsed.map_err(|error| Diagnostic::error(format!("{name} is not JSON: {error}")))? {
                Json::Object(keys) => merged.extend(keys),
                _ => return Err(Diagnostic::error(format!("{name} is not a JSON object"))),
            }
        }
        match merged.keys().find(|key| !KEYS.contains(&key.as_str()) && !IGNORED.contains(&key.as_str())) {
            Some(key) => Err(Diagnostic::error(format!("the input has an unknown key {key:?}"))
                .detail(format!("Its keys are: {}.", KEYS.join(", ")))
                .suggest(key, KEYS)),
            None => Ok(Self(merged)),
        }
    }

    pub(super) fn has(&self, key: &str) -> bool {
        self.get(key).is_ok()
    }

    pub(super) fn get(&self, key: &str) -> Result<&Json, Diagnostic> {
        let given = self.0.get(key).filter(|json| !json.is_null());
        given.ok_or_else(|| Diagnostic::error(format!("this operation needs `{key}` in its input")))
    }

    /// The block under `key`, or an empty one.
    pub(super) fn block(&self, key: &str, block: &Block) -> Result<Value, Diagnostic> {
        let Ok(json) = self.get(key) else { return Ok(block.empty()) };
        block.read(json).map_err(|mismatch| Diagnostic::error(format!("`{key}` does not fit the schema: {mismatch}")))
    }

    /// The object that `state` and `private` describe.
    pub(super) fn object(&self, block: &Block) -> Result<Object, Diagnostic> {
        self.get("state")?;
        let private = self.get("private").ok().map_or(Some(Vec::new()), |json| hex::decode(json.as_str()?).ok());
        let private = private.ok_or_else(|| Diagnostic::error("`private` must be a string of hex digits"))?;
        Ok(Object::new(self.block("state", block)?, private))
    }

    pub(super) fn id(&self) -> Result<&str, Diagnostic> {
        self.get("id")?.as_str().ok_or_else(|| Diagnostic::error("`id` must be a string"))
    }

    pub(super) fn schema_version(&self) -> Result<u64, Diagnostic> {
        let version = self.get("schema_version")?.as_u64();
        version.ok_or_else(|| Diagnostic::error("`schema_version` must be a whole number from 0 up"))
    }
}

fn stdin() -> Result<String, Diagnostic> {
    let mut text = String::new();
    io::stdin().read_to_string(&mut text).map_err(|error| Diagnostic::error(format!("cannot read stdin: {error}")))?;
    Ok(text)
}

/// An object, or that there is none. What is sensitive or unknown is null, and listed.
pub(super) fn output(object: Option<&Object>, block: &Block) -> Json {
    let Some(Object { value, private, .. }) = object else { return json!({ "state": null }) };
    let value = block.mark_sensitive(value);
    let shown = censored(&value);
    let mut output = json!({ "state": shown.to_json(block.ty()) });
    let sensitive = value.sensitive_paths().iter().map(|path| path.to_pointer()).collect();
    for (key, pointers) in [("unknown", Encoded::new(&shown, block.ty()).unknown), ("sensitive", sensitive)] {
        if !pointers.is_empty() {
            output[key] = pointers.into();
        }
    }
    if !private.is_empty() {
        output["private"] = hex::encode(private).into();
    }
    output
}

fn censored(value: &Value) -> Value {
    if value.is_sensitive() { Value::Null(value.ty()) } else { value.map_children(|_, child| censored(child)) }
}
