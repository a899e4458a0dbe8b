//! Which `provider` block a module means by one of its own names.

use bulkhead_model::{Diagnostic, ProviderSource, Str};

use super::{ModuleId, Tree};
use crate::ProviderRef;

/// A provider configuration, wherever in the tree it is.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ProviderUse {
    /// The module that has it.
    pub module: ModuleId,
    /// Its provider.
    pub source: ProviderSource,
    /// Its alias there.
    pub alias: Option<Str>,
}

impl Tree {
    /// Follows `name` through `providers` arguments and inheritance. A default configuration that
    /// has no block anywhere on the way is the root module's, and empty.
    pub fn provider(&self, mut module: ModuleId, name: &ProviderRef) -> Result<ProviderUse, Diagnostic> {
        let (source, mut alias) = (self[module].module.provider_source(&name.name), name.alias.clone());
        loop {
            let here = &self[module].module;
            let is_meant = |name: &ProviderRef| name.alias == alias && here.provider_source(&name.name).is(&source);
            let passed = self.call(module).and_then(|call| call.providers.iter().find(|(inner, _)| is_meant(inner)));
            match (passed, self[module].parent) {
                (Some((inner, outer)), Some(parent)) => {
                    let theirs = self[parent].module.provider_source(&outer.name);
                    if !theirs.is(&source) {
                        return Err(Diagnostic::error(format!(
                            "`{inner}` is {source}, but it is passed `{outer}`, which is {theirs}"
                        ))
                        .hint(format!(
                            "give {} a `required_providers` entry with the same `source`",
                            self[module].path
                        )));
                    }
                    (module, alias) = (parent, outer.alias.clone());
                }
                // An empty default block is the old way to say that the caller has the configuration.
                _ if here
                    .providers
                    .iter()
                    .any(|(name, block)| is_meant(name) && (alias.is_some() || !block.body.is_empty())) =>
                {
                    break;
                }
                _ if alias.is_some() => return Err(self.no_such_alias(module, &ProviderRef { alias, ..name.clone() })),
                (_, Some(parent)) => module = parent,
                (_, None) => break,
            }
        }
        Ok(ProviderUse { module, source, alias })
    }

    fn no_such_alias(&self, module: ModuleId, name: &ProviderRef) -> Diagnostic {
        let declared: Vec<String> = self[module].module.providers.keys().map(ToString::to_string).collect();
        let hint = match self[module].parent {
            Some(_) => format!("pass one to {} with `providers = {{ {name} = … }}`", self[module].path),
            None => format!("add a `provider \"{}\"` block with that `alias`", name.name),
        };
        Diagnostic::error(format!("there is no provider configuration `{name}`"))
            .hint(hint)
            .suggest(&name.to_string(), declared.iter().map(String::as_str))
    }
}
