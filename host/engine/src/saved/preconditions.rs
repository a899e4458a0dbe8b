//! What must not change between saving a plan and applying it, and the error for each thing that has changed.

use std::collections::BTreeMap;

use bulkhead_model::{Diagnostic, Diagnostics, Mode, Str, Type, codes};
use bulkhead_provider::Provider;
use bulkhead_state::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::format::{PLAN_AGAIN_HINT, sha256};
use crate::listing::truncated_list;
use crate::providers::{ProviderRequirements, Providers};
use crate::session::Session;
use crate::{Engine, Plan, Project};

/// The project, the providers and the state, as they were when a plan was made.
#[derive(Serialize, Deserialize)]
pub(super) struct PlanPreconditions {
    under_operators_policy: bool,
    workspace: String,
    /// The location of the state.
    backend: String,
    /// The digest of each file of each module, by the file's name.
    configuration: BTreeMap<String, String>,
    /// The providers, by type name.
    providers: BTreeMap<Str, ProviderPin>,
    state: StateFingerprint,
}

/// The provider that a saved plan may be applied with.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum ProviderPin {
    /// Only the component with this digest will do.
    Sha256(String),
    /// The provider that is bundled with any release will do, as long as the types in the plan keep these shapes.
    /// A digest would not work, since each release has a different build.
    Bundled(BTreeMap<String, TypeShape>),
}

/// The schema version of one resource type or data source, and the type of its objects.
#[derive(PartialEq, Serialize, Deserialize)]
struct TypeShape {
    version: u64,
    #[serde(rename = "type")]
    ty: Type,
}

/// What tells one state from another. It has digests because a journal or an editor changes a state and not its serial.
#[derive(Default, Serialize, Deserialize)]
struct StateFingerprint {
    lineage: String,
    serial: u64,
    /// The digest of the state's text.
    contents: String,
    /// The digest of the list of creates whose outcome is unknown.
    unsettled: String,
}

impl PlanPreconditions {
    pub(super) fn new(session: &Session, plan: &Plan) -> Self {
        let project = session.engine().project();
        let mut providers = BTreeMap::new();
        for provider in session.inputs.providers.clone().into_vec() {
            providers.insert(provider.name().into(), ProviderPin::new(provider.as_ref(), plan));
        }
        Self {
            under_operators_policy: project.is_untrusted(),
            workspace: project.workspace().into(),
            backend: project.state_location(),
            configuration: configuration_digests(project),
            providers,
            state: StateFingerprint::new(session.lock.state()),
        }
    }

    /// Checks everything that needs neither a provider nor the lock.
    pub(super) fn check_project(&self, project: &Project) -> Result<(), Diagnostic> {
        if self.under_operators_policy != project.is_untrusted() {
            let summary = if self.under_operators_policy {
                "the plan was made with an operator's policy, and cannot be applied without one"
            } else {
                "the plan was made without an operator's policy, and cannot be applied with one"
            };
            return Err(Diagnostic::error(summary)
                .hint("give `plan` and `apply` the same `-policy`")
                .code(codes::DENIED));
        }
        let workspace = project.workspace();
        if self.workspace != workspace {
            let error = stale_plan_error(&format!("it is for the workspace `{}`, not `{workspace}`", self.workspace));
            return Err(error.hint("select that one with TF_WORKSPACE, or plan again"));
        }
        let backend = project.state_location();
        if self.backend != backend {
            let detail = format!("It was {}, and is {backend}.", self.backend);
            return Err(stale_plan_error("the backend has changed").detail(detail));
        }
        self.check_configuration(project)
    }

    /// Checks that a plan of an untrusted project is not read with that project's own policy, which would choose the
    /// providers and would not name the secret variables.
    pub(super) fn check_trust(&self, project: &Project) -> Result<(), Diagnostic> {
        if self.under_operators_policy && !project.is_untrusted() {
            return Err(Diagnostic::error(
                "the plan was made with an operator's policy, and cannot be shown without one",
            )
            .hint("give `plan` and `show` the same `-policy`")
            .code(codes::DENIED));
        }
        Ok(())
    }

    pub(super) fn check_configuration(&self, project: &Project) -> Result<(), Diagnostic> {
        let current_digests = configuration_digests(project);
        let mut differences = Vec::new();
        for (name, saved_digest) in &self.configuration {
            match current_digests.get(name) {
                Some(current_digest) if current_digest == saved_digest => {}
                Some(_) => differences.push(format!("{name} has been edited")),
                None => differences.push(format!("{name} has been removed")),
            }
        }
        for name in current_digests.keys().filter(|name| !self.configuration.contains_key(*name)) {
            differences.push(format!("{name} is new"));
        }
        if differences.is_empty() {
            return Ok(());
        }
        Err(stale_plan_error("the configuration has changed").detail(truncated_list(differences.into_iter())))
    }

    /// Loads the plan's providers from where the current policy says that they are.
    pub(super) async fn load_providers(&self, engine: &Engine) -> Result<Providers, Diagnostics> {
        let mut providers = Providers::default();
        providers.load(engine, ProviderRequirements::default().named_in_saved_plan(self.providers.keys())).await?;
        Ok(providers)
    }

    pub(super) fn check_providers(&self, providers: &Providers) -> Result<(), Diagnostic> {
        for (name, pin) in &self.providers {
            if let Some(difference) = pin.difference(providers.get_by_type_name(name)?.as_ref()) {
                return Err(stale_plan_error(&format!("the provider {name:?} has changed")).detail(difference));
            }
        }
        Ok(())
    }

    pub(super) fn check_state(&self, state: &State) -> Result<(), Diagnostic> {
        let saved = &self.state;
        let current = StateFingerprint::new(state);
        if saved.lineage != current.lineage && !saved.lineage.is_empty() {
            let detail = format!("Its lineage was {:?}, and is {:?}.", saved.lineage, current.lineage);
            return Err(stale_plan_error("the state is not the one that it was made for").detail(detail));
        }
        if saved.serial != current.serial {
            let detail = format!("Its serial was {}, and is {}.", saved.serial, current.serial);
            return Err(stale_plan_error("the state has changed").detail(detail));
        }
        if saved.unsettled != current.unsettled {
            let detail = "A run was cut short since the plan was made.";
            return Err(stale_plan_error("the creates of unknown outcome have changed").detail(detail));
        }
        if saved.contents != current.contents {
            let detail = "Its serial is the same: it was edited, or a run was cut short.";
            return Err(stale_plan_error("the state has changed").detail(detail));
        }
        Ok(())
    }
}

impl ProviderPin {
    fn new(provider: &dyn Provider, plan: &Plan) -> Self {
        if !provider.is_bundled() {
            return Self::Sha256(provider.sha256().into());
        }
        let is_in_plan = |mode, type_name: &Str| {
            let mut resources = plan.changes.iter().map(|change| &change.addr.resource);
            resources.any(|resource| resource.mode == mode && resource.type_name == *type_name)
        };
        Self::Bundled(type_shapes(provider, is_in_plan))
    }

    /// Describes how `provider` differs from the pinned provider, if it does.
    fn difference(&self, provider: &dyn Provider) -> Option<String> {
        match self {
            Self::Sha256(saved) if saved == provider.sha256() => None,
            Self::Sha256(saved) => Some(format!("Its sha256 was {saved}, and is {}.", provider.sha256())),
            Self::Bundled(_) if !provider.is_bundled() => Some("It was bundled, and now has a `source`.".into()),
            Self::Bundled(saved_shapes) => {
                let current_shapes = type_shapes(provider, |_, _| true);
                let (name, _) = saved_shapes.iter().find(|(name, shape)| current_shapes.get(*name) != Some(shape))?;
                Some(format!("In this release of Bulkhead, `{name}` has another schema."))
            }
        }
    }
}

/// Returns the shapes of the provider's types that `is_selected` picks, by the names that they have in an address.
fn type_shapes(provider: &dyn Provider, is_selected: impl Fn(Mode, &Str) -> bool) -> BTreeMap<String, TypeShape> {
    let mut shapes = BTreeMap::new();
    for (mode, prefix) in [(Mode::Managed, ""), (Mode::Data, "data.")] {
        for (name, schema) in provider.schema().types(mode) {
            if is_selected(mode, name) {
                let shape = TypeShape { version: schema.version, ty: schema.block.ty().clone() };
                shapes.insert(format!("{prefix}{name}"), shape);
            }
        }
    }
    shapes
}

impl StateFingerprint {
    /// Takes the fingerprint of `state`. The digests are of stored forms, so that a later release computes the same
    /// digests.
    fn new(state: &State) -> Self {
        // Some backends store an empty state when they are first locked, which still counts as no state.
        if state.serial() == 0 && state.is_empty() {
            return Self::default();
        }
        let unsettled: Json =
            state.unsettled().map(|(addr, _, create)| json!([addr.to_string(), create.recovery_key])).collect();
        Self {
            lineage: state.lineage().into(),
            serial: state.serial(),
            contents: sha256(state.to_json()),
            unsettled: sha256(unsettled.to_string()),
        }
    }
}

/// Returns the digest of each file of each module, by the file's name.
fn configuration_digests(project: &Project) -> BTreeMap<String, String> {
    let mut digests = BTreeMap::new();
    for source in project.tree.modules().flat_map(|(_, module_node)| &module_node.module.sources) {
        digests.entry(source.name.clone()).or_insert_with(|| sha256(&source.text));
    }
    digests
}

fn stale_plan_error(reason: &str) -> Diagnostic {
    Diagnostic::error(format!("the saved plan is stale: {reason}")).hint(PLAN_AGAIN_HINT).code(codes::STALE_PLAN)
}
