//! The edits that change what the state says about an object, and leave it at its address.

use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, ProviderSource};
use bulkhead_state::State;

use super::{Edited, all_instances};
use crate::graph::address_for_state;

/// Sets whether the object at `addr` is tainted. With `may_be_missing`, an address with no object is only a warning.
pub(super) fn set_tainted(
    state: &mut State,
    addr: &InstanceAddr,
    is_tainted: bool,
    may_be_missing: bool,
) -> Result<Edited<InstanceAddr>, Diagnostics> {
    if addr.resource.mode != Mode::Managed {
        return Err(Diagnostic::error(format!("{addr} is a data source, which is never replaced")).into());
    }
    let resource = state.resources.get_mut(&(addr.module.clone(), addr.resource.clone()));
    let Some(record) = resource.and_then(|resource| resource.instances.get_mut(&addr.key)) else {
        let missing = missing_object_error(state, addr);
        if may_be_missing {
            return Ok(Edited { items: Vec::new(), diagnostics: Diagnostic::warning(missing.summary).into() });
        }
        return Err(missing.into());
    };
    if !is_tainted && !record.tainted {
        return Err(Diagnostic::error(format!("{addr} is not tainted")).into());
    }
    Arc::make_mut(record).tainted = is_tainted;
    Ok(Edited { items: vec![addr.clone()], diagnostics: Diagnostics::default() })
}

fn missing_object_error(state: &State, addr: &InstanceAddr) -> Diagnostic {
    let addresses: Vec<String> = state.addresses().map(|addr| addr.to_string()).collect();
    Diagnostic::error(format!("the state has no object at {addr}"))
        .hint("`bulkhead state list` shows the addresses")
        .suggest(&addr.to_string(), addresses.iter().map(String::as_str))
}

/// Gives the objects of the provider `from` to the provider `to`. An address with no host matches either default
/// registry.
pub(super) fn replace_provider(state: &mut State, from: &ProviderSource, to: &ProviderSource) -> Edited<InstanceAddr> {
    let mut items = all_instances(state);
    items.retain(|addr| {
        state.resource(&addr.module, &addr.resource).is_some_and(|stored| from.matches(&stored.provider.source))
    });
    for resource in state.resources.values_mut().filter(|resource| from.matches(&resource.provider.source)) {
        resource.provider.source = address_for_state(to);
    }
    let mut diagnostics = Diagnostics::default();
    if items.is_empty() {
        let warning = Diagnostic::warning(format!("no object in the state has the provider {from}"));
        diagnostics.push(warning.hint("`bulkhead providers` shows the addresses that the state has"));
    }
    Edited { items, diagnostics }
}
