//! Addresses that pick one or many objects.

use std::fmt;
use std::str::FromStr;

use crate::{Diagnostic, InstanceAddr, InstanceKey, ModuleAddr, printable};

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

    /// The module that it is, or is in.
    pub fn module(&self) -> &ModuleAddr {
        let (Self::Module(module) | Self::Resource(InstanceAddr { module, .. })) = self;
        module
    }

    /// The key at its end.
    pub fn key(&self) -> &InstanceKey {
        match self {
            Self::Module(module) => module.0.last().map_or(&InstanceKey::Single, |(_, key)| key),
            Self::Resource(addr) => &addr.key,
        }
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
