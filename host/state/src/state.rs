//! The state in memory: which objects exist, and the root module's outputs.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, ModuleAddr, ProviderAddr, ResourceAddr, Str, Value};
use serde::{Deserialize, Serialize};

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
    /// Creates whose outcome is unknown. An instance has one of these or an object, never both.
    pub unsettled: BTreeMap<InstanceKey, Unsettled>,
    pub(crate) extra: Extra,
}

/// A create that may or may not have made an object.
#[derive(Debug, Clone, PartialEq)]
pub struct Unsettled {
    /// What can tell whether it did.
    pub clue: RecoveryKey,
    /// As much as is known of the object.
    pub record: Arc<Record>,
}

/// How to find out what became of a create.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoveryKey {
    /// The provider found the object's name free, so an object of that name is this one.
    Name,
    /// A request was sent with this idempotency token.
    Token(String),
    /// It was made, but another tool has written the state since, and only a person can tell why
    /// that lacks it.
    Overtaken,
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

    /// The same, or else what is known of the object that it may have.
    pub fn last_known(&self, addr: &InstanceAddr) -> Option<&Arc<Record>> {
        let resource = self.resource(&addr.module, &addr.resource)?;
        resource.instances.get(&addr.key).or_else(|| Some(&resource.unsettled.get(&addr.key)?.record))
    }

    /// The creates whose outcome is unknown, in order of address.
    pub fn unsettled(&self) -> impl Iterator<Item = (InstanceAddr, &ProviderAddr, &Unsettled)> {
        self.resources.iter().flat_map(|((module, resource), stored)| {
            stored.unsettled.iter().map(|(key, unsettled)| {
                let addr = InstanceAddr { module: module.clone(), resource: resource.clone(), key: key.clone() };
                (addr, &stored.provider, unsettled)
            })
        })
    }

    /// Records the current object of an instance, and `provider` as its block's.
    pub fn insert(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, record: Arc<Record>) {
        self.vacate(addr, provider).instances.insert(addr.key.clone(), record);
    }

    /// Records that an instance may have an object.
    pub fn insert_unsettled(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, unsettled: Unsettled) {
        self.vacate(addr, provider).unsettled.insert(addr.key.clone(), unsettled);
    }

    pub(crate) fn depose(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, name: &Str, record: Arc<Record>) {
        self.vacate(addr, provider).deposed.insert((addr.key.clone(), name.clone()), record);
    }

    pub(crate) fn dispose(&mut self, addr: &InstanceAddr, name: &Str) {
        let block = (addr.module.clone(), addr.resource.clone());
        let Some(resource) = self.resources.get_mut(&block) else { return };
        resource.deposed.remove(&(addr.key.clone(), name.clone()));
        if resource.is_empty() {
            self.resources.remove(&block);
        }
    }

    fn vacate(&mut self, addr: &InstanceAddr, provider: &ProviderAddr) -> &mut Resource {
        let block = (addr.module.clone(), addr.resource.clone());
        let resource = self.resources.entry(block).or_insert_with(|| Resource::new(provider.clone()));
        resource.provider.clone_from(provider);
        resource.instances.remove(&addr.key);
        resource.unsettled.remove(&addr.key);
        resource
    }

    /// Forgets the current object or unsettled create of an instance, and its block if that was the last.
    pub fn remove(&mut self, addr: &InstanceAddr) -> Option<Arc<Record>> {
        let block = (addr.module.clone(), addr.resource.clone());
        let resource = self.resources.get_mut(&block)?;
        let unsettled = resource.unsettled.remove(&addr.key).map(|unsettled| unsettled.record);
        let record = resource.instances.remove(&addr.key).or(unsettled)?;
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
        let (instances, deposed, unsettled, extra) = Default::default();
        Self { provider, instances, deposed, unsettled, extra }
    }

    /// All its objects: current, deposed and unsettled.
    pub fn records(&self) -> impl Iterator<Item = &Arc<Record>> {
        self.instances.values().chain(self.deposed.values()).chain(self.unsettled.values().map(|it| &it.record))
    }

    /// The same block with no objects.
    pub fn emptied(&self) -> Self {
        Self { extra: self.extra.clone(), ..Self::new(self.provider.clone()) }
    }

    /// Whether it has no objects, current, deposed or unsettled.
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.deposed.is_empty() && self.unsettled.is_empty()
    }
}
