//! Loading the providers that a configuration or a state names, and finding their schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bulkhead_config::{ModuleNode, ProviderSource, Tree};
use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Mode, ResourceAddr, Span, Str};
use bulkhead_provider::Provider;
use bulkhead_state::State;

use crate::{Engine, Event};

/// Compiled providers, by type name.
#[derive(Clone, Default)]
pub(crate) struct Providers(BTreeMap<Str, Arc<dyn Provider>>);

/// Type names of providers, each with one place that needs it.
#[derive(Default)]
pub(crate) struct ProviderRequirements<'a>(BTreeMap<Str, Need<'a>>);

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
                self.0.entry(module.provider_source(&provider.name).type_name).or_insert(Need::Configuration(span));
            }
        }
        self
    }

    /// Adds the providers that any module requires, whether or not it uses them.
    pub(crate) fn required_by(mut self, tree: &'a Tree) -> Self {
        for requirement in tree.modules().flat_map(|(_, placed)| placed.module.required_providers.values()) {
            self.0.entry(requirement.source.type_name.clone()).or_insert(Need::Configuration(&requirement.span));
        }
        self
    }

    /// Adds the providers of the objects in `state`.
    pub(crate) fn stored_in(mut self, state: &State) -> Self {
        for ((module, resource), stored) in state.resources.iter().filter(|(_, stored)| !stored.is_empty()) {
            let addr = || InstanceAddr { module: module.clone(), resource: resource.clone(), key: InstanceKey::Single };
            self.0.entry(stored.provider.type_name().into()).or_insert_with(|| Need::State(addr()));
        }
        self
    }
}

/// The providers that a saved plan names.
impl FromIterator<Str> for ProviderRequirements<'_> {
    fn from_iter<I: IntoIterator<Item = Str>>(names: I) -> Self {
        Self(names.into_iter().map(|name| (name, Need::SavedPlan)).collect())
    }
}

impl Providers {
    /// Compiles those of `wanted` that are not here yet.
    pub(crate) async fn load(&mut self, engine: &Engine, wanted: ProviderRequirements<'_>) -> Result<(), Diagnostics> {
        let missing = wanted.0.into_iter().filter(|(name, _)| !self.0.contains_key(name));
        let loads = missing.map(|(name, need)| async move {
            engine.emit(Event::Compiling { provider: &name });
            let provider = engine.loader.load(&name).await.map_err(|error| need.explain(error))?;
            Ok((name, provider))
        });
        let mut errors = Diagnostics::default();
        for loaded in futures::future::join_all(loads.collect::<Vec<_>>()).await {
            self.0.extend(loaded.map_err(|error| errors.push(error)));
        }
        if errors.is_empty() { Ok(()) } else { Err(errors) }
    }

    pub(crate) fn get(&self, type_name: &str) -> Result<&Arc<dyn Provider>, Diagnostic> {
        self.0.get(type_name).ok_or_else(|| Diagnostic::error(format!("the provider {type_name:?} is not loaded")))
    }

    pub(crate) fn into_vec(self) -> Vec<Arc<dyn Provider>> {
        self.0.into_values().collect()
    }
}

/// Fails if `provider` is a bundled one, and `source` names somebody else's provider of the same name.
pub(crate) fn check_source(provider: &dyn Provider, source: &ProviderSource) -> Result<(), Diagnostic> {
    let name = provider.name();
    let upstream = match name {
        "kafka" => "mongey",
        "restapi" => "mastercard",
        _ => "hashicorp",
    };
    let ours = [
        format!("registry.opentofu.org/{upstream}/{name}"),
        format!("registry.opentofu.org/hashicorp/{name}"),
        format!("bulkhead.local/wasm/{name}"),
        "terraform.io/builtin/terraform".to_owned(),
    ];
    if !provider.is_bundled() || ours.contains(&source.in_full().to_lowercase()) {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{source} is not the provider that the bundled `{name}` stands in for")).hint(
        format!(
            "to use the bundled one, write `source = \"{upstream}/{name}\"` in `required_providers`\n\
         to use another, name its component in `source` under [providers.{name}] in bulkhead.toml"
        ),
    ))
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
