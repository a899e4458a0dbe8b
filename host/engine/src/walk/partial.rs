//! Tracks which nodes have to wait in a partial walk, in which the caller's [`Hooks`] decide what is planned.
//!
//! An *unknown instance* is one that the walk has left alone without a value, so that references to it are unknown.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bulkhead_model::{InstanceAddr, Value};
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::graph::{Graph, NodeId};
use crate::hooks::{ApplyScope, Hooks, Risk, WalkError, WalkResult};
use crate::{Change, Plan};

/// The state of one plan and its apply, which cover only the instances that the caller admits.
pub(crate) struct PartialWalk {
    pub(crate) hooks: Arc<dyn Hooks>,
    /// This token is cancelled by an interrupt, or when the state cannot be saved.
    pub(super) cancellation: CancellationToken,
    /// For each block, the blocks that its `replace_triggered_by` names.
    triggers: HashMap<NodeId, Vec<NodeId>>,
    /// For each block, the blocks whose `replace_triggered_by` names it.
    triggered_blocks: HashMap<NodeId, Vec<NodeId>>,
    /// For each node, whether it has an unknown instance.
    has_unknown_instance: Vec<AtomicBool>,
    /// For each node, whether it depends on an unknown instance, directly or not.
    depends_on_unknown_instance: Vec<AtomicBool>,
    /// The nodes that depend on a file which may still be changing, each with the time to wait for that file.
    file_waits: Mutex<HashMap<NodeId, Duration>>,
    /// For each instance that was admitted, whether its planning has succeeded.
    is_planned: Mutex<HashMap<InstanceAddr, bool>>,
    has_invalid_move: AtomicBool,
}

impl PartialWalk {
    pub(crate) fn new(hooks: Arc<dyn Hooks>, graph: &Graph, cancellation: CancellationToken) -> Self {
        let mut triggers: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        let mut triggered_blocks: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        for (node, block) in graph.blocks() {
            let Some(module) = graph.module_of(node) else { continue };
            let Some(declaration) = graph.tree[module].module.resources.get(&block.addr) else { continue };
            let mentions = declaration.lifecycle.replace_triggered_by.iter().flat_map(|entry| entry.expr.references());
            for trigger in mentions.filter_map(|mention| graph.find(module, mention.reference)) {
                triggers.entry(node).or_default().push(trigger);
                triggered_blocks.entry(trigger).or_default().push(node);
            }
        }
        let flag_for_each_node = || graph.dag.node_indices().map(|_| AtomicBool::new(false)).collect();
        Self {
            hooks,
            cancellation,
            triggers,
            triggered_blocks,
            has_unknown_instance: flag_for_each_node(),
            depends_on_unknown_instance: flag_for_each_node(),
            file_waits: Mutex::default(),
            is_planned: Mutex::default(),
            has_invalid_move: AtomicBool::new(false),
        }
    }

    /// Passes on to `node` what its dependencies have to wait for. This must come first in the node's visit.
    pub(crate) fn begin_visit(&self, graph: &Graph, node: NodeId) {
        let depends_on_unknown = graph.dag.neighbors(node).any(|dependency| self.holds_up_dependents(dependency));
        self.depends_on_unknown_instance[node.index()].store(depends_on_unknown, Relaxed);

        let mut file_waits = self.file_waits.lock();
        let inherited_waits = graph.dag.neighbors(node).filter_map(|dependency| file_waits.get(&dependency).copied());
        if let Some(longest_wait) = inherited_waits.max() {
            file_waits.insert(node, longest_wait);
        }
    }

    pub(crate) fn depends_on_unknown_instance(&self, node: NodeId) -> bool {
        self.depends_on_unknown_instance[node.index()].load(Relaxed)
    }

    pub(crate) fn has_unknown_instance(&self, node: NodeId) -> bool {
        self.has_unknown_instance[node.index()].load(Relaxed)
    }

    /// Returns whether `node` has an unknown instance, or depends on one.
    pub(crate) fn holds_up_dependents(&self, node: NodeId) -> bool {
        self.has_unknown_instance(node) || self.depends_on_unknown_instance(node)
    }

    pub(crate) fn note_unknown_instance(&self, node: NodeId) {
        self.has_unknown_instance[node.index()].store(true, Relaxed);
    }

    /// Returns the blocks whose changes would make this walk replace the objects of `node`. There are none if the
    /// caller holds back replacements.
    pub(crate) fn triggers(&self, node: NodeId) -> &[NodeId] {
        if self.hooks.scope() == ApplyScope::CreatesAndUpdates {
            return &[];
        }
        self.triggers.get(&node).map(Vec::as_slice).unwrap_or_default()
    }

    /// Returns whether a change to `node` should trigger the replacement of a block that has an unknown instance, or
    /// that `is_unplanned`. Once that change is made, no later walk can tell that the replacement is still due.
    pub(crate) fn would_lose_trigger(&self, node: NodeId, is_unplanned: impl Fn(NodeId) -> bool) -> bool {
        let Some(triggered_blocks) = self.triggered_blocks.get(&node) else { return false };
        triggered_blocks.iter().any(|&block| self.has_unknown_instance(block) || is_unplanned(block))
    }

    /// Notes that a `moved` block is in error, so that no move is stored.
    pub(crate) fn note_invalid_move(&self) {
        self.has_invalid_move.store(true, Relaxed);
    }

    pub(crate) fn has_invalid_move(&self) -> bool {
        self.has_invalid_move.load(Relaxed)
    }

    /// Plans an admitted instance by running `task`, and drops the task if it is slow and `can_be_deferred`.
    /// Returns the instance's value, or `None` if the instance has failed or was deferred, and so is to be left alone.
    pub(crate) async fn plan_admitted(
        &self,
        addr: &InstanceAddr,
        can_be_deferred: bool,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Option<Value>> {
        // This stays false if the task panics.
        self.is_planned.lock().insert(addr.clone(), false);
        let finished = tokio::select! {
            biased;
            result = task => Some(result),
            () = self.hooks.wait_until_slow(), if can_be_deferred => None,
        };
        let Some(result) = finished else {
            self.hooks.deferred(addr);
            return Ok(None);
        };
        self.hooks.planned(addr, result.as_ref().map_err(|error| *error));
        match result {
            Ok(value) => {
                self.is_planned.lock().insert(addr.clone(), true);
                Ok(Some(value))
            }
            Err(WalkError::Failed) => Ok(None),
            Err(WalkError::Cancelled) => Err(WalkError::Cancelled),
        }
    }

    /// Tells the hooks what a function has read from a file while `node` was evaluated, and notes how long to wait.
    pub(super) fn note_file_read(&self, node: NodeId, function: &str, arguments: &[Value], found: Option<&Value>) {
        if let Some(wait) = self.hooks.read_file(function, arguments, found) {
            let mut file_waits = self.file_waits.lock();
            let longest_wait = file_waits.entry(node).or_default();
            *longest_wait = wait.max(*longest_wait);
        }
    }

    /// Asks the hooks whether `change`, of an instance of `node`, has to stay out of the plan.
    pub(crate) fn holds_back(&self, node: NodeId, change: &Change, risk: &Risk) -> bool {
        let is_trigger = self.triggered_blocks.contains_key(&node);
        let file_wait = self.file_waits.lock().get(&node).copied();
        self.hooks.holds_back(change, &Risk { is_trigger, file_wait, ..risk.clone() })
    }

    /// Removes from `plan` what was added for instances whose planning then failed or was deferred.
    pub(crate) fn remove_incomplete_changes(&self, plan: &mut Plan) {
        let is_planned = self.is_planned.lock();
        plan.dropped.retain(|addr| is_planned.get(addr) != Some(&false));
        plan.changes.retain(|change| change.deposed.is_none() || is_planned.get(&change.addr) == Some(&true));
    }
}
