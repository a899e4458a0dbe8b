//! Applying: a second walk that makes the planned changes, and records each as it happens.

mod change_journal;
mod instance;
mod progress;
mod schedule;
mod state_writer;

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, InstanceKey, Str, Value};
use bulkhead_state::State;
use futures::FutureExt;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use self::instance::Shared;
use self::progress::ApplyProgress;
pub(crate) use self::schedule::Schedule;
use self::schedule::Step;
pub(crate) use self::state_writer::StateWriter;
use crate::graph::dag::Status;
use crate::graph::{Block, Kind, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::Reach;
use crate::session::Session;
use crate::walk::{ConfiguredProviders, EvalContext, Run, Setup, Unknowns, block_value};
use crate::{Action, Change, ChangeCounts, Event, Plan, PlanMode};

/// What an apply did.
#[derive(Debug)]
#[non_exhaustive]
pub struct Applied {
    /// How many objects it affected.
    pub counts: ChangeCounts,
    /// The planned changes that it did not complete, in order of address.
    pub unfinished: Vec<Unfinished>,
    /// The outputs as the state now has them.
    pub outputs: BTreeMap<Str, Value>,
    /// There is an error here whenever anything is unfinished. If the state could not be saved,
    /// the last one says so.
    pub diagnostics: Diagnostics,
    /// Whether the interrupt cut it short.
    pub interrupted: bool,
    /// Where the state was written instead, if it could not be saved.
    pub recovery: Option<PathBuf>,
}

/// A planned change that was not completed.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Unfinished {
    /// The instance.
    pub addr: InstanceAddr,
    /// What was planned.
    pub action: Action,
    /// How far it got.
    pub status: ChangeStatus,
}

/// How far an unfinished change got.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ChangeStatus {
    /// It was tried, and there is an error about it.
    Failed,
    /// It was under way when the interrupt came.
    Interrupted,
    /// It is a create that was sent, and whose outcome the next run has to find out.
    Pending,
    /// Nothing was done.
    NotStarted,
    /// It is a replacement, of which only the delete was done.
    OnlyDeleted,
    /// It is a replacement, of which only the create was done.
    OnlyCreated,
}

impl fmt::Display for ChangeStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Pending => "pending, since it may have been made",
            Self::NotStarted => "not started",
            Self::OnlyCreated => "created, but the old object is not deleted yet",
            Self::OnlyDeleted => "deleted, but not created again",
        })
    }
}

/// Carries out one plan.
pub(crate) struct Applier {
    run: Arc<Run>,
    plan: Plan,
    schedule: Schedule,
    progress: Mutex<ApplyProgress>,
    state_writer: Arc<StateWriter>,
}

pub(crate) async fn apply(
    mut session: Session,
    plan: Plan,
    schedule: Schedule,
    connections: ConfiguredProviders,
) -> Applied {
    let (engine, prior, done) = (session.setup.engine.clone(), &session.prior.state, CancellationToken::new());
    let state_writer = Arc::new(StateWriter::new(State::clone(prior), session.lock.watch(), engine.interrupt.token()));
    let applier = Applier::new(session.setup.clone(), plan, schedule, connections, state_writer.clone());
    state_writer.rebase(|state| applier.open(prior, state));
    let walk = applier.walk().inspect(|_| done.cancel());
    let (completed, saved) = tokio::join!(walk, state_writer.save(&mut session.lock, &done, &engine));

    let ((mut counts, unfinished), state) = (applier.results(), state_writer.with_state(std::mem::take));
    let outputs = state.outputs.iter().map(|(name, output)| (name.clone(), output.value.clone())).collect();
    let held_back = applier.plan.diagnostics.iter().filter(|diagnostic| diagnostic.is_error()).cloned();
    let mut diagnostics: Diagnostics = held_back.chain(applier.run.diagnostics()).collect();
    let (unsaved, recovery) = match saved {
        Ok(()) => {
            diagnostics.extend(state_writer.failure().map(|cause| {
                let error = Diagnostic::error("the apply was stopped, because the state could not be saved");
                error.detail(cause).hint("all that was done is on record: apply again to do the rest")
            }));
            (None, None)
        }
        Err(cause) => {
            if state_writer.has_saved_nothing() {
                // What was done without a change outside, as for `terraform_data`, is lost with the state.
                counts = ChangeCounts::default();
            }
            let (error, recovery) = state_writer.rescue(&session.lock, state, cause).await;
            (Some(error), recovery)
        }
    };
    let mut diagnostics = session.close(diagnostics).await;
    let interrupted = !(completed && unfinished.is_empty()) && engine.interrupt.is_stopped();
    if interrupted {
        diagnostics = engine.conclude(diagnostics);
    }
    diagnostics.extend(unsaved);
    if !unfinished.is_empty() && !diagnostics.has_errors() {
        diagnostics.push(Diagnostic::error("some changes were held back by what could not be planned"));
    }
    Applied { counts, unfinished, outputs, diagnostics, interrupted, recovery }
}

impl Applier {
    pub(crate) fn new(
        mut setup: Setup,
        plan: Plan,
        schedule: Schedule,
        connections: ConfiguredProviders,
        state_writer: Arc<StateWriter>,
    ) -> Arc<Self> {
        setup.phase = setup.phase.applying();
        let mut run = Run::new(setup);
        (run.halt, run.connections) = (state_writer.halt.clone(), Mutex::new(connections));
        Arc::new(Self {
            run: Arc::new(run),
            progress: Mutex::new(ApplyProgress::new(&plan)),
            plan,
            schedule,
            state_writer,
        })
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Puts in `state` all of the plan that needs no provider. It was made against `prior`.
    pub(crate) fn open(&self, prior: &State, state: &mut State) {
        progress::open(&self.run, prior, &self.plan, &self.schedule, state);
    }

    /// Does the rest, and says whether every step passed.
    pub(crate) async fn walk(self: &Arc<Self>) -> bool {
        let work = |change: &Change| usize::from(change.action.deletes()) + usize::from(change.action.produces());
        self.run.emit(Event::Queued { count: self.plan.changes.iter().map(work).sum() });
        let statuses = self.run.walk(&self.schedule.steps, |step| self.clone().visit(step)).await;
        statuses.iter().all(|status| *status == Status::Done)
    }

    async fn visit(self: Arc<Self>, step: NodeId) -> WalkResult {
        match self.schedule.steps[step] {
            Step::Evaluate(node)
                if self.plan.mode != PlanMode::Normal || self.schedule.reach[node.index()] == Reach::Skipped =>
            {
                Ok(())
            }
            Step::Evaluate(node) => self.evaluate(node).await,
            Step::Cleared(_) | Step::Vacated(_) => Ok(()),
            Step::Delete(node) if self.schedule.spared.contains(&node) => Ok(()),
            Step::Delete(node) => self.delete(node, Change::deletes_first).await.or(Ok(())),
            Step::Deleted(node) => {
                let (doomed, progress) = (self.chosen(node, Change::deletes_first), self.progress.lock());
                if doomed.iter().all(|index| progress.deleted[*index]) { Ok(()) } else { Err(WalkError::Failed) }
            }
            Step::Dispose(node) if self.schedule.spared.contains(&node) => Err(WalkError::Failed),
            Step::Dispose(node) => self.delete(node, Change::deletes_last).await,
        }
    }

    async fn evaluate(self: &Arc<Self>, node: NodeId) -> WalkResult {
        let (run, was_planned) = (&self.run, self.schedule.planned[node.index()] == Status::Done);
        match &run.graph().dag[node].kind {
            // Even if one of a block's instances could not be planned, the others go ahead.
            Kind::Block(block) => {
                self.produce(node, block).await.and(if was_planned { Ok(()) } else { Err(WalkError::Failed) })
            }
            _ if !was_planned => Err(WalkError::Failed),
            Kind::Provider(_) if !run.graph().is_used(node) || run.connections.lock().contains_key(&node) => Ok(()),
            Kind::Provider(_) => run.configure(node).await,
            Kind::Import(_) => Ok(()),
            kind => {
                run.evaluate(node, Unknowns::Refuse)?;
                if let (Kind::Output(name), None, Some(value)) =
                    (kind, run.graph().entrance(node), run.scopes.value(node, 0))
                    && (run.partial().is_none() || value.is_wholly_known())
                {
                    self.state_writer.with_state(|state| match value.is_null() {
                        true => drop(state.outputs.remove(name)),
                        false => state.set_output(name.clone(), value),
                    });
                }
                Ok(())
            }
        }
    }

    /// Creates, updates or reads what is due of a block, and publishes the values of all its instances.
    async fn produce(self: &Arc<Self>, node: NodeId, block: &Block) -> WalkResult {
        let (run, changes) = (&self.run, &self.plan.changes);
        let Some((declaration, expanded)) = run.declaration(node).zip(run.expanded(node)) else { return Ok(()) };
        let has_conditions = declaration.lifecycle.has_conditions();
        let is_unplanned = |node: NodeId| self.schedule.planned[node.index()] != Status::Done;
        let must_wait = run.partial().is_some_and(|partial| partial.would_lose_trigger(node, is_unplanned));
        let staying = self.chosen(node, |change| change.action == Action::None || change.produces());
        let (mut values, mut due, mut verdict, mut dependencies) = (Vec::new(), Vec::new(), Ok(()), None);
        for of_module in staying.chunk_by(|a, b| changes[*a].addr.module == changes[*b].addr.module) {
            let (producing, unchanged): (Vec<usize>, Vec<usize>) =
                of_module.iter().partition(|index| changes[**index].produces());
            values.extend(unchanged.iter().map(|index| (*index, changes[*index].after.clone())));
            if producing.is_empty() && !has_conditions {
                continue;
            }
            // The keys were known when planning, but `each.value` may not have been.
            let at = expanded.position(&changes[of_module[0]].addr.module);
            let expansion =
                at.map(|at| EvalContext::within(run, node, at).expand(&declaration.repetition)).transpose()?;
            let dependencies = dependencies
                .get_or_insert_with(|| if block.is_managed() { run.graph().dependencies(node) } else { Arc::default() })
                .clone();
            let shared = Arc::new(Shared { applier: self.clone(), node, expansion, dependencies });
            verdict = unchanged
                .iter()
                .filter(|_| has_conditions)
                .map(|index| shared.confirm(*index))
                .fold(verdict, Result::and);
            let is_ready = |index: &usize| match &changes[*index] {
                change if change.deletes_first() => self.progress.lock().deleted[*index],
                change => !must_wait || change.action == Action::Create,
            };
            due.extend(producing.into_iter().filter(is_ready).map(|index| (shared.clone(), index)));
        }
        let limit = if block.is_managed() { &run.writes } else { &run.reads };
        values.extend(run.spread(limit, due.into_iter().map(|(shared, index)| Box::pin(shared.produce(index)))).await?);
        if values.len() < staying.len() {
            return Err(WalkError::Failed);
        }
        let mut by_module: Vec<Vec<(InstanceKey, Value)>> = vec![Vec::new(); expanded.instances.len()];
        for (index, value) in values {
            let InstanceAddr { module, key, .. } = &changes[index].addr;
            expanded.position(module).into_iter().for_each(|at| by_module[at].push((key.clone(), value.clone())));
        }
        run.scopes
            .publish(node, by_module.into_iter().map(|values| block_value(&declaration.repetition, values)).collect());
        verdict
    }

    async fn delete(self: &Arc<Self>, node: NodeId, wanted: fn(&Change) -> bool) -> WalkResult {
        let shared = Arc::new(Shared { applier: self.clone(), node, expansion: None, dependencies: Arc::default() });
        let jobs = self.chosen(node, wanted).into_iter().map(|index| Box::pin(shared.clone().delete(index)));
        self.run.spread(&self.run.writes, jobs).await.map(drop)
    }

    /// The indexes of those of a block's changes that are `wanted`.
    fn chosen(&self, node: NodeId, wanted: fn(&Change) -> bool) -> Vec<usize> {
        self.schedule.changes[node.index()].iter().copied().filter(|index| wanted(&self.plan.changes[*index])).collect()
    }

    fn results(&self) -> (ChangeCounts, Vec<Unfinished>) {
        let progress = self.progress.lock();
        let unfinished = self.plan.changes.iter().zip(&progress.statuses).filter_map(|(change, status)| {
            Some(Unfinished { status: (*status)?, addr: change.addr.clone(), action: change.action })
        });
        (progress.counts, unfinished.collect())
    }
}
