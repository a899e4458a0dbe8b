//! The document that `show -json` prints for a state. A plan's document uses the same form for its values.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_engine::Stored;
use bulkhead_model::{InstanceAddr, ModuleAddr, Str, Value};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::change::instance_fields;
use super::value::{known_parts, sensitive_mask};
use super::{TERRAFORM_VERSION, described, set_unless_empty};

/// One object of a resource instance, as it is or as it will be.
pub(super) struct ResourceObject<'a> {
    pub(super) addr: &'a InstanceAddr,
    pub(super) deposed: Option<&'a Str>,
    pub(super) provider: &'a str,
    pub(super) schema_version: u64,
    pub(super) value: &'a Value,
}

/// Returns the document for a state, whose `objects` have been read with their schemas.
pub fn state(state: &State, objects: &[Stored]) -> Json {
    state_document(state, objects.iter().map(|stored| ResourceObject::from_state(state, stored)))
}

/// Returns the document for `state`, with `objects` in place of its own.
pub(super) fn state_document<'a>(state: &State, objects: impl Iterator<Item = ResourceObject<'a>>) -> Json {
    let entries: Vec<_> = objects.map(|object| (&object.addr.module, object.to_json_with_metadata(state))).collect();
    if entries.is_empty() && state.outputs.is_empty() {
        return json!({ "format_version": "1.0" });
    }
    let outputs = state.outputs.iter().map(|(name, output)| (&**name, described(&output.value))).collect();
    json!({
        "format_version": "1.0",
        "terraform_version": TERRAFORM_VERSION,
        "values": values_representation(outputs, entries),
    })
}

/// Returns what Terraform's documentation calls a values representation: the `outputs`, and a tree of modules that
/// holds the `entries` of their objects.
pub(super) fn values_representation(outputs: Json, entries: Vec<(&ModuleAddr, Json)>) -> Json {
    let mut tree = ModuleTree::default();
    for (module, entry) in entries {
        tree.insert(module, entry);
    }
    let mut values = json!({ "root_module": tree.take_module(&ModuleAddr::default()) });
    set_unless_empty(&mut values, "outputs", outputs);
    values
}

/// The entries of objects, sorted into their module instances.
#[derive(Default)]
struct ModuleTree {
    entries: BTreeMap<ModuleAddr, Vec<Json>>,
    children: BTreeMap<ModuleAddr, BTreeSet<ModuleAddr>>,
}

impl ModuleTree {
    /// Adds `entry` to `module`, and links that module to the root through each of its ancestors.
    fn insert(&mut self, module: &ModuleAddr, entry: Json) {
        self.entries.entry(module.clone()).or_default().push(entry);
        for depth in 0..module.0.len() {
            let parent = ModuleAddr(module.0[..depth].to_vec());
            let child = ModuleAddr(module.0[..=depth].to_vec());
            self.children.entry(parent).or_default().insert(child);
        }
    }

    /// Removes `module` and its descendants from the tree, and returns them as JSON.
    fn take_module(&mut self, module: &ModuleAddr) -> Json {
        let mut json = json!({});
        if !module.is_root() {
            json["address"] = module.to_string().into();
        }
        if let Some(entries) = self.entries.remove(module) {
            json["resources"] = entries.into();
        }
        if let Some(children) = self.children.remove(module) {
            json["child_modules"] = children.iter().map(|child| self.take_module(child)).collect();
        }
        json
    }
}

impl<'a> ResourceObject<'a> {
    pub(super) fn from_state(state: &'a State, stored: &'a Stored) -> Self {
        Self {
            addr: &stored.addr,
            deposed: stored.deposed.as_ref(),
            provider: provider_of(state, &stored.addr),
            schema_version: stored.schema.version,
            value: &stored.value,
        }
    }

    /// Returns the object's entry in a module's list of resources.
    pub(super) fn to_json(&self) -> Json {
        let mut entry = instance_fields(self.addr, self.provider);
        if let Some(key) = self.deposed {
            entry["deposed_key"] = json!(key);
        }
        entry["schema_version"] = self.schema_version.into();
        entry["values"] = known_parts(self.value);
        entry["sensitive_values"] = sensitive_mask(self.value);
        entry
    }

    /// Returns the object's entry, with its dependencies and whether it is tainted, as `state` records them.
    fn to_json_with_metadata(&self, state: &State) -> Json {
        let InstanceAddr { module, resource, key } = self.addr;
        let record = match self.deposed {
            Some(deposed_key) => state
                .resource(module, resource)
                .and_then(|stored| stored.deposed.get(&(key.clone(), deposed_key.clone()))),
            None => state.get(self.addr),
        };
        let mut entry = self.to_json();
        if let Some(record) = record {
            set_unless_empty(&mut entry, "depends_on", record.dependencies.iter().map(|name| json!(name)).collect());
            if record.tainted {
                entry["tainted"] = true.into();
            }
        }
        entry
    }
}

/// Returns the source address of the provider that `state` records for `addr`, or an empty string if it has none.
pub(super) fn provider_of<'a>(state: &'a State, addr: &InstanceAddr) -> &'a str {
    match state.resource(&addr.module, &addr.resource) {
        Some(resource) => &resource.provider.source,
        None => "",
    }
}
