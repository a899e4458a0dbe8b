//! Several partial plans and their applies at once, under one lock and into one journal.
//!
//! The caller's [`Hooks`] must admit each instance to at most one of them at a time.

use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Entry, Lock, State, StateError, Unsaved};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::apply::{Applier, StateWriter};
use crate::graph::{Graph, listing};
use crate::hooks::{ApplyScope, Hooks};
use crate::plan::MovedState;
use crate::providers::{ProviderRequirements, Providers};
use crate::scheduled_plan::ScheduledPlan;
use crate::walk::{PartialWalk, Setup};
use crate::{Engine, Plan, PlanOptions, Variables};

/// A configuration that has been validated, with its providers and its variables. Cloning is cheap.
#[derive(Clone)]
pub struct ValidatedProject {
    engine: Engine,
    providers: Providers,
    variables: Arc<Variables>,
}

/// The state of a project while its lock is held, which any number of partial plans read and write.
pub struct SharedSession {
    project: ValidatedProject,
    state_writer: Arc<StateWriter>,
    halt: CancellationToken,
    /// The state after its `moved` blocks, until the first plan takes it.
    moved: Mutex<Option<MovedState>>,
}

/// A plan of the instances that its hooks admitted.
pub struct PartialPlan(Arc<Applier>);

/// Why a session's work was cut short.
pub struct SaveFailure {
    /// The backend's error, and the objects that are not recorded.
    pub detail: String,
    /// Whether the last write of the state succeeded after all.
    pub has_recovered: bool,
    /// The changes that the backend lacks, if there are any.
    pub unsaved: Option<Unsaved>,
}

impl ValidatedProject {
    /// Loads the providers and validates the configuration, without the state. Success can come with warnings.
    pub async fn new(engine: Engine, variables: Variables) -> Result<(Self, Diagnostics), Diagnostics> {
        let (providers, warnings) = engine.prepare().await?;
        Ok((Self { engine, providers, variables: Arc::new(variables) }, warnings))
    }

    /// The engine that works on the project.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl SharedSession {
    /// Starts from the state that `lock` holds. Success can come with warnings.
    pub async fn open(project: &ValidatedProject, lock: &Lock) -> Result<(Self, Diagnostics), Diagnostics> {
        let mut project = project.clone();
        project.providers.load(&project.engine, ProviderRequirements::default().stored_in(lock.state())).await?;
        let mut warnings = Diagnostics::default();
        let moved = MovedState::new(&project.engine.project.tree, lock.state(), &mut warnings);
        let halt = project.engine.interrupt.token();
        let state_writer = Arc::new(StateWriter::new(State::clone(lock.state()), lock.watch(), halt.clone()));
        Ok((Self { project, state_writer, halt, moved: Mutex::new(Some(moved)) }, warnings))
    }

    /// Whether nothing new will start, because of an interrupt or because nothing more can be recorded.
    pub fn is_halted(&self) -> bool {
        self.halt.is_cancelled()
    }

    /// Keeps the journal while `work` plans and applies, and then writes the state whatever has happened.
    pub async fn record<T>(&self, lock: &mut Lock, work: impl Future<Output = T>) -> (T, Result<(), SaveFailure>) {
        let done = CancellationToken::new();
        let work = work.inspect(|_| done.cancel());
        let (result, saved) = tokio::join!(work, self.state_writer.save(lock, &done, &self.project.engine));
        let saved = match (saved, self.state_writer.failure()) {
            (Ok(()), None) => Ok(()),
            (Ok(()), Some(detail)) => Err(SaveFailure { detail, has_recovered: true, unsaved: None }),
            (Err(cause), _) => {
                let entries = self.state_writer.unrecorded();
                let detail = describe_unsaved(cause, &entries);
                let unsaved = (!entries.is_empty()).then(|| Unsaved { saved: lock.state().clone(), entries });
                Err(SaveFailure { detail, has_recovered: false, unsaved })
            }
        };
        (result, saved)
    }

    /// Plans the instances that `hooks` admits, against the state as the earlier plans have left it.
    ///
    /// Unless the hooks apply nothing, all of the plan that needs no provider is put in the state at once.
    /// The first plan carries out the `moved` blocks, so it must return before a second one starts.
    pub async fn plan(&self, hooks: Arc<dyn Hooks>) -> Result<PartialPlan, Diagnostics> {
        let ValidatedProject { engine, providers, variables } = self.project.clone();
        let will_be_applied = hooks.scope() != ApplyScope::Nothing;
        let prior = self.prior_state(will_be_applied);
        let graph = Arc::new(Graph::new(&engine.project.tree, &prior.state)?);
        let walk = Arc::new(PartialWalk::new(hooks, &graph, self.halt.clone()));
        let setup =
            Setup { engine, graph, providers, variables, phase: Phase::planning(), partial: Some(walk.clone()) };

        let ScheduledPlan { plan, schedule, connections, .. } =
            ScheduledPlan::new(setup.clone(), prior.clone(), PlanOptions::default()).await?;
        let has_moves = !prior.origins.is_empty();
        if has_moves && walk.has_invalid_move() {
            let mut errors = plan.diagnostics;
            errors.push(Diagnostic::error("nothing is changed while a `moved` block is in error"));
            return Err(errors);
        }
        let applier = Applier::new(setup, plan, schedule, connections, self.state_writer.clone());
        if will_be_applied {
            self.state_writer.rebase(|state| {
                if has_moves {
                    state.clone_from(&prior.state);
                }
                applier.open(&prior.state, state);
            });
        }
        Ok(PartialPlan(applier))
    }

    fn prior_state(&self, will_be_applied: bool) -> MovedState {
        if let Some(moved) = self.moved.lock().take() {
            return moved;
        }
        let state = Arc::new(self.state_writer.with_state(|state| state.clone()));
        if will_be_applied {
            // A move that has become possible since waits for the next session: other applies are writing.
            MovedState { state, origins: Arc::default() }
        } else {
            MovedState::new(&self.project.engine.project.tree, &state, &mut Diagnostics::default())
        }
    }
}

impl PartialPlan {
    /// The changes that the apply would make.
    pub fn plan(&self) -> &Plan {
        self.0.plan()
    }

    /// Makes the changes, and tells the hooks about each.
    pub async fn apply(self) {
        self.0.walk().await;
    }
}

/// Gives the cause and the ids of the objects, in case this process does not live to record them.
fn describe_unsaved(cause: Option<StateError>, entries: &[Entry]) -> String {
    let cause = cause.map_or("The backend did not answer in time.".into(), |cause| cause.to_string());
    let objects = entries.iter().filter_map(|entry| match entry {
        Entry::Object(addr, _, record) => Some(format!("Not recorded yet: {addr} [id={}]", record.id()?)),
        _ => None,
    });
    let objects: Vec<_> = objects.collect();
    let detail = format!("{cause}\n{}", listing(objects.iter().cloned(), objects.len()));
    detail.trim_end().to_owned()
}
