//! The state's record of one object, which is the real thing that a resource instance manages.
//!
//! Attributes stay JSON text until a caller has the schema to read them with. Text takes little memory, and an object
//! that has not changed is written back byte for byte.

use std::fmt;
use std::sync::Arc;

use bulkhead_model::{Path, Step, Str, Type, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::FormatError;

/// The fields of a JSON object that Bulkhead does not use. They are kept so that they can be written back.
pub(crate) type ExtraFields = serde_json::Map<String, Json>;

/// Everything that the state records about one object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// Whether the object is damaged or unfinished, and so must be replaced.
    pub tainted: bool,
    /// The version of the schema that the attributes follow.
    pub schema_version: u64,
    /// The provider's private data, which Bulkhead does not interpret.
    pub private: Vec<u8>,
    /// The addresses of the resources that must outlive the object, such as `local_file.a`.
    pub dependencies: Arc<[Str]>,
    /// Whether the object is deleted only after its replacement is created and its dependents are updated.
    pub create_before_destroy: bool,
    /// The resource identity, by which the server knows the object.
    pub identity: Option<Json>,
    /// The version of the schema that `identity` follows.
    pub identity_schema_version: Option<u64>,
    pub(crate) attributes: Option<RawJson>,
    pub(crate) sensitive_attributes: Option<RawJson>,
    pub(crate) extra_fields: ExtraFields,
}

/// JSON text that has been checked for syntax and nothing more.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct RawJson(Box<RawValue>);

/// A view of an object's attributes that reads only `id`.
#[derive(Deserialize)]
struct IdAttribute {
    id: String,
}

impl Record {
    /// Returns the attributes as JSON, for the caller to decode with the provider's schema.
    pub fn attributes(&self) -> Result<Json, FormatError> {
        let Some(attributes) = &self.attributes else { return Err(FormatError::NoAttributes) };
        serde_json::from_str(attributes.text()).map_err(|error| FormatError::Invalid(format!("`attributes`: {error}")))
    }

    /// Returns the `id` attribute, which most providers import by, unless it is missing or sensitive.
    pub fn id(&self) -> Option<String> {
        let sensitive_paths = self.sensitive_paths().ok()?;
        if sensitive_paths.iter().any(overlaps_id) {
            return None;
        }
        let attributes = self.attributes.as_ref()?;
        let IdAttribute { id } = serde_json::from_str(attributes.text()).ok()?;
        Some(id)
    }

    /// Returns whether OpenTofu has recorded `lifecycle { destroy = false }`, so that the object must never be deleted.
    pub fn skips_destroy(&self) -> bool {
        self.extra_fields.get("skip_destroy") == Some(&Json::Bool(true))
    }

    /// Returns the paths of the sensitive attributes.
    pub fn sensitive_paths(&self) -> Result<Vec<Path>, FormatError> {
        let Some(sensitive_attributes) = &self.sensitive_attributes else { return Ok(Vec::new()) };
        let paths: Vec<Vec<Json>> = serde_json::from_str(sensitive_attributes.text())
            .map_err(|error| FormatError::Invalid(format!("`sensitive_attributes`: {error}")))?;
        Ok(paths.iter().map(|steps| path_from_json(steps)).collect())
    }

    /// Stores `value`, of type `ty`, and the paths of its sensitive parts.
    ///
    /// Stored text with the same meaning is left as it is, so that another tool's layout does not count as a change.
    pub fn set_value(&mut self, value: &Value, ty: &Type) {
        let attributes = value.to_json(ty);
        let has_same_attributes = self.attributes().is_ok_and(|stored| stored == attributes);
        if !has_same_attributes {
            self.attributes = Some(RawJson::new(&attributes));
        }

        let paths = sorted_and_unique(value.all_sensitive_paths());
        let has_same_paths = self.sensitive_paths().is_ok_and(|stored| sorted_and_unique(stored) == paths);
        if !has_same_paths {
            let paths: Json = paths.iter().map(path_to_json).collect();
            self.sensitive_attributes = Some(RawJson::new(&paths));
        }
    }
}

/// Returns whether `path` leads to the whole object, to its `id` attribute, or into that attribute.
fn overlaps_id(path: &Path) -> bool {
    match path.steps() {
        [] => true,
        [Step::Attribute(name), ..] => &**name == "id",
        _ => false,
    }
}

fn sorted_and_unique(mut paths: Vec<Path>) -> Vec<Path> {
    paths.sort();
    paths.dedup();
    paths
}

/// Reads a sensitive path. The path ends before a step that cannot be followed, such as a step into a set, which makes
/// that whole set sensitive.
fn path_from_json(steps: &[Json]) -> Path {
    steps.iter().map_while(step_from_json).collect()
}

fn step_from_json(step: &Json) -> Option<Step> {
    match step["type"].as_str()? {
        "get_attr" => Some(Step::Attribute(step["value"].as_str()?.into())),
        "index" => match &step["value"]["value"] {
            Json::String(key) => Some(Step::Key(key.as_str().into())),
            index => Some(Step::Index(index.as_u64()?.try_into().ok()?)),
        },
        _ => None,
    }
}

fn path_to_json(path: &Path) -> Json {
    path.steps().iter().map(step_to_json).collect()
}

fn step_to_json(step: &Step) -> Json {
    match step {
        Step::Attribute(name) => json!({ "type": "get_attr", "value": name }),
        Step::Key(key) => json!({ "type": "index", "value": { "type": "string", "value": key } }),
        Step::Index(index) => json!({ "type": "index", "value": { "type": "number", "value": index } }),
    }
}

impl RawJson {
    fn new(json: &Json) -> Self {
        Self(serde_json::value::to_raw_value(json).expect("a JSON value can always be written as JSON"))
    }

    fn text(&self) -> &str {
        self.0.get()
    }
}

impl PartialEq for RawJson {
    fn eq(&self, other: &Self) -> bool {
        self.text() == other.text()
    }
}

impl Eq for RawJson {}

/// Shows only the fields that cannot be sensitive.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("tainted", &self.tainted)
            .field("schema_version", &self.schema_version)
            .field("dependencies", &self.dependencies)
            .finish_non_exhaustive()
    }
}
