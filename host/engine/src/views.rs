//! Resources that are views of one real object, as a queue and the resource for its policy are.
//!
//! They have one provider and one id. What is sensitive in one of them, the others may read back.

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use bulkhead_model::schema::{Block, Presence};
use bulkhead_model::{Path, Step, Str, Value};
use bulkhead_state::{Record, State};

use crate::Schema;

/// The stored objects, by provider and resource type.
pub(crate) struct Views(HashMap<String, HashMap<Str, View>>);

#[derive(Default)]
struct View {
    records: Vec<Arc<Record>>,
    /// The names of the sensitive attributes, by id. It takes parsing each record, and few plans ask.
    sensitive: OnceLock<HashMap<String, Vec<Str>>>,
}

impl Views {
    pub(crate) fn of(state: &State) -> Self {
        let mut views: HashMap<_, HashMap<_, View>> = HashMap::new();
        for ((_, resource), stored) in &state.resources {
            let types = views.entry(stored.provider.type_name().to_owned()).or_default();
            types.entry(resource.type_name.clone()).or_default().records.extend(stored.records().cloned());
        }
        Self(views)
    }

    /// `object` with a mark on each attribute that it can leave to another view, and that is sensitive there.
    pub(crate) fn mark(&self, schema: &Schema, object: &Value) -> Value {
        let (block, types) = (&schema.block, self.0.get(schema.provider.name()).into_iter().flatten());
        let can_leave_any = || block.attributes().keys().any(|name| can_be_left(block, name));
        let others = types.filter(|(type_name, _)| **type_name != schema.type_name && can_leave_any());
        let names = others.filter_map(|(_, view)| view.sensitive().get(object.field("id").as_str()?)).flatten();
        let shared = names.filter(|name| can_be_left(block, name));
        object.with_sensitive_paths(&shared.cloned().map(Path::attribute).collect::<Vec<_>>())
    }
}

impl View {
    fn sensitive(&self) -> &HashMap<String, Vec<Str>> {
        self.sensitive.get_or_init(|| {
            let mut by_id: HashMap<_, Vec<_>> = HashMap::new();
            for record in &self.records {
                let paths = record.sensitive_paths().unwrap_or_default();
                let Some(id) = paths.first().and_then(|_| record.id()) else { continue };
                let names = by_id.entry(id).or_default();
                names.extend(paths.iter().filter_map(|path| match path.steps().first()? {
                    Step::Attribute(name) => Some(name.clone()),
                    _ => None,
                }));
                names.sort_unstable();
                names.dedup();
            }
            by_id
        })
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
