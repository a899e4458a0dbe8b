//! Works out the schedule of an apply: the order of its steps, and the blocks that it must not delete from.
//!
//! This module sums up what the plan does to each block, and the module `order` turns those summaries into steps.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::Diagnostics;
use bulkhead_state::{Record, State};
use petgraph::graph::DiGraph;

use super::order::{BlockSummary, Step, order_steps};
use crate::graph::dag::VisitStatus;
use crate::graph::{Graph, NodeId};
use crate::plan::Coverage;
use crate::walk::{ConfiguredProviders, Walk};
use crate::{Action, Change, Plan};

/// The order of an apply's steps, and what the apply needs to know about each node of the configuration's graph.
pub(crate) struct Schedule {
    /// The steps. The [`Step::Evaluate`] steps come first, with the same indexes as in the configuration's graph.
    pub(super) steps: DiGraph<Step, ()>,
    /// For each node, the indexes of its changes in the plan, in order.
    pub(super) change_indexes: Vec<Vec<usize>>,
    /// For each node, how much of it was planned.
    pub(super) coverage: Vec<Coverage>,
    /// For each node, whether it could be planned.
    plan_statuses: Vec<VisitStatus>,
    /// The blocks whose objects must not be deleted, because something that could not be planned may need them.
    pub(super) protected_blocks: HashSet<NodeId>,
}

impl Schedule {
    /// Schedules a `plan` that was made against `state`. Fails if there is no order in which to delete its objects.
    pub(crate) fn new(
        walk: &Walk,
        state: &State,
        plan: &Plan,
        plan_statuses: Vec<VisitStatus>,
        coverage: Vec<Coverage>,
        configured_providers: &ConfiguredProviders,
    ) -> Result<Self, Diagnostics> {
        let graph = walk.graph();
        let change_indexes = change_indexes_by_node(graph, plan);

        // With nothing to delete, the order is that of the configuration's graph, and needs no summaries.
        let mut summaries = Vec::new();
        if plan.changes.iter().any(|change| change.action.deletes()) {
            for node in graph.dag.node_indices() {
                let changes: Vec<_> = change_indexes[node.index()].iter().map(|index| &plan.changes[*index]).collect();
                summaries.push(summarize_block(graph, node, state, &changes, configured_providers));
            }
            find_successors(graph, plan, &mut summaries);
        }

        let mut protected_blocks = HashSet::new();
        for (node, summary) in graph.dag.node_indices().zip(&summaries) {
            let has_unknown_instance = walk.partial().is_some_and(|partial| partial.has_unknown_instance(node));
            if plan_statuses[node.index()] != VisitStatus::Done || has_unknown_instance {
                protected_blocks.extend(&summary.dependencies_of_all);
            }
        }
        let steps = order_steps(graph, &summaries)?;
        Ok(Self { steps, change_indexes, coverage, plan_statuses, protected_blocks })
    }

    /// Returns whether all of `node` was planned with no error.
    pub(super) fn was_planned(&self, node: NodeId) -> bool {
        self.plan_statuses[node.index()] == VisitStatus::Done
    }
}

/// Returns, for each node, the indexes of its changes in `plan`.
fn change_indexes_by_node(graph: &Graph, plan: &Plan) -> Vec<Vec<usize>> {
    let is_same_block = |left: &Change, right: &Change| {
        left.addr.resource == right.addr.resource && left.addr.module == right.addr.module
    };
    let mut indexes = vec![Vec::new(); graph.dag.node_count()];
    let mut start = 0;
    for changes in plan.changes.chunk_by(is_same_block) {
        let end = start + changes.len();
        if let Some(node) = graph.find_block_of(&changes[0].addr) {
            indexes[node.index()].extend(start..end);
        }
        start = end;
    }
    indexes
}

/// Sums up the `changes` of `node`. The summary of a node that is not a block is empty.
fn summarize_block(
    graph: &Graph,
    node: NodeId,
    state: &State,
    changes: &[&Change],
    configured_providers: &ConfiguredProviders,
) -> BlockSummary {
    let Some(block) = graph.block(node) else { return BlockSummary::default() };
    let dependencies_of_changes = |is_selected: fn(Action) -> bool| {
        let selected = changes.iter().filter(|change| is_selected(change.action));
        let records = selected.filter_map(|change| state.last_known(&change.addr));
        stored_dependencies(graph, node, records.map(AsRef::as_ref))
    };
    let is_provider_configured = configured_providers.contains_key(&block.provider);
    BlockSummary {
        deletes_first: changes.iter().any(|change| change.deletes_first()),
        deletes_last: changes.iter().any(|change| change.deletes_last()),
        produces: changes.iter().any(|change| change.produces()),
        creates: changes.iter().any(|change| change.action.creates()),
        frees_key: changes.iter().any(|change| change.deletes_first() && change.frees_key()),
        key_space: changes.first().map(|change| change.schema.key_space(&block.addr.type_name).clone()),
        successors: HashSet::new(),
        unconfigured_provider: if is_provider_configured { None } else { Some(block.provider) },
        dependencies_of_deleted: dependencies_of_changes(Action::deletes),
        dependencies_of_written: dependencies_of_changes(Action::produces),
        dependencies_of_all: stored_dependencies(graph, node, block.stored_records(state).map(AsRef::as_ref)),
    }
}

/// Returns the managed blocks, other than `node` itself, that `records` name as their dependencies.
fn stored_dependencies<'a>(graph: &Graph, node: NodeId, records: impl Iterator<Item = &'a Record>) -> HashSet<NodeId> {
    let names = records.flat_map(|record| record.dependencies.iter());
    let blocks = names.filter_map(|name| graph.find_block_by_name(name));
    blocks.filter(|block| *block != node && graph.is_managed(*block)).collect()
}

/// Notes which blocks create an object with the same key as an object that is deleted last. That delete has to wait for
/// them, to learn whether its object has been overwritten.
fn find_successors(graph: &Graph, plan: &Plan, summaries: &mut [BlockSummary]) {
    let mut deleted_last = BTreeMap::new();
    for change in plan.changes.iter().filter(|change| change.deletes_last()) {
        if let Some(key) = change.key_of(&change.before)
            && let Some(node) = graph.find_block_of(&change.addr)
        {
            deleted_last.insert(key, node);
        }
    }
    if deleted_last.is_empty() {
        return;
    }
    for change in plan.changes.iter().filter(|change| change.action.creates()) {
        if let Some(key) = change.key_of(&change.after)
            && let Some(predecessor) = deleted_last.get(&key)
            && let Some(successor) = graph.find_block_of(&change.addr)
        {
            summaries[predecessor.index()].successors.insert(successor);
        }
    }
}
