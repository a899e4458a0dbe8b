//! Lists the providers that a whole configuration names, with the constraints on their versions.

use std::collections::HashSet;

use bulkhead_model::{ProviderSource, Span, Str};

use super::Tree;

/// A place where the configuration names a provider.
#[derive(Debug, Clone)]
pub struct ProviderMention {
    /// The provider's source address.
    pub address: ProviderSource,
    /// The version constraint, which is empty if there is none.
    pub constraint: Str,
    /// The location of the mention.
    pub span: Span,
}

impl Tree {
    /// Returns the first mention of each provider, and one for each further constraint on its version.
    pub fn provider_mentions(&self) -> Vec<ProviderMention> {
        let mut mentions = Vec::new();
        let mut seen_dirs = HashSet::new();
        let mut seen_mentions = HashSet::new();
        for (_, node) in self.modules() {
            if !seen_dirs.insert(&node.dir) {
                continue;
            }
            let module = &node.module;
            let mut seen_names = HashSet::new();
            let required = module.required_providers.iter().map(|(name, entry)| (name, &entry.version, &entry.span));
            let blocks = module.providers.iter().map(|(provider, block)| (&provider.name, &block.version, &block.span));
            let resources = module.resources.values().map(|resource| (&resource.provider.name, &None, &resource.span));
            for (name, constraint, span) in required.chain(blocks).chain(resources) {
                if !seen_names.insert(name) && constraint.is_none() {
                    continue;
                }
                let address = module.provider_source(name);
                let constraint = constraint.clone().unwrap_or_default();
                if seen_mentions.insert((address.canonical_address(), constraint.clone())) {
                    mentions.push(ProviderMention { address, constraint, span: span.clone() });
                }
            }
        }
        mentions
    }
}
