//! Resolves a module's name for a provider configuration to the module that has that configuration.

use bulkhead_model::{Diagnostic, ProviderSource, Str};

use super::{ModuleId, Tree};
use crate::module::ProviderRef;

/// A provider configuration, identified by its place in the whole tree.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ResolvedProvider {
    /// The module that has the configuration.
    pub module: ModuleId,
    /// The source address of the provider.
    pub source: ProviderSource,
    /// The configuration's alias in that module.
    pub alias: Option<Str>,
}

impl Tree {
    /// Returns the provider configuration that `module` means by `name`, following `providers` arguments and
    /// inheritance up the tree. A default configuration that has no block anywhere on the way belongs to the root
    /// module, and is empty.
    pub fn provider(&self, mut module: ModuleId, name: &ProviderRef) -> Result<ResolvedProvider, Diagnostic> {
        let source = self[module].module.provider_source(&name.name);
        let mut alias = name.alias.clone();
        loop {
            let node = &self[module];
            // Each module has its own local names, so providers are compared by their source addresses.
            let is_wanted = |candidate: &ProviderRef| {
                candidate.alias == alias && node.module.provider_source(&candidate.name).is(&source)
            };

            if let Some(parent) = node.parent
                && let Some(call) = self.call(module)
                && let Some((name_in_child, name_in_parent)) = call.providers.iter().find(|(name, _)| is_wanted(name))
            {
                let passed_source = self[parent].module.provider_source(&name_in_parent.name);
                if !passed_source.is(&source) {
                    let summary = format!(
                        "`{name_in_child}` is {source}, but it is passed `{name_in_parent}`, which is {passed_source}"
                    );
                    let hint = format!("give {} a `required_providers` entry with the same `source`", node.path);
                    return Err(Diagnostic::error(summary).hint(hint));
                }
                module = parent;
                alias = name_in_parent.alias.clone();
                continue;
            }

            // An empty block without an alias is the legacy way to say that the caller has the configuration.
            let mut blocks = node.module.providers.iter();
            if blocks.any(|(name, block)| is_wanted(name) && (alias.is_some() || !block.body.is_empty())) {
                break;
            }
            // Only a default configuration is inherited.
            if alias.is_some() {
                return Err(self.missing_alias_error(module, &ProviderRef { name: name.name.clone(), alias }));
            }
            let Some(parent) = node.parent else { break };
            module = parent;
        }
        Ok(ResolvedProvider { module, source, alias })
    }

    fn missing_alias_error(&self, module: ModuleId, name: &ProviderRef) -> Diagnostic {
        let node = &self[module];
        let declared: Vec<String> = node.module.providers.keys().map(ToString::to_string).collect();
        let hint = if node.parent.is_some() {
            format!("pass one to {} with `providers = {{ {name} = … }}`", node.path)
        } else {
            format!("add a `provider \"{}\"` block with that `alias`", name.name)
        };
        Diagnostic::error(format!("there is no provider configuration `{name}`"))
            .hint(hint)
            .suggest(&name.to_string(), declared.iter().map(String::as_str))
    }
}
