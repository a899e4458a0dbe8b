//! One object as the state holds it.
//!
//! Attributes stay JSON text until somebody has the schema to read them with. That is small, and an
//! object that nobody changed is written back to the byte.

use std::fmt;
use std::sync::Arc;

use bulkhead_model::{Path, Step, Str, Type, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value as Json, json};

use crate::FormatError;
use crate::state::Extra;

/// What is known about one object.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Record {
    /// Whether it is damaged or unfinished, and so must be replaced.
    pub tainted: bool,
    /// The version of the schema that its attributes follow.
    pub schema_version: u64,
    /// The provider's own notes.
    pub private: Vec<u8>,
    /// The blocks that must outlive it, such as `local_file.a`.
    pub dependencies: Arc<[Str]>,
    /// Whether its replacement, and updates to what refers to it, come before its deletion.
    pub create_before_destroy: bool,
    /// What identifies it to its server.
    pub identity: Option<Json>,
    /// The version of the schema that `identity` follows.
    pub identity_schema_version: Option<u64>,
    pub(crate) attributes: Option<Text>,
    pub(crate) sensitive_attributes: Option<Text>,
    pub(crate) extra: Extra,
}

/// JSON that has been checked for syntax and nothing more.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Text(Box<RawValue>);

/// Attributes, of which only one is read.
#[derive(Deserialize)]
struct Identified {
    id: String,
}

impl Record {
    /// The attributes, for the provider's schema to make sense of.
    pub fn attributes(&self) -> Result<Json, FormatError> {
        let Some(Text(text)) = &self.attributes else { return Err(FormatError::NoAttributes) };
        serde_json::from_str(text.get()).map_err(|error| FormatError::Invalid(format!("`attributes`: {error}")))
    }

    /// Its `id`, which is what most providers import by, if it has one that is not sensitive.
    pub fn id(&self) -> Option<String> {
        let is_hidden = self.sensitive_paths().ok()?.iter().any(|path| match path.steps() {
            [Step::Attribute(name), ..] => &**name == "id",
            steps => steps.is_empty(),
        });
        let Identified { id } = serde_json::from_str(self.attributes.as_ref()?.0.get()).ok()?;
        Some(id).filter(|_| !is_hidden)
    }

    /// Whether OpenTofu has recorded `lifecycle { destroy = false }` for it, so that it must never be deleted.
    pub fn skips_destroy(&self) -> bool {
        self.extra.get("skip_destroy") == Some(&Json::Bool(true))
    }

    /// Where the attributes are sensitive.
    pub fn sensitive_paths(&self) -> Result<Vec<Path>, FormatError> {
        let Some(Text(text)) = &self.sensitive_attributes else { return Ok(Vec::new()) };
        let paths: Vec<Vec<Json>> = serde_json::from_str(text.get())
            .map_err(|error| FormatError::Invalid(format!("`sensitive_attributes`: {error}")))?;
        // A step that we cannot follow, as into a set, makes all that it leads into sensitive.
        Ok(paths.iter().map(|steps| steps.iter().map_while(read_step).collect()).collect())
    }

    /// Stores `value`, of type `ty`, and where it is sensitive. Text that already says the same is
    /// left as it is, so that another tool's way of writing it does not count as a change.
    pub fn set_value(&mut self, value: &Value, ty: &Type) {
        let attributes = value.to_json(ty);
        if !self.attributes().is_ok_and(|stored| stored == attributes) {
            self.attributes = Some(Text::new(&attributes));
        }
        let paths = sorted(value.all_sensitive_paths());
        if !self.sensitive_paths().is_ok_and(|stored| sorted(stored) == paths) {
            let paths = paths.iter().map(|path| path.steps().iter().map(write_step).collect::<Json>());
            self.sensitive_attributes = Some(Text::new(&paths.collect()));
        }
    }
}

fn sorted(mut paths: Vec<Path>) -> Vec<Path> {
    paths.sort();
    paths.dedup();
    paths
}

fn read_step(step: &Json) -> Option<Step> {
    match (step["type"].as_str()?, &step["value"], &step["value"]["value"]) {
        ("get_attr", Json::String(name), _) => Some(Step::Attribute(name.as_str().into())),
        ("index", _, Json::String(key)) => Some(Step::Key(key.as_str().into())),
        ("index", _, index) => Some(Step::Index(index.as_u64()?.try_into().ok()?)),
        _ => None,
    }
}

fn write_step(step: &Step) -> Json {
    match step {
        Step::Attribute(name) => json!({ "type": "get_attr", "value": name }),
        Step::Key(key) => json!({ "type": "index", "value": { "type": "string", "value": key } }),
        Step::Index(index) => json!({ "type": "index", "value": { "type": "number", "value": index } }),
    }
}

impl Text {
    fn new(json: &Json) -> Self {
        Self(serde_json::value::to_raw_value(json).expect("a JSON value can always be written as JSON"))
    }
}

impl PartialEq for Text {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

impl Eq for Text {}

/// Leaves out whatever could be sensitive.
impl fmt::Debug for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("tainted", &self.tainted)
            .field("schema_version", &self.schema_version)
            .field("dependencies", &self.dependencies)
            .finish_non_exhaustive()
    }
}
