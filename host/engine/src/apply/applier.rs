//! Walks the steps of a schedule, and starts a task for each instance that a step has to change.

use std::sync::Arc;

use bulkhead_config::Resource;
use bulkhead_model::{InstanceKey, Str, Value};
use bulkhead_provider::policy::Intent;
use bulkhead_state::State;
use parking_lot::Mutex;

use super::instance::BlockApplier;
use super::order::Step;
use super::progress::ApplyProgress;
use super::{Schedule, StateWriter, Unfinished, state_only};
use crate::graph::{NodeId, NodeKind, ResourceBlock, dag};
use crate::hooks::{WalkError, WalkResult};
use crate::plan::Coverage;
use crate::walk::{ConfiguredProviders, EvalContext, UnknownExpansion, Walk, WalkInputs, combine_instances};
use crate::{Action, Change, ChangeCounts, Event, Plan, PlanMode};

/// Carries out one plan. A change is identified by its index in [`Plan::changes`].
pub(crate) struct Applier {
    pub(super) walk: Arc<Walk>,
    pub(super) plan: Plan,
    pub(super) schedule: Schedule,
    pub(super) progress: Mutex<ApplyProgress>,
    pub(super) state_writer: Arc<StateWriter>,
}

/// The instances of one block that are to exist after the apply, sorted by what has to be done for them.
struct BlockWork {
    /// The value of each instance that needs no operation, with the index of its change.
    values: Vec<(usize, Value)>,
    /// The creates, updates and reads that can start, each with the index of its change.
    jobs: Vec<(Arc<BlockApplier>, usize)>,
    /// The result of checking the conditions of the instances that need no operation.
    conditions_result: WalkResult,
}

impl Applier {
    pub(crate) fn new(
        mut inputs: WalkInputs,
        plan: Plan,
        schedule: Schedule,
        configured_providers: ConfiguredProviders,
        state_writer: Arc<StateWriter>,
    ) -> Arc<Self> {
        inputs.phase = inputs.phase.applying();
        let mut walk = Walk::new(inputs);
        walk.cancellation = state_writer.cancellation.clone();
        walk.configured_providers = Mutex::new(configured_providers);
        let progress = Mutex::new(ApplyProgress::new(&plan));
        Arc::new(Self { walk: Arc::new(walk), plan, schedule, progress, state_writer })
    }

    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Puts in `state` the part of the plan that needs no provider. The plan was made against `prior`.
    pub(crate) fn apply_state_only_changes(&self, prior: &State, state: &mut State) {
        state_only::apply(self.walk.graph(), &self.plan, &self.schedule, prior, state);
    }

    /// Makes the changes that need a provider, and returns whether every step has succeeded.
    pub(crate) async fn run(self: &Arc<Self>) -> bool {
        let operation_count = |change: &Change| usize::from(change.action.deletes()) + usize::from(change.produces());
        self.walk.emit(Event::Queued { count: self.plan.changes.iter().map(operation_count).sum() });
        let statuses = self.walk.visit_all(&self.schedule.steps, |step| self.clone().visit(step)).await;
        dag::all_done(&statuses)
    }

    /// Returns the number of objects that have been affected, and the changes that are not complete.
    pub(super) fn results(&self) -> (ChangeCounts, Vec<Unfinished>) {
        let progress = self.progress.lock();
        (progress.counts, progress.unfinished(&self.plan))
    }

    async fn visit(self: Arc<Self>, step: NodeId) -> WalkResult {
        match self.schedule.steps[step] {
            Step::Evaluate(node) => self.evaluate(node).await,
            Step::DependentsDeleted(_) | Step::KeysFreed(_) => Ok(()),
            Step::DeleteFirst(node) => {
                // This step never fails. The `CheckDeleted` step that follows it does, if an object is left.
                if !self.schedule.protected_blocks.contains(&node) {
                    self.delete_objects(node, Change::deletes_first).await.ok();
                }
                Ok(())
            }
            Step::CheckDeleted(node) => self.check_deleted(node),
            Step::DeleteLast(node) if self.schedule.protected_blocks.contains(&node) => Err(WalkError::Failed),
            Step::DeleteLast(node) => self.delete_objects(node, Change::deletes_last).await,
        }
    }

    /// Deletes, concurrently, the objects of those changes of a block that `is_selected` picks.
    async fn delete_objects(self: &Arc<Self>, node: NodeId, is_selected: fn(&Change) -> bool) -> WalkResult {
        let block_applier =
            Arc::new(BlockApplier { applier: self.clone(), node, expansion: None, dependencies: Arc::default() });
        let indexes = self.select_changes(node, is_selected);
        let tasks = indexes.into_iter().map(|index| Box::pin(block_applier.clone().delete(index)));
        self.walk.run_concurrently(node, Intent::Change, tasks).await?;
        Ok(())
    }

    /// Fails unless every object of a block that is to be deleted first has been deleted.
    fn check_deleted(&self, node: NodeId) -> WalkResult {
        let indexes = self.select_changes(node, Change::deletes_first);
        let progress = self.progress.lock();
        if indexes.iter().all(|index| progress.is_deleted[*index]) { Ok(()) } else { Err(WalkError::Failed) }
    }

    /// Evaluates a node of the configuration's graph. For a block, that is to create, update or read its instances.
    async fn evaluate(self: &Arc<Self>, node: NodeId) -> WalkResult {
        if self.plan.mode != PlanMode::Normal || self.schedule.coverage[node.index()] == Coverage::Skipped {
            return Ok(());
        }
        let walk = &self.walk;
        let kind = walk.graph().kind(node);
        // Even if one of a block's instances could not be planned, the others go ahead.
        if let NodeKind::Resource(block) = kind {
            self.apply_block(node, block).await?;
        }
        if !self.schedule.was_planned(node) {
            return Err(WalkError::Failed);
        }
        match kind {
            NodeKind::Resource(_) | NodeKind::Import(_) => Ok(()),
            NodeKind::Provider(_) => {
                let needs_configuring =
                    walk.graph().is_used(node) && !walk.configured_providers.lock().contains_key(&node);
                if needs_configuring { walk.configure_provider(node).await } else { Ok(()) }
            }
            _ => {
                walk.evaluate(node, UnknownExpansion::Fail)?;
                if let Some((name, value)) = walk.root_output(node) {
                    self.store_output(name, value);
                }
                Ok(())
            }
        }
    }

    fn store_output(&self, name: &Str, value: &Value) {
        // An output that depends on an instance which a partial walk has left alone keeps its stored value.
        if self.walk.partial().is_some() && !value.is_wholly_known() {
            return;
        }
        self.state_writer.with_state(|state| {
            if value.is_null() {
                state.outputs.remove(name);
            } else {
                state.set_output(name.clone(), value);
            }
        });
    }

    /// Creates, updates or reads the instances of a block as planned, and then publishes the block's values.
    async fn apply_block(self: &Arc<Self>, node: NodeId, block: &ResourceBlock) -> WalkResult {
        let walk = &self.walk;
        let Some(declaration) = walk.declaration(node) else { return Ok(()) };
        if walk.expanded_module(node).is_none() {
            return Ok(());
        }
        let indexes = self.select_changes(node, |change| change.action == Action::None || change.produces());
        let BlockWork { mut values, jobs, conditions_result } =
            self.prepare_block(node, block, declaration, &indexes)?;

        let intent = if block.is_managed() { Intent::Change } else { Intent::Read };
        let tasks = jobs.into_iter().map(|(block_applier, index)| Box::pin(block_applier.produce(index)));
        values.extend(walk.run_concurrently(node, intent, tasks).await?);
        if values.len() < indexes.len() {
            // Some change could not start, so the block has no complete value.
            return Err(WalkError::Failed);
        }
        self.publish_block(node, declaration, values);
        conditions_result
    }

    /// Works out what has to be done for the changes at `indexes`, which belong to one block and are in
    /// order of address.
    fn prepare_block(
        self: &Arc<Self>,
        node: NodeId,
        block: &ResourceBlock,
        declaration: &Resource,
        indexes: &[usize],
    ) -> WalkResult<BlockWork> {
        let walk = &self.walk;
        let changes = &self.plan.changes;
        let has_conditions = declaration.lifecycle.has_conditions();
        let is_unplanned = |node: NodeId| !self.schedule.was_planned(node);
        let would_lose_trigger = walk.partial().is_some_and(|partial| partial.would_lose_trigger(node, is_unplanned));

        let mut work = BlockWork { values: Vec::new(), jobs: Vec::new(), conditions_result: Ok(()) };
        let mut cached_dependencies = None;
        for in_module in indexes.chunk_by(|left, right| changes[*left].addr.module == changes[*right].addr.module) {
            let (producing, unchanged): (Vec<usize>, Vec<usize>) =
                in_module.iter().partition(|index| changes[**index].produces());
            work.values.extend(unchanged.iter().map(|index| (*index, changes[*index].after.clone())));
            if producing.is_empty() && !has_conditions {
                continue;
            }

            // The keys were known during the plan, but `each.value` may not have been.
            let expansion = match walk.module_index(node, &changes[in_module[0]].addr.module) {
                Some(module_index) => {
                    Some(EvalContext::in_module(walk, node, module_index).expand(&declaration.repetition)?)
                }
                None => None,
            };
            let dependencies = cached_dependencies.get_or_insert_with(|| {
                if block.is_managed() { walk.graph().dependencies_to_store(node) } else { Arc::default() }
            });
            let block_applier =
                Arc::new(BlockApplier { applier: self.clone(), node, expansion, dependencies: dependencies.clone() });

            if has_conditions {
                for index in unchanged {
                    let result = block_applier.check_unchanged(index);
                    work.conditions_result = work.conditions_result.and(result);
                }
            }
            for index in producing {
                if self.can_start(index, would_lose_trigger) {
                    work.jobs.push((block_applier.clone(), index));
                }
            }
        }
        Ok(work)
    }

    /// Returns whether the create, update or read of the change at `index` can start.
    fn can_start(&self, index: usize, would_lose_trigger: bool) -> bool {
        let change = &self.plan.changes[index];
        if change.deletes_first() {
            return self.progress.lock().is_deleted[index];
        }
        // A plain create triggers no replacement, so it has no trigger to lose.
        !would_lose_trigger || change.action == Action::Create
    }

    /// Publishes a block's value in each instance of its module. `values` has the value of each change, with its index.
    fn publish_block(&self, node: NodeId, declaration: &Resource, values: Vec<(usize, Value)>) {
        let walk = &self.walk;
        let mut values_by_module: Vec<Vec<(InstanceKey, Value)>> = vec![Vec::new(); walk.module_instances(node).len()];
        for (index, value) in values {
            let addr = &self.plan.changes[index].addr;
            if let Some(module_index) = walk.module_index(node, &addr.module) {
                values_by_module[module_index].push((addr.key.clone(), value));
            }
        }
        let block_values =
            values_by_module.into_iter().map(|values| combine_instances(&declaration.repetition, values));
        walk.scopes.publish(node, block_values.collect());
    }

    /// Returns the indexes of those changes of a block that `is_selected` picks.
    fn select_changes(&self, node: NodeId, is_selected: fn(&Change) -> bool) -> Vec<usize> {
        let indexes = self.schedule.change_indexes[node.index()].iter().copied();
        indexes.filter(|index| is_selected(&self.plan.changes[*index])).collect()
    }
}
