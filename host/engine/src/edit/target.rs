//! Finding the instances of a state, and taking them out.

use std::collections::BTreeSet;

use bulkhead_model::InstanceAddr;
use bulkhead_state::{Resource, State};

/// Every instance that has an object or may have one, in order.
pub(crate) fn instances(state: &State) -> Vec<InstanceAddr> {
    let all: BTreeSet<_> = state.addresses().chain(state.unsettled().map(|(addr, ..)| addr)).collect();
    all.into_iter().collect()
}

/// Takes out all that is on record for one instance, as a resource of its own.
pub(crate) fn take(state: &mut State, addr: &InstanceAddr) -> Option<Resource> {
    let block = (addr.module.clone(), addr.resource.clone());
    let resource = state.resources.get_mut(&block)?;
    let mut taken = resource.emptied();
    taken.instances.extend(resource.instances.remove_entry(&addr.key));
    taken.unsettled.extend(resource.unsettled.remove_entry(&addr.key));
    taken.deposed = resource.deposed.extract_if(.., |(key, _), _| *key == addr.key).collect();
    if resource.is_empty() {
        state.resources.remove(&block);
    }
    Some(taken)
}
