//! Runs several partial plans and their applies at once, under one lock and with one journal.
//!
//! A partial plan covers only the instances that the caller's [`Hooks`] admit. The hooks must admit each instance to at
//! most one plan at a time.

use std::sync::Arc;

use bulkhead_config::Phase;
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_state::{Entry, Lock, State, Unsaved};
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::apply::{Applier, SaveError, StateWriter};
use crate::graph::Graph;
use crate::hooks::{ApplyScope, Hooks};
use crate::listing::truncated_list;
use crate::plan::MovedState;
use crate::providers::{ProviderRequirements, Providers};
use crate::scheduled_plan::ScheduledPlan;
use crate::walk::{PartialWalk, WalkInputs};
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
    /// This token is cancelled by an interrupt, or when the state cannot be saved.
    cancellation: CancellationToken,
    /// The state after the `moved` blocks, until the first plan takes it.
    initial_state: Mutex<Option<MovedState>>,
}

/// A plan of the instances that its hooks admitted.
pub struct PartialPlan(Arc<Applier>);

/// A failure to save the state, which cut a session's work short.
pub struct SaveFailure {
    /// The backend's error, followed by the objects that are not recorded.
    pub detail: String,
    /// Whether the last write of the state succeeded after all.
    pub has_recovered: bool,
    /// The changes that the backend lacks, if there are any.
    pub unsaved: Option<Unsaved>,
}

impl ValidatedProject {
    /// Loads the providers and validates the configuration, without the state. On success, also returns any warnings.
    pub async fn new(engine: Engine, variables: Variables) -> Result<(Self, Diagnostics), Diagnostics> {
        let (providers, warnings) = engine.load_and_validate().await?;
        Ok((Self { engine, providers, variables: Arc::new(variables) }, warnings))
    }

    /// Returns the engine that works on the project.
    pub fn engine(&self) -> &Engine {
        &self.engine
    }
}

impl SharedSession {
    /// Starts a session from the state that `lock` holds. On success, also returns any warnings.
    pub async fn open(project: &ValidatedProject, lock: &Lock) -> Result<(Self, Diagnostics), Diagnostics> {
        let mut project = project.clone();
        project.providers.load(&project.engine, ProviderRequirements::default().stored_in(lock.state())).await?;
        let mut warnings = Diagnostics::default();
        let moved_state = MovedState::new(project.engine.tree(), lock.state(), &mut warnings);
        let cancellation = project.engine.interrupt.token();
        let state_writer = Arc::new(StateWriter::new(State::clone(lock.state()), lock.watch(), cancellation.clone()));
        let session = Self { project, state_writer, cancellation, initial_state: Mutex::new(Some(moved_state)) };
        Ok((session, warnings))
    }

    /// Returns whether nothing new will start, because of an interrupt or because the state cannot be saved.
    pub fn is_cancelled(&self) -> bool {
        self.cancellation.is_cancelled()
    }

    /// Writes the journal while `work` plans and applies, and then writes the state whatever has happened.
    pub async fn record<T>(&self, lock: &mut Lock, work: impl Future<Output = T>) -> (T, Result<(), SaveFailure>) {
        let done = CancellationToken::new();
        let work = work.inspect(|_| done.cancel());
        let (result, saved) = tokio::join!(work, self.state_writer.run(lock, &done, &self.project.engine));
        let saved = match (saved, self.state_writer.failure()) {
            (Ok(()), None) => Ok(()),
            (Ok(()), Some(detail)) => Err(SaveFailure { detail, has_recovered: true, unsaved: None }),
            (Err(cause), _) => Err(self.save_failure(&cause, lock)),
        };
        (result, saved)
    }

    /// Describes a failure of the last write of the state.
    fn save_failure(&self, cause: &SaveError, lock: &Lock) -> SaveFailure {
        let entries = self.state_writer.pending_entries();
        let detail = describe_unsaved(cause, &entries);
        let unsaved = if entries.is_empty() { None } else { Some(Unsaved { saved: lock.state().clone(), entries }) };
        SaveFailure { detail, has_recovered: false, unsaved }
    }

    /// Plans the instances that `hooks` admits, against the state as the earlier plans have left it.
    ///
    /// Unless the hooks apply nothing, the part of the plan that needs no provider is put in the state at once. The
    /// first plan carries out the `moved` blocks, so it must return before a second plan starts.
    pub async fn plan(&self, hooks: Arc<dyn Hooks>) -> Result<PartialPlan, Diagnostics> {
        let ValidatedProject { engine, providers, variables } = self.project.clone();
        let will_be_applied = hooks.scope() != ApplyScope::Nothing;
        let prior = self.prior_state(will_be_applied);
        let graph = Arc::new(Graph::new(engine.tree(), &prior.state)?);
        let partial = Arc::new(PartialWalk::new(hooks, &graph, self.cancellation.clone()));
        let phase = Phase::planning();
        let inputs = WalkInputs { engine, graph, providers, variables, phase, partial: Some(partial.clone()) };

        let ScheduledPlan { plan, schedule, configured_providers, .. } =
            ScheduledPlan::new(inputs.clone(), prior.clone(), PlanOptions::default()).await?;
        let has_moves = !prior.previous_addresses.is_empty();
        if has_moves && partial.has_invalid_move() {
            let mut errors = plan.diagnostics;
            errors.push(Diagnostic::error("nothing is changed while a `moved` block is in error"));
            return Err(errors);
        }
        let applier = Applier::new(inputs, plan, schedule, configured_providers, self.state_writer.clone());
        if will_be_applied {
            self.state_writer.rebase(|state| {
                if has_moves {
                    state.clone_from(&prior.state);
                }
                applier.apply_state_only_changes(&prior.state, state);
            });
        }
        Ok(PartialPlan(applier))
    }

    /// Returns the state for the next plan to start from.
    fn prior_state(&self, will_be_applied: bool) -> MovedState {
        if let Some(initial_state) = self.initial_state.lock().take() {
            return initial_state;
        }
        let state = Arc::new(self.state_writer.with_state(|state| state.clone()));
        if will_be_applied {
            // A move that has become possible in the meantime waits for the next session: other applies are writing.
            MovedState::without_moves(state)
        } else {
            MovedState::new(self.project.engine.tree(), &state, &mut Diagnostics::default())
        }
    }
}

impl PartialPlan {
    /// Returns the changes that the apply would make.
    pub fn plan(&self) -> &Plan {
        self.0.plan()
    }

    /// Makes the changes, and reports each to the hooks.
    pub async fn apply(self) {
        self.0.run().await;
    }
}

/// Gives the cause and the ids of the objects, in case this process does not live to record them.
fn describe_unsaved(cause: &SaveError, entries: &[Entry]) -> String {
    let mut objects = Vec::new();
    for entry in entries {
        if let Entry::Object(addr, _, record) = entry
            && let Some(id) = record.id()
        {
            objects.push(format!("Not recorded yet: {addr} [id={id}]"));
        }
    }
    let detail = format!("{cause}\n{}", truncated_list(objects.into_iter()));
    detail.trim_end().to_owned()
}
