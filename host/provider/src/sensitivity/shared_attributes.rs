//! Attributes that two resource types both read, as `aws_sqs_queue` and `aws_sqs_queue_policy` do a queue's `policy`.
//!
//! Such resources have one provider and one id. What is sensitive in one of them, the other may read back.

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
    /// The names of the sensitive attributes, by id. Finding them means parsing each object, and few plans ask.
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
        let none_yet = || ObjectsOfType { objects: Vec::new(), sensitive_attributes: OnceLock::new() };
        types.entry(type_name.clone()).or_insert_with(none_yet).objects.extend(objects);
    }

    /// Marks each attribute of `object` that another resource may manage, and that is sensitive there.
    pub fn mark(&self, provider: &str, type_name: &str, block: &Block, object: &Value) -> Value {
        let (Some(types), Some(id)) = (self.0.get(provider), object.field("id").as_str()) else {
            return object.clone();
        };
        let mut paths = Vec::new();
        for (other_type, objects) in types {
            if &**other_type == type_name || !block.attributes().keys().any(|name| can_be_left(block, name)) {
                continue;
            }
            for name in objects.sensitive_attributes().get(id).into_iter().flatten() {
                if can_be_left(block, name) {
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

/// `config` with the marks of `prior` on what it leaves to the server, since that still has those values.
pub fn keeping_marks(block: &Block, prior: &Value, config: &Value) -> Value {
    let is_left = |name: &Str| can_be_left(block, name) && config.field(name).is_null();
    let marked = prior.fields().into_iter().flatten().filter(|(name, value)| value.is_sensitive() && is_left(name));
    config.with_sensitive_paths(&marked.map(|(name, _)| Path::attribute(name.clone())).collect::<Vec<_>>())
}

/// Says whether a configuration can leave the attribute to the server, or to another resource.
fn can_be_left(block: &Block, name: &str) -> bool {
    block.attributes().get(name).is_some_and(|attribute| attribute.presence == Presence::OptionalComputed)
}
