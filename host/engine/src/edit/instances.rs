//! Lists the instances of a state, takes one out, and puts it back under another address.

use std::collections::BTreeSet;

use bulkhead_model::InstanceAddr;
use bulkhead_state::{Resource, State};

/// Returns, in order, every instance that has an object or a create of unknown outcome.
pub(crate) fn all_instances(state: &State) -> Vec<InstanceAddr> {
    let unsettled = state.unsettled().map(|(addr, ..)| addr);
    let addresses: BTreeSet<_> = state.addresses().chain(unsettled).collect();
    addresses.into_iter().collect()
}

/// Removes everything that the state has for one instance, and returns it as a resource of its own.
pub(super) fn take_instance(state: &mut State, addr: &InstanceAddr) -> Option<Resource> {
    let block = (addr.module.clone(), addr.resource.clone());
    let resource = state.resources.get_mut(&block)?;
    let mut taken = resource.emptied();
    if let Some((key, record)) = resource.instances.remove_entry(&addr.key) {
        taken.instances.insert(key, record);
    }
    if let Some((key, unsettled)) = resource.unsettled.remove_entry(&addr.key) {
        taken.unsettled.insert(key, unsettled);
    }
    taken.deposed = resource.deposed.extract_if(.., |(key, _), _| *key == addr.key).collect();
    if resource.is_empty() {
        state.resources.remove(&block);
    }
    Some(taken)
}

/// Stores at `addr` what [`take_instance`] has `taken`. A block that the state already has keeps its provider.
pub(super) fn put_instance(state: &mut State, taken: Resource, addr: &InstanceAddr) {
    let block = (addr.module.clone(), addr.resource.clone());
    let resource = state.resources.entry(block).or_insert_with(|| taken.emptied());
    for record in taken.instances.into_values() {
        resource.instances.insert(addr.key.clone(), record);
    }
    for unsettled in taken.unsettled.into_values() {
        resource.unsettled.insert(addr.key.clone(), unsettled);
    }
    for ((_, deposed_key), record) in taken.deposed {
        resource.deposed.insert((addr.key.clone(), deposed_key), record);
    }
}
