//! What a walk with [`Hooks`] tracks about the graph: which nodes wait for an instance that is left alone.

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

/// One plan and its apply, of only those instances that the caller admits.
pub(crate) struct PartialWalk {
    pub(crate) hooks: Arc<dyn Hooks>,
    /// This token is cancelled once nothing more can be recorded.
    pub(crate) halt: CancellationToken,
    /// For each block, the blocks that its `replace_triggered_by` names.
    triggers: HashMap<NodeId, Vec<NodeId>>,
    /// For each block, the blocks whose `replace_triggered_by` names it.
    triggered: HashMap<NodeId, Vec<NodeId>>,
    /// For each node, whether an instance of it is left alone.
    stalled: Vec<AtomicBool>,
    /// For each node, whether it depends on an instance that is left alone.
    behind: Vec<AtomicBool>,
    /// The nodes that rest on a file which has not settled, each with the time until it may have.
    unsettled_inputs: Mutex<HashMap<NodeId, Duration>>,
    /// For each instance that was admitted, whether its planning came to a result.
    is_planned: Mutex<HashMap<InstanceAddr, bool>>,
    has_invalid_move: AtomicBool,
}

impl PartialWalk {
    pub(crate) fn new(hooks: Arc<dyn Hooks>, graph: &Graph, halt: CancellationToken) -> Self {
        let mut triggers: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        let mut triggered: HashMap<NodeId, Vec<NodeId>> = HashMap::new();
        for (node, block) in graph.blocks() {
            let Some(module) = graph.dag[node].module else { continue };
            let declaration = graph.tree[module].module.resources.get(&block.addr);
            let named = declaration.into_iter().flat_map(|it| &it.lifecycle.replace_triggered_by);
            for trigger in named.flat_map(|it| it.expr.references()).filter_map(|it| graph.find(module, it.reference)) {
                triggers.entry(node).or_default().push(trigger);
                triggered.entry(trigger).or_default().push(node);
            }
        }
        let flags = || graph.dag.node_indices().map(|_| AtomicBool::new(false)).collect();
        Self {
            hooks,
            halt,
            triggers,
            triggered,
            stalled: flags(),
            behind: flags(),
            unsettled_inputs: Mutex::default(),
            is_planned: Mutex::default(),
            has_invalid_move: AtomicBool::new(false),
        }
    }

    /// Starts the visit of a node, and says whether the node depends on an instance that is left alone.
    pub(crate) fn arrive(&self, graph: &Graph, node: NodeId) -> bool {
        let is_behind = graph.dag.neighbors(node).any(|needed| self.holds_up(needed));
        self.behind[node.index()].store(is_behind, Relaxed);
        let mut unsettled = self.unsettled_inputs.lock();
        if let Some(wait) = graph.dag.neighbors(node).filter_map(|needed| unsettled.get(&needed).copied()).max() {
            unsettled.insert(node, wait);
        }
        is_behind
    }

    pub(crate) fn is_behind(&self, node: NodeId) -> bool {
        self.behind[node.index()].load(Relaxed)
    }

    pub(crate) fn is_stalled(&self, node: NodeId) -> bool {
        self.stalled[node.index()].load(Relaxed)
    }

    /// Whether `node` has an instance that is left alone, or depends on one.
    pub(crate) fn holds_up(&self, node: NodeId) -> bool {
        self.is_stalled(node) || self.is_behind(node)
    }

    pub(crate) fn stall(&self, node: NodeId) {
        self.stalled[node.index()].store(true, Relaxed);
    }

    /// The blocks whose changes would have this walk replace the objects of `node`.
    pub(crate) fn triggers(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        let replaces = self.hooks.scope() != ApplyScope::CreatesAndUpdates;
        self.triggers.get(&node).filter(|_| replaces).into_iter().flatten().copied()
    }

    /// Whether a change to `node` should replace something that is left alone, or that `is_unplanned`.
    /// Once it was made, no later walk could tell that the replacement is still owed.
    pub(crate) fn would_lose_trigger(&self, node: NodeId, is_unplanned: impl Fn(NodeId) -> bool) -> bool {
        self.triggered.get(&node).into_iter().flatten().any(|&it| self.is_stalled(it) || is_unplanned(it))
    }

    /// Notes that the configuration is wrong about its moves, which must then not be stored.
    pub(crate) fn note_invalid_move(&self) {
        self.has_invalid_move.store(true, Relaxed);
    }

    pub(crate) fn has_invalid_move(&self) -> bool {
        self.has_invalid_move.load(Relaxed)
    }

    /// Plans an admitted instance through `task`, and gives up on that if it is slow and `can_be_deferred`.
    /// Returns the instance's value, unless it is to be left alone.
    pub(crate) async fn plan_admitted(
        &self,
        addr: &InstanceAddr,
        can_be_deferred: bool,
        task: impl Future<Output = WalkResult<Value>>,
    ) -> WalkResult<Option<Value>> {
        // This stays false if the task panics.
        self.is_planned.lock().insert(addr.clone(), false);
        let ended = tokio::select! {
            biased;
            result = task => Some(result),
            () = self.hooks.wait_until_slow(), if can_be_deferred => None,
        };
        let Some(result) = ended else {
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

    /// Notes what a function has read from a file while `node` was evaluated.
    pub(crate) fn read_file(&self, node: NodeId, function: &str, arguments: &[Value], found: Option<&Value>) {
        if let Some(wait) = self.hooks.read_file(function, arguments, found) {
            let mut unsettled = self.unsettled_inputs.lock();
            let longest = unsettled.entry(node).or_default();
            *longest = wait.max(*longest);
        }
    }

    /// Says whether `change`, of an instance of `node`, has to stay out of the plan.
    pub(crate) fn holds_back(&self, node: NodeId, change: &Change, risk: &Risk) -> bool {
        let is_trigger = self.triggered.contains_key(&node);
        let unsettled_input = self.unsettled_inputs.lock().get(&node).copied();
        self.hooks.holds_back(change, &Risk { is_trigger, unsettled_input, ..risk.clone() })
    }

    /// Takes out of `plan` what is left of the instances whose planning was cut short.
    pub(crate) fn prune(&self, plan: &mut Plan) {
        let is_planned = self.is_planned.lock();
        plan.forgotten.retain(|addr| is_planned.get(addr) != Some(&false));
        plan.changes.retain(|change| change.deposed.is_none() || is_planned.get(&change.addr) == Some(&true));
    }
}
