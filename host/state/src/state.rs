//! The state in memory: the objects that exist, and the root module's outputs.
//!
//! Beside what Terraform records, it holds *unsettled creates*: creates that were sent and whose result is not known.

use std::collections::BTreeMap;
use std::sync::Arc;

use bulkhead_model::{InstanceAddr, InstanceKey, ModuleAddr, ProviderAddr, ResourceAddr, Str, Value};
use serde::{Deserialize, Serialize};

use crate::Record;
use crate::record::ExtraFields;

/// The state of one workspace. A clone shares the records with the original.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// The root module's outputs.
    pub outputs: BTreeMap<Str, Output>,
    /// The resources that have objects.
    pub resources: BTreeMap<(ModuleAddr, ResourceAddr), Resource>,
    pub(crate) lineage: String,
    pub(crate) serial: u64,
    pub(crate) terraform_version: Option<String>,
    pub(crate) extra_fields: ExtraFields,
}

/// The objects of one `resource` or `data` block.
#[derive(Debug, Clone, PartialEq)]
pub struct Resource {
    /// The provider configuration that last managed the objects.
    pub provider: ProviderAddr,
    /// The current object of each instance.
    pub instances: BTreeMap<InstanceKey, Arc<Record>>,
    /// The objects that have been replaced but not yet deleted, by instance key and deposed key.
    pub deposed: BTreeMap<(InstanceKey, Str), Arc<Record>>,
    /// The creates whose result is not known. An instance has either one of these or a current object, never both.
    pub unsettled: BTreeMap<InstanceKey, Unsettled>,
    pub(crate) extra_fields: ExtraFields,
}

/// A create that was sent, and may or may not have made an object.
#[derive(Debug, Clone, PartialEq)]
pub struct Unsettled {
    /// The way to find out whether the object exists.
    pub recovery_key: RecoveryKey,
    /// The part of the object that is known so far.
    pub record: Arc<Record>,
}

/// The way to find out whether an unsettled create made an object.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RecoveryKey {
    /// The provider saw that the object's name was free, so an object with that name comes from this create.
    Name,
    /// The request was sent with this idempotency token, so it can be repeated.
    Token(String),
    /// Another tool has written the state since the create, and only a person can tell why the state lacks the object.
    Overtaken,
}

/// One of the root module's outputs.
#[derive(Debug, Clone, PartialEq)]
pub struct Output {
    /// The output's value. If the output is sensitive, the value is marked as a whole.
    pub value: Value,
    pub(crate) extra_fields: ExtraFields,
}

impl State {
    /// Returns the lineage, which tells this state's history from any other's. It is empty until the first write.
    pub fn lineage(&self) -> &str {
        &self.lineage
    }

    /// Returns the serial, which every write raises.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// Returns whether the state has no objects and no outputs.
    pub fn is_empty(&self) -> bool {
        self.outputs.is_empty() && self.resources.values().all(Resource::is_empty)
    }

    /// Returns the address of every instance that has a current or a deposed object, in order.
    pub fn addresses(&self) -> impl Iterator<Item = InstanceAddr> {
        self.resources.iter().flat_map(|((module, resource_addr), resource)| {
            resource.keys_with_objects().into_iter().map(|key| instance_addr(module, resource_addr, key))
        })
    }

    /// Returns the objects of a resource.
    pub fn resource(&self, module: &ModuleAddr, resource: &ResourceAddr) -> Option<&Resource> {
        self.resources.get(&(module.clone(), resource.clone()))
    }

    /// Returns the current object of an instance.
    pub fn get(&self, addr: &InstanceAddr) -> Option<&Arc<Record>> {
        self.resource(&addr.module, &addr.resource)?.instances.get(&addr.key)
    }

    /// Returns the current object of an instance, or else the record of its unsettled create.
    pub fn last_known(&self, addr: &InstanceAddr) -> Option<&Arc<Record>> {
        let resource = self.resource(&addr.module, &addr.resource)?;
        if let Some(record) = resource.instances.get(&addr.key) {
            return Some(record);
        }
        let unsettled = resource.unsettled.get(&addr.key)?;
        Some(&unsettled.record)
    }

    /// Returns the unsettled creates, in order of address.
    pub fn unsettled(&self) -> impl Iterator<Item = (InstanceAddr, &ProviderAddr, &Unsettled)> {
        self.resources.iter().flat_map(|((module, resource_addr), resource)| {
            resource.unsettled.iter().map(|(key, unsettled)| {
                let addr = instance_addr(module, resource_addr, key);
                (addr, &resource.provider, unsettled)
            })
        })
    }

    /// Records the current object of an instance, and `provider` as the provider of its resource.
    pub fn insert(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, record: Arc<Record>) {
        let resource = self.clear_instance(addr, provider);
        resource.instances.insert(addr.key.clone(), record);
    }

    /// Records that an instance may have an object.
    pub fn insert_unsettled(&mut self, addr: &InstanceAddr, provider: &ProviderAddr, unsettled: Unsettled) {
        let resource = self.clear_instance(addr, provider);
        resource.unsettled.insert(addr.key.clone(), unsettled);
    }

    /// Records `record` as a deposed object of an instance, which is left with no current object.
    pub(crate) fn depose(
        &mut self,
        addr: &InstanceAddr,
        provider: &ProviderAddr,
        deposed_key: &Str,
        record: Arc<Record>,
    ) {
        let resource = self.clear_instance(addr, provider);
        resource.deposed.insert((addr.key.clone(), deposed_key.clone()), record);
    }

    /// Forgets a deposed object, and its resource too if that has no other object.
    pub(crate) fn remove_deposed(&mut self, addr: &InstanceAddr, deposed_key: &Str) {
        let resource_key = resource_key(addr);
        let Some(resource) = self.resources.get_mut(&resource_key) else { return };
        resource.deposed.remove(&(addr.key.clone(), deposed_key.clone()));
        if resource.is_empty() {
            self.resources.remove(&resource_key);
        }
    }

    /// Removes the current object or the unsettled create of an instance. Returns the instance's resource, which is
    /// added if it is missing, with `provider` as its provider.
    fn clear_instance(&mut self, addr: &InstanceAddr, provider: &ProviderAddr) -> &mut Resource {
        let resource = self.resources.entry(resource_key(addr)).or_insert_with(|| Resource::new(provider.clone()));
        resource.provider.clone_from(provider);
        resource.instances.remove(&addr.key);
        resource.unsettled.remove(&addr.key);
        resource
    }

    /// Forgets the current object or the unsettled create of an instance, and its resource too if that has no other
    /// object. Returns the record that was removed.
    pub fn remove(&mut self, addr: &InstanceAddr) -> Option<Arc<Record>> {
        let resource_key = resource_key(addr);
        let resource = self.resources.get_mut(&resource_key)?;
        let unsettled = resource.unsettled.remove(&addr.key);
        let record = match resource.instances.remove(&addr.key) {
            Some(record) => record,
            None => unsettled?.record,
        };
        if resource.is_empty() {
            self.resources.remove(&resource_key);
        }
        Some(record)
    }

    /// Sets an output. A value with any sensitive part becomes sensitive as a whole, since the format has only one flag
    /// for each output.
    pub fn set_output(&mut self, name: Str, value: &Value) {
        let value = value.without_sensitivity().sensitive_if(value.has_sensitive());
        let extra_fields = match self.outputs.remove(&name) {
            Some(previous) => previous.extra_fields,
            None => ExtraFields::new(),
        };
        self.outputs.insert(name, Output { value, extra_fields });
    }

    /// Returns whether both states have the same outputs and resources, whatever their lineage and serial.
    pub(crate) fn has_same_contents(&self, other: &Self) -> bool {
        self.outputs == other.outputs && self.resources == other.resources
    }

    /// Gives this state the lineage of `previous`, or a new lineage if `previous` has none, and the next serial.
    pub(crate) fn into_successor_of(self, previous: &Self) -> Self {
        let lineage = if previous.lineage.is_empty() { new_lineage() } else { previous.lineage.clone() };
        Self { lineage, serial: previous.serial.saturating_add(1), ..self }
    }
}

pub(crate) fn new_lineage() -> String {
    uuid::Uuid::new_v4().to_string()
}

/// Returns the key in [`State::resources`] of the resource that an instance belongs to.
fn resource_key(addr: &InstanceAddr) -> (ModuleAddr, ResourceAddr) {
    (addr.module.clone(), addr.resource.clone())
}

fn instance_addr(module: &ModuleAddr, resource: &ResourceAddr, key: &InstanceKey) -> InstanceAddr {
    InstanceAddr { module: module.clone(), resource: resource.clone(), key: key.clone() }
}

impl Resource {
    pub(crate) fn new(provider: ProviderAddr) -> Self {
        Self {
            provider,
            instances: BTreeMap::new(),
            deposed: BTreeMap::new(),
            unsettled: BTreeMap::new(),
            extra_fields: ExtraFields::new(),
        }
    }

    /// Returns the records of all objects: current, deposed and unsettled.
    pub fn records(&self) -> impl Iterator<Item = &Arc<Record>> {
        let unsettled = self.unsettled.values().map(|unsettled| &unsettled.record);
        self.instances.values().chain(self.deposed.values()).chain(unsettled)
    }

    /// Returns a copy of this resource that has no objects.
    pub fn emptied(&self) -> Self {
        Self { extra_fields: self.extra_fields.clone(), ..Self::new(self.provider.clone()) }
    }

    /// Returns whether the resource has no current objects, no deposed objects and no unsettled creates.
    pub fn is_empty(&self) -> bool {
        self.instances.is_empty() && self.deposed.is_empty() && self.unsettled.is_empty()
    }

    /// Returns the keys of the instances that have a current or a deposed object, in order.
    fn keys_with_objects(&self) -> Vec<&InstanceKey> {
        let keys_with_deposed = self.deposed.keys().map(|(key, _)| key);
        let mut keys: Vec<_> = self.instances.keys().chain(keys_with_deposed).collect();
        keys.sort();
        keys.dedup();
        keys
    }
}
