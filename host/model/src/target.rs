//! Addresses that select resource instances, as in `-target` and the `state` commands.

use std::fmt;
use std::str::FromStr;

use crate::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, printable};

/// The address of a module, of a resource or of one resource instance.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Target {
    /// Every resource in a module and in the modules inside it.
    Module(ModuleAddr),
    /// One resource instance or, if the address has no key, every instance of the resource.
    Resource(InstanceAddr),
}

impl Target {
    /// Returns whether this target selects the instance `addr`. A target with no key at its end selects every key.
    pub fn contains(&self, addr: &InstanceAddr) -> bool {
        match self {
            Self::Resource(target) => {
                target.module == addr.module && target.resource == addr.resource && selects_key(&target.key, &addr.key)
            }
            Self::Module(target) => selects_module(target, &addr.module),
        }
    }

    /// Returns the error for a target that selects none of `all`, which are the instances in the state.
    pub fn unmatched(&self, all: &[InstanceAddr]) -> Diagnostic {
        let typed = self.to_string();
        let candidates: Vec<String> = all.iter().map(ToString::to_string).collect();
        Diagnostic::error(format!("nothing in the state is at `{}`", printable(&typed)))
            .hint("`bulkhead state list` shows what is there")
            .suggest(&typed, candidates.iter().map(String::as_str))
    }

    /// Returns the module that this target names, or the module that holds the resource that it names.
    pub fn module(&self) -> &ModuleAddr {
        match self {
            Self::Module(module) => module,
            Self::Resource(addr) => &addr.module,
        }
    }

    /// Returns the instance key at the end of the address.
    pub fn key(&self) -> &InstanceKey {
        match self {
            Self::Module(module) => match module.0.last() {
                Some((_, key)) => key,
                None => &InstanceKey::Single,
            },
            Self::Resource(addr) => &addr.key,
        }
    }
}

fn selects_key(target: &InstanceKey, key: &InstanceKey) -> bool {
    *target == InstanceKey::Single || target == key
}

/// Returns whether `module` is an instance that `target` selects, or is inside one.
fn selects_module(target: &ModuleAddr, module: &ModuleAddr) -> bool {
    let Some(((target_name, target_key), outer_calls)) = target.0.split_last() else {
        // The root module contains everything.
        return true;
    };
    match module.0.strip_prefix(outer_calls) {
        Some([(name, key), ..]) => target_name == name && selects_key(target_key, key),
        _ => false,
    }
}

impl FromStr for Target {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        if let Ok(module) = text.parse::<ModuleAddr>()
            && !module.is_root()
        {
            return Ok(Self::Module(module));
        }
        match text.parse() {
            Ok(addr) => Ok(Self::Resource(addr)),
            Err(_) => Err(r#"write an address like `module.name`, `type.name`, `type.name[0]` or `type.name["key"]`"#),
        }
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
