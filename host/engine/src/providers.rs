//! Loading the providers that a configuration or a state names, and finding their schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bulkhead_config::Tree;
use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{
    Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ProviderSource, ResourceAddr, Span, Str,
};
use bulkhead_provider::Provider;
use bulkhead_state::State;

use crate::{Engine, Event};

/// The loaded providers, by their full source address.
#[derive(Clone, Default)]
pub(crate) struct Providers(BTreeMap<String, Arc<dyn Provider>>);

/// The providers that a command needs, by their full source address.
#[derive(Default)]
pub(crate) struct ProviderRequirements<'a>(BTreeMap<String, Requirement<'a>>);

/// A provider that is needed, and the first place that was found to need it.
struct Requirement<'a> {
    source: ProviderSource,
    required_by: RequiredBy<'a>,
}

/// A place that needs a provider. The error for a provider that cannot be loaded points to it.
enum RequiredBy<'a> {
    Configuration(&'a Span),
    State(InstanceAddr),
    SavedPlan,
}

impl<'a> ProviderRequirements<'a> {
    /// Adds the providers that have a `provider` block or a resource in any module.
    pub(crate) fn used_by(mut self, tree: &'a Tree) -> Self {
        for (_, module_node) in tree.modules() {
            let module = &module_node.module;
            for (provider, block) in &module.providers {
                self.add(module.provider_source(&provider.name), RequiredBy::Configuration(&block.span));
            }
            for resource in module.resources.values() {
                self.add(module.provider_source(&resource.provider.name), RequiredBy::Configuration(&resource.span));
            }
        }
        self
    }

    /// Adds the providers in the `required_providers` of any module, whether or not the module uses them.
    pub(crate) fn required_by(mut self, tree: &'a Tree) -> Self {
        for (_, module_node) in tree.modules() {
            for requirement in module_node.module.required_providers.values() {
                self.add(requirement.source.clone(), RequiredBy::Configuration(&requirement.span));
            }
        }
        self
    }

    /// Adds the providers of the objects in `state`.
    pub(crate) fn stored_in(mut self, state: &State) -> Self {
        for ((module, resource), stored) in state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
            let addr = InstanceAddr { module: module.clone(), resource: resource.clone(), key: InstanceKey::Single };
            self.add(stored.provider.provider_source(), RequiredBy::State(addr));
        }
        self
    }

    /// Adds the providers that a saved plan names. A saved plan records only their type names.
    pub(crate) fn named_in_saved_plan<'n>(mut self, type_names: impl Iterator<Item = &'n Str>) -> Self {
        for type_name in type_names {
            self.add(ProviderSource::implied(type_name), RequiredBy::SavedPlan);
        }
        self
    }

    fn add(&mut self, source: ProviderSource, required_by: RequiredBy<'a>) {
        self.0.entry(source.canonical_address()).or_insert(Requirement { source, required_by });
    }
}

impl Requirement<'_> {
    async fn load(self, engine: &Engine) -> Result<Arc<dyn Provider>, Diagnostic> {
        engine.emit(Event::Compiling { provider: &self.source.type_name });
        engine.loader.load(&self.source).await.map_err(|error| self.required_by.annotate(error))
    }
}

impl RequiredBy<'_> {
    /// Adds this place to the error for a provider that cannot be loaded.
    fn annotate(self, error: Diagnostic) -> Diagnostic {
        match self {
            Self::Configuration(span) if error.span.is_none() => error.at(span),
            Self::Configuration(_) | Self::SavedPlan => error,
            Self::State(addr) => {
                let reason = format!("{addr} in the state needs this provider. The state has not been changed.");
                let detail = match &error.detail {
                    Some(detail) => format!("{reason}\n{detail}"),
                    None => reason,
                };
                error.detail(detail)
            }
        }
    }
}

impl Providers {
    /// Loads, concurrently, the required providers that are not loaded yet.
    pub(crate) async fn load(
        &mut self,
        engine: &Engine,
        requirements: ProviderRequirements<'_>,
    ) -> Result<(), Diagnostics> {
        let mut loads = Vec::new();
        for (address, requirement) in requirements.0 {
            if !self.0.contains_key(&address) {
                loads.push(async move { (address, requirement.load(engine).await) });
            }
        }
        let mut errors = Diagnostics::default();
        for (address, loaded) in futures::future::join_all(loads).await {
            match loaded {
                Ok(provider) => {
                    self.0.insert(address, provider);
                }
                Err(error) => errors.push(error),
            }
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub(crate) fn get(&self, source: &ProviderSource) -> Result<&Arc<dyn Provider>, Diagnostic> {
        self.0
            .get(&source.canonical_address())
            .ok_or_else(|| Diagnostic::error(format!("the provider {source} is not loaded")))
    }

    pub(crate) fn any(&self, test: impl Fn(&dyn Provider) -> bool) -> bool {
        self.0.values().any(|provider| test(provider.as_ref()))
    }

    /// Describes the configuration in Terraform's JSON format, which takes the schemas of these providers.
    pub(crate) fn describe_configuration(&self, tree: &Tree) -> serde_json::Value {
        let find = |source: &ProviderSource| self.get(source).or_else(|_| self.get_by_type_name(&source.type_name));
        tree.to_json(&|source| Some(find(source).ok()?.schema()))
    }

    /// Returns the provider that a saved plan means by `type_name`.
    pub(crate) fn get_by_type_name(&self, type_name: &str) -> Result<&Arc<dyn Provider>, Diagnostic> {
        self.get(&ProviderSource::implied(type_name))
    }

    /// Lists the providers in order of name. A provider that serves several source addresses is listed once.
    pub(crate) fn into_vec(self) -> Vec<Arc<dyn Provider>> {
        let mut providers: Vec<_> = self.0.into_values().collect();
        providers.sort_by(|left, right| left.name().cmp(right.name()));
        providers.dedup_by(|left, right| left.name() == right.name());
        providers
    }
}

/// The schema of one resource type or data source. Cloning is cheap.
#[derive(Clone)]
pub struct Schema {
    pub(crate) provider: Arc<dyn Provider>,
    mode: Mode,
    pub(crate) type_name: Str,
}

impl Schema {
    /// Returns whether the type belongs to a Terraform provider in Go.
    pub fn is_from_go_provider(&self) -> bool {
        self.provider.schema().is_go_provider
    }

    /// Returns the schema of the type of `resource`, or an error if `provider` has no such type.
    pub(crate) fn new(provider: &Arc<dyn Provider>, resource: &ResourceAddr) -> Result<Self, Diagnostic> {
        provider.schema().get(resource.mode, &resource.type_name)?;
        Ok(Self { provider: provider.clone(), mode: resource.mode, type_name: resource.type_name.clone() })
    }
}

impl Deref for Schema {
    type Target = ResourceSchema;

    fn deref(&self) -> &ResourceSchema {
        &self.provider.schema().types(self.mode)[&self.type_name]
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Schema").field(&self.type_name).finish()
    }
}
