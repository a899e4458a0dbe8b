//! Resources that are views of one real object, as a queue and the resource for its policy are.
//!
//! They have one provider and one id. What is sensitive in one of them, the others may read back.

use std::collections::HashMap;

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Step, Str, Value};
use bulkhead_state::State;

use crate::Schema;

/// By provider and id: each resource type that has sensitive attributes there, and their names.
pub(crate) struct Views(HashMap<(String, String), Vec<(Str, Str)>>);

impl Views {
    pub(crate) fn of(state: &State) -> Self {
        let mut views: HashMap<_, Vec<_>> = HashMap::new();
        for ((_, resource), stored) in &state.resources {
            for record in stored.records() {
                let paths = record.sensitive_paths().unwrap_or_default();
                let Some(id) = paths.first().and_then(|_| record.id()) else { continue };
                let names = paths.iter().filter_map(|path| match path.steps().first()? {
                    Step::Attribute(name) => Some((resource.type_name.clone(), name.clone())),
                    _ => None,
                });
                let all = views.entry((stored.provider.type_name().to_owned(), id)).or_default();
                all.extend(names);
                all.sort_unstable();
                all.dedup();
            }
        }
        Self(views)
    }

    /// `object` with a mark on each attribute that it can leave to another view, and that is sensitive there.
    pub(crate) fn mark(&self, schema: &Schema, object: &Value) -> Value {
        let key = object.field("id").as_str().map(|id| (schema.provider.name().to_owned(), id.to_owned()));
        let others = key.and_then(|key| self.0.get(&key)).into_iter().flatten();
        let shared = others.filter(|(owner, name)| *owner != schema.type_name && can_be_left(&schema.block, name));
        object.with_sensitive_paths(&shared.map(|(_, name)| Path::attribute(name.clone())).collect::<Vec<_>>())
    }
}

/// `config` with the marks of `prior` on what it leaves to the server, since that still has those values.
pub(crate) fn keeping_marks(block: &Block, prior: &Value, config: &Value) -> Value {
    let is_left = |name: &Str| can_be_left(block, name) && config.field(name).is_null();
    let marked = prior.fields().into_iter().flatten().filter(|(name, value)| value.is_sensitive() && is_left(name));
    config.with_sensitive_paths(&marked.map(|(name, _)| Path::attribute(name.clone())).collect::<Vec<_>>())
}

fn can_be_left(block: &Block, name: &str) -> bool {
    block.attributes().get(name).is_some_and(|attribute| attribute.presence == Presence::OptionalComputed)
}
