//! Planning: one walk that refreshes every object and compares it with the configuration.

mod block;
mod change;
mod instance;
mod unsettled;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Value};
use bulkhead_state::State;
use petgraph::Direction::Incoming;

pub(crate) use self::block::{has_key, implied_move};
pub use self::change::{Action, Change, Drift, OutputChange, Plan, Reason, Tally};
pub(crate) use self::instance::unchanged;
use crate::Applied;
use crate::apply::{self, Schedule};
use crate::engine::Session;
use crate::graph::dag::Status;
use crate::graph::{Node, NodeId};
use crate::run::{Attempt, Connections, Halt, Run, locked};
use crate::site::Site;

/// What kind of plan to make.
#[derive(Debug, Clone, Copy, Default)]
pub struct PlanOptions {
    /// Delete everything, whatever the configuration says.
    pub destroy: bool,
    /// Trust the state instead of reading each object.
    pub skip_refresh: bool,
    /// Tell whoever finds the state locked that this is an apply.
    pub for_apply: bool,
}

/// A plan, and the state lock that keeps it true. Dropping it frees the lock.
pub struct LockedPlan {
    pub(crate) session: Session,
    pub(crate) plan: Plan,
    pub(crate) schedule: Schedule,
    /// The providers whose configuration was known, and so cannot change.
    pub(crate) connections: Connections,
}

impl LockedPlan {
    /// What an apply would do.
    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Frees the lock and changes nothing.
    pub async fn release(self) -> Diagnostics {
        self.session.close(Diagnostics::default()).await
    }

    /// Carries the plan out, saves the state, and frees the lock. Even an empty plan records what
    /// the refresh found. Whatever could not be planned is left alone, with all that it depends on.
    pub async fn apply(self) -> Applied {
        apply::apply(self).await
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// Make the objects match the configuration.
    Converge,
    /// Delete them all. The configuration matters only as far as providers need it.
    Destroy,
    /// Change nothing: only give some nodes their values, from the state.
    Recall,
}

struct Planner {
    run: Arc<Run>,
    state: Arc<State>,
    goal: Goal,
    refresh: bool,
    /// By node: whether the goal needs it.
    needed: Vec<bool>,
    /// By node: whether it is a managed block that will change, or a local that depends on one.
    pending: Vec<AtomicBool>,
    instances: AtomicUsize,
    plan: Mutex<Plan>,
}

pub(crate) async fn plan(session: Session, options: PlanOptions) -> Result<LockedPlan, Diagnostics> {
    let (run, state) = (Arc::new(Run::new(session.setup.clone())), session.lock.state().clone());
    let graph = run.graph();
    let (goal, needed) = if options.destroy {
        let is_root = |node: &NodeId| match &graph.dag[*node] {
            Node::Block(block) => block.is_managed() && state.resource(&block.module, &block.addr).is_some(),
            other => matches!(other, Node::Variable(_)),
        };
        (Goal::Destroy, graph.needed_for(graph.dag.node_indices().filter(is_root).collect(), true))
    } else {
        let is_idle = |node| matches!(graph.dag[node], Node::Provider(_)) && !graph.is_used(node);
        (Goal::Converge, graph.dag.node_indices().map(|node| !is_idle(node)).collect())
    };
    let planner = Planner::new(&run, &state, goal, !options.skip_refresh, needed);
    let statuses = planner.walk().await;
    let mut plan = planner.finish(&statuses);
    plan.diagnostics = session.with_warnings(run.diagnostics());
    if run.halt.is_cancelled() {
        return Err(session.close(plan.diagnostics).await);
    }

    let mut connections = std::mem::take(&mut *locked(&run.connections));
    connections.retain(|_, connection| connection.is_known());
    match Schedule::new(graph, &state, &plan, statuses, &connections) {
        Ok(schedule) => Ok(LockedPlan { session, plan, schedule, connections }),
        Err(errors) => {
            plan.diagnostics.extend(errors);
            Err(session.close(plan.diagnostics).await)
        }
    }
}

/// Evaluates `nodes` in `run`, with managed blocks as `state` has them.
pub(crate) async fn recall(run: &Arc<Run>, state: &Arc<State>, nodes: Vec<NodeId>) -> Attempt {
    let statuses = Planner::new(run, state, Goal::Recall, false, run.graph().needed_for(nodes, false)).walk().await;
    if statuses.iter().all(|status| *status == Status::Done) { Ok(()) } else { Err(Halt::Failed) }
}

impl Planner {
    fn new(run: &Arc<Run>, state: &Arc<State>, goal: Goal, refresh: bool, needed: Vec<bool>) -> Arc<Self> {
        let pending = needed.iter().map(|_| AtomicBool::new(false)).collect();
        let (run, state, instances, plan) = (run.clone(), state.clone(), AtomicUsize::new(0), Mutex::default());
        Arc::new(Self { run, state, goal, refresh, needed, pending, instances, plan })
    }

    async fn walk(self: &Arc<Self>) -> Vec<Status> {
        self.run.walk(&self.run.graph().dag, |node| self.clone().visit(node)).await
    }

    async fn visit(self: Arc<Self>, node: NodeId) -> Attempt {
        let (run, dag) = (&self.run, &self.run.graph().dag);
        match &dag[node] {
            _ if !self.needed[node.index()] => {}
            Node::Block(block) => self.plan_block(node, block).await?,
            Node::Output(name) => {
                let before = self.state.outputs.get(name).map_or(&Value::NULL, |output| &output.value);
                let change = OutputChange::between(name, before, &run.output(node, name)?);
                locked(&self.plan).outputs.extend(change);
            }
            Node::Provider(_) => {
                run.evaluate(node).await?;
                self.mind_unknown_provider(node)?;
            }
            Node::Variable(_) | Node::Local(_) => {
                run.evaluate(node).await?;
                self.pending[node.index()].store(dag.neighbors(node).any(|node| self.is_pending(node)), Relaxed);
            }
        }
        Ok(())
    }

    fn is_pending(&self, node: NodeId) -> bool {
        self.pending[node.index()].load(Relaxed)
    }

    /// A provider whose configuration is not known yet can plan, but cannot reach its objects.
    fn mind_unknown_provider(&self, node: NodeId) -> Attempt {
        let graph = self.run.graph();
        let mut users = graph.dag.neighbors_directed(node, Incoming).filter_map(|user| graph.block(user));
        let is_known = locked(&self.run.connections).get(&node).is_some_and(|connection| connection.is_known());
        let has_objects =
            users.any(|user| user.is_managed() && self.state.resource(&user.module, &user.addr).is_some());
        Site::new(&self.run, node).report(match self.goal {
            _ if is_known || !has_objects => None,
            Goal::Destroy => Some(
                Diagnostic::error("its objects cannot be deleted, because its configuration is not known")
                    .hint("it refers to something that is not in the state: apply first, or write the value out"),
            ),
            _ => self.refresh.then(|| {
                Diagnostic::warning(
                    "its objects were not refreshed, because its configuration is not known until apply",
                )
            }),
        })
    }

    /// Adds what has no node, and puts everything in order.
    fn finish(&self, statuses: &[Status]) -> Plan {
        let (mut plan, module) = (std::mem::take(&mut *locked(&self.plan)), self.run.module());
        plan.destroy = self.goal == Goal::Destroy;
        let is_stale_data = |addr: &InstanceAddr| {
            addr.resource.mode == Mode::Data && (plan.destroy || !module.resources.contains_key(&addr.resource))
        };
        let stale: Vec<_> = self.state.addresses().filter(is_stale_data).collect();
        plan.forgotten.extend(stale);
        for (name, output) in &self.state.outputs {
            if plan.destroy || !module.outputs.contains_key(name) {
                plan.outputs.extend(OutputChange::between(name, &output.value, &Value::NULL));
            }
        }
        let is_blocked = |node: &NodeId| self.needed[node.index()] && statuses[node.index()] == Status::Blocked;
        let blocked = self.run.graph().blocks().filter(|(node, _)| is_blocked(node));
        plan.blocked = blocked.map(|(_, block)| block.addr.clone()).collect();
        plan.blocked.sort_unstable();
        plan.changes.sort_unstable_by(|a, b| a.addr.cmp(&b.addr));
        plan.drift.sort_unstable_by(|a, b| a.addr.cmp(&b.addr));
        plan.outputs.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        plan
    }
}
