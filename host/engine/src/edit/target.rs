//! The addresses that pick part of a state.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use bulkhead_model::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, printable};
use bulkhead_state::{Resource, State};

/// A module, a resource or one instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// A module and those inside it.
    Module(ModuleAddr),
    /// An instance or, if it has no key, a whole resource.
    Resource(InstanceAddr),
}

impl Target {
    /// Whether it covers `addr`. With no key at its end, it covers every key.
    pub fn contains(&self, addr: &InstanceAddr) -> bool {
        let fits = |key: &InstanceKey, other: &InstanceKey| *key == InstanceKey::Single || key == other;
        match self {
            Self::Resource(own) => {
                (&own.module, &own.resource) == (&addr.module, &addr.resource) && fits(&own.key, &addr.key)
            }
            Self::Module(ModuleAddr(calls)) => calls.split_last().is_none_or(|((name, key), outer)| {
                let next = addr.module.0.strip_prefix(outer).and_then(<[_]>::first);
                next.is_some_and(|(other_name, other_key)| name == other_name && fits(key, other_key))
            }),
        }
    }

    /// The error for when it covers nothing of `all`.
    pub fn unmatched(&self, all: &[InstanceAddr]) -> Diagnostic {
        let (typed, all) = (self.to_string(), all.iter().map(ToString::to_string).collect::<Vec<_>>());
        Diagnostic::error(format!("nothing in the state is at `{}`", printable(&typed)))
            .hint("`bulkhead state list` shows what is there")
            .suggest(&typed, all.iter().map(String::as_str))
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let module = text.parse().ok().filter(|module: &ModuleAddr| !module.is_root()).map(Self::Module);
        let target = module.or_else(|| text.parse().ok().map(Self::Resource));
        target.ok_or(r#"write an address like `module.name`, `type.name`, `type.name[0]` or `type.name["key"]`"#)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Module(module) => module.fmt(f),
            Self::Resource(addr) => addr.fmt(f),
        }
    }
}

/// Every instance that has an object or may have one, in order.
pub(super) fn instances(state: &State) -> Vec<InstanceAddr> {
    let all: BTreeSet<_> = state.addresses().chain(state.unsettled().map(|(addr, ..)| addr)).collect();
    all.into_iter().collect()
}

/// Takes out all that is on record for one instance, as a resource of its own.
pub(super) fn take(state: &mut State, addr: &InstanceAddr) -> Option<Resource> {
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
