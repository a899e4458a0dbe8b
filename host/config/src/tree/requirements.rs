//! Lists the providers that a whole configuration names, with the constraints on their versions.

use std::collections::HashSet;

use bulkhead_model::{ProviderSource, Span, Str};

use super::Tree;
use crate::module::Module;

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
        let mut seen_dirs = HashSet::new();
        let mut seen_mentions = HashSet::new();
        let nodes = self.modules().map(|(_, node)| node).filter(|node| seen_dirs.insert(&node.dir));
        let mut mentions: Vec<_> = nodes.flat_map(|node| node.module.provider_mentions()).collect();
        mentions
            .retain(|mention| seen_mentions.insert((mention.address.canonical_address(), mention.constraint.clone())));
        mentions
    }
}

impl Module {
    /// Returns the first mention of each local name of a provider, and each later one that constrains its version.
    pub fn provider_mentions(&self) -> Vec<ProviderMention> {
        let required = self.required_providers.iter().map(|(name, entry)| (name, &entry.version, &entry.span));
        let blocks = self.providers.iter().map(|(provider, block)| (&provider.name, &block.version, &block.span));
        let resources = self.resources.values().map(|resource| (&resource.provider.name, &None, &resource.span));
        let mut seen_names = HashSet::new();
        let mut mentions = Vec::new();
        for (name, constraint, span) in required.chain(blocks).chain(resources) {
            if seen_names.insert(name) || constraint.is_some() {
                let constraint = constraint.clone().unwrap_or_default();
                mentions.push(ProviderMention { address: self.provider_source(name), constraint, span: span.clone() });
            }
        }
        mentions
    }
}
