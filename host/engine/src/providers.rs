//! Loading the providers that a configuration or a state names, and finding their schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bulkhead_config::{ModuleNode, Tree};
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

/// The providers that are needed, by their full source address, each with one place that needs it.
#[derive(Default)]
pub(crate) struct ProviderRequirements<'a>(BTreeMap<String, (ProviderSource, Need<'a>)>);

enum Need<'a> {
    Configuration(&'a Span),
    State(InstanceAddr),
    SavedPlan,
}

impl<'a> ProviderRequirements<'a> {
    /// Adds the providers that have a block or a resource in any module.
    pub(crate) fn used_by(mut self, tree: &'a Tree) -> Self {
        for (_, ModuleNode { module, .. }) in tree.modules() {
            let blocks = module.providers.iter().map(|(name, block)| (name, &block.span));
            let resources = module.resources.values().map(|resource| (&resource.provider, &resource.span));
            for (provider, span) in blocks.chain(resources) {
                self.add(module.provider_source(&provider.name), Need::Configuration(span));
            }
        }
        self
    }

    /// Adds the providers that any module requires, whether or not it uses them.
    pub(crate) fn required_by(mut self, tree: &'a Tree) -> Self {
        for requirement in tree.modules().flat_map(|(_, placed)| placed.module.required_providers.values()) {
            self.add(requirement.source.clone(), Need::Configuration(&requirement.span));
        }
        self
    }

    /// Adds the providers of the objects in `state`.
    pub(crate) fn stored_in(mut self, state: &State) -> Self {
        for ((module, resource), stored) in state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
            let addr = InstanceAddr { module: module.clone(), resource: resource.clone(), key: InstanceKey::Single };
            self.add(stored.provider.provider_source(), Need::State(addr));
        }
        self
    }

    /// Adds the providers that a saved plan names. It records only their type names.
    pub(crate) fn named_in_saved_plan<'n>(mut self, type_names: impl Iterator<Item = &'n Str>) -> Self {
        for type_name in type_names {
            self.add(ProviderSource::implied(type_name), Need::SavedPlan);
        }
        self
    }

    fn add(&mut self, source: ProviderSource, need: Need<'a>) {
        self.0.entry(source.in_full()).or_insert((source, need));
    }
}

impl Providers {
    /// Compiles those of `wanted` that are not here yet.
    pub(crate) async fn load(&mut self, engine: &Engine, wanted: ProviderRequirements<'_>) -> Result<(), Diagnostics> {
        let missing = wanted.0.into_iter().filter(|(address, _)| !self.0.contains_key(address));
        let loads = missing.map(|(address, (source, need))| async move {
            engine.emit(Event::Compiling { provider: &source.type_name });
            let provider = engine.loader.load(&source).await.map_err(|error| need.explain(error))?;
            Ok((address, provider))
        });
        let mut errors = Diagnostics::default();
        for loaded in futures::future::join_all(loads.collect::<Vec<_>>()).await {
            self.0.extend(loaded.map_err(|error| errors.push(error)));
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub(crate) fn get(&self, source: &ProviderSource) -> Result<&Arc<dyn Provider>, Diagnostic> {
        self.0.get(&source.in_full()).ok_or_else(|| Diagnostic::error(format!("the provider {source} is not loaded")))
    }

    /// Returns the provider that a saved plan means by `type_name`.
    pub(crate) fn named(&self, type_name: &str) -> Result<&Arc<dyn Provider>, Diagnostic> {
        self.get(&ProviderSource::implied(type_name))
    }

    /// Lists the providers in order of name. One that serves several source addresses is listed once.
    pub(crate) fn into_vec(self) -> Vec<Arc<dyn Provider>> {
        let mut providers: Vec<_> = self.0.into_values().collect();
        providers.sort_by(|left, right| left.name().cmp(right.name()));
        providers.dedup_by(|left, right| left.name() == right.name());
        providers
    }
}

impl Need<'_> {
    fn explain(self, error: Diagnostic) -> Diagnostic {
        match self {
            Self::Configuration(_) if error.span.is_some() => error,
            Self::SavedPlan => error,
            Self::Configuration(span) => error.at(span),
            Self::State(addr) => {
                let why = format!("The state needs it for {addr}, and has been left as it is.");
                let detail = error.detail.iter().fold(why, |why, detail| format!("{why}\n{detail}"));
                error.detail(detail)
            }
        }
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
