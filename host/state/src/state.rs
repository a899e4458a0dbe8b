//! The state in memory: which objects exist, and the root module's outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, ModuleAddr, ProviderAddr, ResourceAddr, Str, Value};

use crate::Record;

/// The fields of a JSON object that Bulkhead does not use, kept to be written back.
pub(crate) type Extra = serde_json::Map<String, serde_json::Value>;

/// All that one workspace has on record. A clone shares the records.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The root module's outputs.
    pub outputs: BTreeMap<Str, Output>,
    /// The blocks that have objects.
    pub resources: BTreeMap<(ModuleAddr, ResourceAddr), Resource>,
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    pub(crate) terraform_version: Option<String>,
    pub(crate) extra: Extra,
}

/// The objects of one `resource` or `data` block.
#[derive(Debug, Clone, PartialEq)]
pub struct Resource {
    /// The provider configuration that last managed them.
    pub provider: ProviderAddr,
    /// The current object of each instance.
    pub instances: BTreeMap<InstanceKey, Arc<Record>>,
    /// Objects that have been replaced but not yet deleted, each under the name it was given then.
    pub deposed: BTreeMap<(InstanceKey, Str), Arc<Record>>,
    pub(crate) extra: Extra,
}

/// One of the root module's outputs.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// Its value, marked as a whole if it is sensitive.
    pub value: Value,
    pub(crate) extra: Extra,
}

impl State {
    /// What tells this state's history from any other's. It is empty until the first write.
    pub fn lineage(&self) -> &str {
        &self.lineage
    }

    /// A number that every write raises.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Whether there are no objects and no outputs.
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.resources.values().all(Resource::is_empty)
    }

    /// The address of every instance that has an object, current or deposed, in order.
    pub fn addresses(&self) -> impl Iterator<Item = InstanceAddr> {
        self.resources.iter().flat_map(|((module, resource), stored)| {
            let mut keys: Vec<_> = stored.instances.keys().chain(stored.deposed.keys().map(|(key, _)| key)).collect();
            keys.sort();
            keys.dedup();
            let addr = |key: &InstanceKey| InstanceAddr {
                module: module.clone(),
                resource: resource.clone(),
                key: key.clone(),
            };
            keys.into_iter().map(addr)
        })
    }

    /// The objects of a block.
    pub fn resource(&self, module: &ModuleAddr, resource: &ResourceAddr) -> Option<&Resource> {
        self.resources.get(&(module.clone(), resource.clone()))
    }

    /// The current object of an instance.
    pub fn get(&self, addr: &InstanceAddr) -> Option<&Arc<Record>> {
        self.resource(&addr.module, &addr.resource)?.instances.get(&addr.key)
    }

    /// Records the current object of an instance, and `provider` as its block's.
    pub fn insert(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, record: Arc<Record>) {
        let block = (addr.module.clone(), addr.resource.clone());
        let resource = self.resources.entry(block).or_insert_with(|| Resource::new(provider.clone()));
        resource.provider.clone_from(provider);
        resource.instances.insert(addr.key.clone(), record);
    }

    /// Forgets the current object of an instance, and its block if that was the last.
    pub fn remove(&mut self, addr: &InstanceAddr) -> Option<Arc<Record>> {
        let block = (addr.module.clone(), addr.resource.clone());
        let resource = self.resources.get_mut(&block)?;
        let record = resource.instances.remove(&addr.key)?;
        if resource.is_empty() {
            self.resources.remove(&block);
        }
        Some(record)
    }

    /// Sets an output. One with any sensitive part is sensitive as a whole, since the format has
    /// only the one flag.
    pub fn set_output(&mut self, name: Str, value: &Value) {
        let value = value.without_sensitivity().sensitive_if(value.has_sensitive());
        let extra = self.outputs.remove(&name).map(|output| output.extra).unwrap_or_default();
        self.outputs.insert(name, Output { value, extra });
    }

    /// Whether writing this over `saved` would record nothing new.
    pub(crate) fn same_contents(&self, saved: &Self) -> bool {
        self.outputs == saved.outputs && self.resources == saved.resources
    }

    /// This state as the next one in the history of `saved`.
    pub(crate) fn succeeding(self, saved: &Self) -> Self {
        let lineage = if saved.lineage.is_empty() { uuid::Uuid::new_v4().to_string() } else { saved.lineage.clone() };
        Self { lineage, serial: saved.serial.saturating_add(1), ..self }
    }
}

impl Resource {
    pub(crate) fn new(provider: ProviderAddr) -> Self {
        Self { provider, instances: BTreeMap::new(), deposed: BTreeMap::new(), extra: Extra::new() }
    }

    /// Whether it has no objects, current or deposed.
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.deposed.is_empty()
    }
}
