//! Attributes that two resource types both read, as `aws_sqs_queue` and `aws_sqs_queue_policy` do a queue's `policy`.
//!
//! Two resources that share an attribute have the same provider and the same id. A value that is sensitive in one
//! resource may be read back by the other.

use std::collections::HashMap;
use std::sync::OnceLock;

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Step, Str, Value};

/// What the state records about the sensitive parts of one object.
pub trait StoredMarks {
    /// Returns the object's `id` attribute, if it has one.
    fn id(&self) -> Option<String>;

    /// Returns the paths of the object's sensitive parts.
    fn sensitive_paths(&self) -> Vec<Path>;
}

/// The objects in a state, by the name of their provider and then by their resource type.
pub struct SharedAttributes<S>(HashMap<String, HashMap<Str, ObjectsOfType<S>>>);

struct ObjectsOfType<S> {
    objects: Vec<S>,
    /// The names of the sensitive attributes, by object id. They are found on first use, because that means parsing
    /// each object, and few plans need them.
    sensitive_attributes: OnceLock<HashMap<String, Vec<Str>>>,
}

impl<S> Default for SharedAttributes<S> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<S: StoredMarks> SharedAttributes<S> {
    /// Adds stored `objects` of one resource type.
    pub fn add(&mut self, provider: &str, type_name: &Str, objects: impl Iterator<Item = S>) {
        let types = self.0.entry(provider.to_owned()).or_default();
        let empty = || ObjectsOfType { objects: Vec::new(), sensitive_attributes: OnceLock::new() };
        types.entry(type_name.clone()).or_insert_with(empty).objects.extend(objects);
    }

    /// Marks each attribute of `object` that another resource may manage, and that is sensitive there.
    pub fn mark(&self, provider: &str, type_name: &str, block: &Block, object: &Value) -> Value {
        let Some(types) = self.0.get(provider) else { return object.clone() };
        let Some(id) = object.field("id").as_str() else { return object.clone() };
        let mut paths = Vec::new();
        for (other_type, objects) in types {
            if &**other_type == type_name
                || !block.attributes().keys().any(|name| is_optional_and_computed(block, name))
            {
                continue;
            }
            let Some(names) = objects.sensitive_attributes().get(id) else { continue };
            for name in names {
                if is_optional_and_computed(block, name) {
                    paths.push(Path::attribute(name.clone()));
                }
            }
        }
        object.with_sensitive_paths(&paths)
    }
}

impl<S: StoredMarks> ObjectsOfType<S> {
    fn sensitive_attributes(&self) -> &HashMap<String, Vec<Str>> {
        self.sensitive_attributes.get_or_init(|| {
            let mut by_id: HashMap<String, Vec<Str>> = HashMap::new();
            for object in &self.objects {
                let paths = object.sensitive_paths();
                if paths.is_empty() {
                    continue;
                }
                let Some(id) = object.id() else { continue };
                let names = by_id.entry(id).or_default();
                for path in &paths {
                    if let Some(Step::Attribute(name)) = path.steps().first() {
                        names.push(name.clone());
                    }
                }
                names.sort_unstable();
                names.dedup();
            }
            by_id
        })
    }
}

/// Returns `config` with a mark on each attribute that it leaves to the server and that is sensitive in `prior`.
///
/// The server still has the prior values of those attributes, so they stay sensitive.
pub fn with_prior_marks(block: &Block, prior: &Value, config: &Value) -> Value {
    let mut paths = Vec::new();
    for (name, prior_value) in prior.fields().into_iter().flatten() {
        if prior_value.is_sensitive() && is_optional_and_computed(block, name) && config.field(name).is_null() {
            paths.push(Path::attribute(name.clone()));
        }
    }
    config.with_sensitive_paths(&paths)
}

/// Returns whether a configuration can leave the attribute to the server, or to another resource.
fn is_optional_and_computed(block: &Block, name: &str) -> bool {
    block.attributes().get(name).is_some_and(|attribute| attribute.presence == Presence::OptionalComputed)
}
