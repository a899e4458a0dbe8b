//! `show -json` of a state, and the tree of modules that a plan's values have too.

use std::collections::{BTreeMap, BTreeSet};

use bulkhead_engine::Stored;
use bulkhead_model::{InstanceAddr, ModuleAddr, Str, Value};
use bulkhead_state::State;
use serde_json::{Value as Json, json};

use super::change::{instance, stored_outputs};
use super::{TERRAFORM_VERSION, described, unless_empty, value, with};

/// One object, as it is or as it will be.
pub(super) struct Object<'a> {
    pub(super) addr: &'a InstanceAddr,
    pub(super) deposed: Option<&'a Str>,
    pub(super) provider: &'a str,
    pub(super) schema_version: u64,
    pub(super) value: &'a Value,
}

/// A state, whose `objects` have been read with their schemas.
pub fn state(state: &State, objects: &[Stored]) -> Json {
    document(state, objects.iter().map(|stored| Object::stored(state, stored)))
}

/// The outputs of `state` with `objects` in place of its own.
pub(super) fn document<'a>(state: &State, objects: impl Iterator<Item = Object<'a>>) -> Json {
    let entries: Vec<_> = objects.map(|object| (&object.addr.module, object.entry_in(state))).collect();
    if entries.is_empty() && state.outputs.is_empty() {
        return json!({ "format_version": "1.0" });
    }
    let outputs = stored_outputs(state).map(|(name, value)| (&**name, described(value)));
    json!({ "format_version": "1.0", "terraform_version": TERRAFORM_VERSION, "values": values(outputs, entries) })
}

/// Outputs, and entries that are sorted into their modules.
pub(super) fn values<'a>(
    outputs: impl Iterator<Item = (&'a str, Json)>,
    entries: impl IntoIterator<Item = (&'a ModuleAddr, Json)>,
) -> Json {
    let mut modules = Modules::default();
    for (module, entry) in entries {
        modules.entries.entry(module.clone()).or_default().push(entry);
        for depth in 0..module.0.len() {
            let [caller, called] = [depth, depth + 1].map(|depth| ModuleAddr(module.0[..depth].to_vec()));
            modules.children.entry(caller).or_default().insert(called);
        }
    }
    let outputs = Some(outputs.collect()).filter(|outputs| *outputs != json!({}));
    with(json!({ "root_module": modules.take(&ModuleAddr::default()) }), [("outputs", outputs)])
}

#[derive(Default)]
struct Modules {
    entries: BTreeMap<ModuleAddr, Vec<Json>>,
    children: BTreeMap<ModuleAddr, BTreeSet<ModuleAddr>>,
}

impl Modules {
    fn take(&mut self, module: &ModuleAddr) -> Json {
        let children = self.children.remove(module).unwrap_or_default();
        let fields = [
            ("address", (!module.is_root()).then(|| module.to_string().into())),
            ("resources", self.entries.remove(module).map(Json::from)),
            ("child_modules", unless_empty(children.iter().map(|child| self.take(child)))),
        ];
        with(json!({}), fields)
    }
}

impl<'a> Object<'a> {
    pub(super) fn stored(state: &'a State, Stored { addr, deposed, value, schema, .. }: &'a Stored) -> Self {
        Self {
            addr,
            deposed: deposed.as_ref(),
            provider: provider_of(state, addr),
            schema_version: schema.version,
            value,
        }
    }

    pub(super) fn entry(&self) -> Json {
        let mut entry = instance(self.addr, self.provider, ("deposed_key", self.deposed));
        entry["schema_version"] = self.schema_version.into();
        entry["values"] = value::known(self.value);
        entry["sensitive_values"] = value::sensitive(self.value);
        entry
    }

    /// The entry, with what else `state` has on record.
    fn entry_in(&self, state: &State) -> Json {
        let InstanceAddr { module, resource, key } = self.addr;
        let record = match self.deposed {
            Some(name) => state.resource(module, resource).and_then(|it| it.deposed.get(&(key.clone(), name.clone()))),
            None => state.get(self.addr),
        };
        let dependencies = record.and_then(|record| unless_empty(record.dependencies.iter().map(|name| json!(name))));
        let tainted = record.filter(|record| record.tainted).map(|_| true.into());
        with(self.entry(), [("depends_on", dependencies), ("tainted", tainted)])
    }
}

pub(super) fn provider_of<'a>(state: &'a State, addr: &InstanceAddr) -> &'a str {
    state.resource(&addr.module, &addr.resource).map_or("", |stored| &stored.provider.source)
}
