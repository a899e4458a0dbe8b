//! What a saved plan rests on, and the refusal for each part that has changed.

use std::collections::BTreeMap;

use bulkhead_model::schema::ResourceSchema;
use bulkhead_model::{Diagnostic, Diagnostics, Mode, Str, Type, codes};
use bulkhead_provider::Provider;
use bulkhead_state::State;
use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use super::format::{PLAN_AGAIN, sha256};
use crate::graph::listing;
use crate::providers::{ProviderRequirements, Providers};
use crate::session::Session;
use crate::{Engine, Plan, Project};

#[derive(Serialize, Deserialize)]
pub(super) struct PlanPreconditions {
    under_operators_policy: bool,
    workspace: String,
    backend: String,
    /// The digest of each file of each module.
    configuration: BTreeMap<String, String>,
    /// By type name.
    providers: BTreeMap<Str, Pin>,
    state: Stamp,
}

/// What a provider must still be.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Pin {
    /// The component with this digest.
    Sha256(String),
    /// Any release's build, since each is another, as long as the types in the plan keep these shapes.
    Bundled(BTreeMap<String, Shape>),
}

/// The form of one type's objects.
#[derive(PartialEq, Serialize, Deserialize)]
struct Shape {
    version: u64,
    #[serde(rename = "type")]
    ty: Type,
}

/// What tells one state from another.
#[derive(Default, Serialize, Deserialize)]
struct Stamp {
    lineage: String,
    serial: u64,
    /// A digest, since a journal or an editor changes these and not the serial.
    contents: String,
    unsettled: String,
}

impl PlanPreconditions {
    pub(super) fn of(session: &Session, plan: &Plan) -> Self {
        let (project, providers) = (&session.setup.engine.project, session.setup.providers.clone().into_vec());
        Self {
            under_operators_policy: project.rules().confined,
            workspace: project.workspace().into(),
            backend: project.state_place(),
            configuration: digests(project),
            providers: providers.iter().map(|it| (it.name().into(), Pin::of(it.as_ref(), plan))).collect(),
            state: Stamp::of(session.lock.state()),
        }
    }

    /// Checks all that needs neither a provider nor the lock.
    pub(super) fn check_project(&self, project: &Project) -> Result<(), Diagnostic> {
        let (workspace, backend) = (project.workspace(), project.state_place());
        if self.under_operators_policy != project.rules().confined {
            let (made, applied) = if self.under_operators_policy { ("with", "without") } else { ("without", "with") };
            let error = format!("the plan was made {made} an operator's policy, and cannot be applied {applied} one");
            return Err(Diagnostic::error(error)
                .hint("give `plan` and `apply` the same `-policy`")
                .code(codes::DENIED));
        }
        if self.workspace != workspace {
            let error = stale(&format!("it is for the workspace `{}`, not `{workspace}`", self.workspace));
            return Err(error.hint("select that one with TF_WORKSPACE, or plan again"));
        }
        if self.backend != backend {
            return Err(stale("the backend has changed").detail(format!("It was {}, and is {backend}.", self.backend)));
        }
        let (then, now) = (&self.configuration, digests(project));
        let edited = then.iter().filter_map(|(name, digest)| match now.get(name) {
            Some(current) => (current != digest).then(|| format!("{name} has been edited")),
            None => Some(format!("{name} has gone")),
        });
        let added = now.keys().filter(|name| !then.contains_key(*name)).map(|name| format!("{name} is new"));
        let changes: Vec<_> = edited.chain(added).collect();
        if changes.is_empty() {
            return Ok(());
        }
        Err(stale("the configuration has changed").detail(listing(changes.iter().cloned(), changes.len())))
    }

    /// Loads the plan's providers, as the policy gives them now.
    pub(super) async fn providers(&self, engine: &Engine) -> Result<Providers, Diagnostics> {
        let mut providers = Providers::default();
        providers.load(engine, ProviderRequirements::default().named_in_saved_plan(self.providers.keys())).await?;
        Ok(providers)
    }

    pub(super) fn check_providers(&self, providers: &Providers) -> Result<(), Diagnostic> {
        for (name, pin) in &self.providers {
            if let Some(difference) = pin.difference(providers.named(name)?.as_ref()) {
                return Err(stale(&format!("the provider {name:?} has changed")).detail(difference));
            }
        }
        Ok(())
    }

    pub(super) fn check_state(&self, state: &State) -> Result<(), Diagnostic> {
        let (then, now) = (&self.state, Stamp::of(state));
        if then.lineage != now.lineage && !then.lineage.is_empty() {
            let lineages = format!("Its lineage was {:?}, and is {:?}.", then.lineage, now.lineage);
            Err(stale("the state is not the one that it was made for").detail(lineages))
        } else if then.serial != now.serial {
            let serials = format!("Its serial was {}, and is {}.", then.serial, now.serial);
            Err(stale("the state has changed").detail(serials))
        } else if then.unsettled != now.unsettled {
            Err(stale("the creates of unknown outcome have changed").detail("A run was cut short since it was made."))
        } else if then.contents != now.contents {
            Err(stale("the state has changed").detail("Its serial is the same: it was edited, or a run was cut short."))
        } else {
            Ok(())
        }
    }
}

impl Pin {
    fn of(provider: &dyn Provider, plan: &Plan) -> Self {
        if !provider.is_bundled() {
            return Self::Sha256(provider.sha256().into());
        }
        let is_planned = |mode, type_name: &Str| {
            let mut resources = plan.changes.iter().map(|change| &change.addr.resource);
            resources.any(|it| it.mode == mode && it.type_name == *type_name)
        };
        Self::Bundled(shapes(provider, is_planned))
    }

    fn difference(&self, provider: &dyn Provider) -> Option<String> {
        match (self, provider.sha256()) {
            (Self::Sha256(then), now) => (then != now).then(|| format!("Its sha256 was {then}, and is {now}.")),
            (Self::Bundled(_), _) if !provider.is_bundled() => Some("It was bundled, and now has a `source`.".into()),
            (Self::Bundled(then), _) => {
                let now = shapes(provider, |_, _| true);
                let (name, _) = then.iter().find(|(name, shape)| now.get(*name) != Some(shape))?;
                Some(format!("In this release of Bulkhead, `{name}` has another schema."))
            }
        }
    }
}

/// The shapes of the types that are `wanted`, by their names in an address.
fn shapes(provider: &dyn Provider, wanted: impl Fn(Mode, &Str) -> bool) -> BTreeMap<String, Shape> {
    let shape = |schema: &ResourceSchema| Shape { version: schema.version, ty: schema.block.ty().clone() };
    let mut shapes = BTreeMap::new();
    for (mode, prefix) in [(Mode::Managed, ""), (Mode::Data, "data.")] {
        let types = provider.schema().types(mode).iter().filter(|(name, _)| wanted(mode, name));
        shapes.extend(types.map(|(name, schema)| (format!("{prefix}{name}"), shape(schema))));
    }
    shapes
}

impl Stamp {
    /// The digests are of stored forms, so that a later release comes to the same ones.
    fn of(state: &State) -> Self {
        // Some backends store an empty state when they are first locked, which is still no state.
        if state.serial() == 0 && state.is_empty() {
            return Self::default();
        }
        let unsettled: Json = state.unsettled().map(|(addr, _, it)| json!([addr.to_string(), it.clue])).collect();
        Self {
            lineage: state.lineage().into(),
            serial: state.serial(),
            contents: sha256(state.to_json()),
            unsettled: sha256(unsettled.to_string()),
        }
    }
}

fn digests(project: &Project) -> BTreeMap<String, String> {
    let mut digests = BTreeMap::new();
    for source in project.tree.modules().flat_map(|(_, placed)| &placed.module.sources) {
        digests.entry(source.name.clone()).or_insert_with(|| sha256(&source.text));
    }
    digests
}

fn stale(why: &str) -> Diagnostic {
    Diagnostic::error(format!("the saved plan is stale: {why}")).hint(PLAN_AGAIN).code(codes::STALE_PLAN)
}
