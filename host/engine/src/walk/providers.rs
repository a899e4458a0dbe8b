//! Finds the provider of a node, and keeps the providers that a walk has configured.

use std::collections::HashMap;
use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_model::schema::ObjectKey;
use bulkhead_provider::policy::check_bundled_source;
use bulkhead_provider::{Configured, Provider};

use super::{EvalContext, Walk};
use crate::graph::{NodeId, NodeKind, ResourceBlock};
use crate::hooks::{WalkError, WalkResult};
use crate::providers::Schema;

/// The configured providers, by the node of their configuration.
pub(crate) type ConfiguredProviders = HashMap<NodeId, Arc<dyn Configured>>;

/// The identity of a real object, which can be compared across blocks.
///
/// An object's key, such as its name, is unique only under one provider's settings. So the key is paired with the first
/// provider configuration that has those settings.
pub(crate) type ScopedKey = (NodeId, ObjectKey);

impl Walk {
    /// Returns the provider of `node`, which is a provider configuration or a block.
    pub(crate) fn provider(&self, node: NodeId) -> Result<&Arc<dyn Provider>, Diagnostic> {
        let providers = &self.inputs.providers;
        match self.graph().kind(node) {
            NodeKind::Provider(config) => {
                let provider = providers.get(&config.source)?;
                if provider.is_bundled() {
                    check_bundled_source(provider.name(), &config.source)?;
                }
                Ok(provider)
            }
            NodeKind::Resource(block) => providers.get(&block.provider_addr.provider_source()),
            _ => Err(Diagnostic::error(format!("{} has no provider", self.graph().name(node)))),
        }
    }

    /// Returns the schema of a block's type, or reports that its provider has no such type.
    pub(crate) fn schema(&self, node: NodeId, block: &ResourceBlock) -> WalkResult<Schema> {
        let schema = self.provider(node).and_then(|provider| Schema::new(provider, &block.addr));
        schema.map_err(|error| EvalContext::for_node(self, node).fail(error))
    }

    /// Evaluates the provider configuration `node`, and configures its provider. The node's module has one instance.
    pub(crate) async fn configure_provider(&self, node: NodeId) -> WalkResult {
        let context = EvalContext::in_module(self, node, 0);
        let provider = context.check(self.provider(node))?;
        let config = context.decode(&provider.schema().provider)?;
        let _permit = self.acquire_permit(&self.read_limit).await?;
        let configured = context.check_answer(provider.configure(&context.provider_call(), &config).await)?;
        self.configured_providers.lock().insert(node, configured);
        Ok(())
    }

    /// Returns the configured provider of a block. It is missing only if configuring it has failed.
    pub(crate) fn configured_provider(&self, block: &ResourceBlock) -> WalkResult<Arc<dyn Configured>> {
        self.configured_providers.lock().get(&block.provider).cloned().ok_or(WalkError::Failed)
    }

    /// Takes the providers whose configuration was wholly known, which the apply can use as they are.
    pub(crate) fn take_known_providers(&self) -> ConfiguredProviders {
        let mut providers = std::mem::take(&mut *self.configured_providers.lock());
        providers.retain(|_, provider| provider.is_known());
        providers
    }

    /// Turns the `key` of an object of `block` into a [`ScopedKey`]. Two aliases of a provider with the same settings
    /// see the same objects, and so give the same result.
    pub(crate) fn scoped_key(&self, block: &ResourceBlock, key: Option<ObjectKey>) -> Option<ScopedKey> {
        let key = key?;
        let providers = self.configured_providers.lock();
        let Some(provider) = providers.get(&block.provider) else { return Some((block.provider, key)) };
        let key = key.resolving_files(|path| provider.locate_file(path));
        let equivalent = providers.iter().filter(|(_, other)| provider.sees_objects_of(other.as_ref()));
        let first_equivalent = equivalent.map(|(node, _)| *node).min();
        Some((first_equivalent.unwrap_or(block.provider), key))
    }
}
