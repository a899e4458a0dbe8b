//! The name by which a module refers to a provider configuration.

use std::fmt;

use bulkhead_model::Str;

/// A provider configuration as its module names it, such as `aws.west`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderRef {
    /// The local name. [`Module::provider_source`](crate::Module::provider_source) resolves it.
    pub name: Str,
    /// The block's `alias`.
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}
