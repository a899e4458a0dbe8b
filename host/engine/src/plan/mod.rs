//! Planning: one walk that refreshes every object and compares it with the configuration.

mod basis;
mod block;
mod converge;
mod ignore;
mod instance;
mod moves;
mod partial;
mod reach;
mod review;
mod unsettled;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Mode, Span, Target, Value};
use bulkhead_provider::sensitivity::SharedAttributes;
use bulkhead_state::State;
use parking_lot::Mutex;
use petgraph::Direction::Incoming;

pub(crate) use self::basis::{Basis, for_providers};
pub(crate) use self::block::has_key;
pub(crate) use self::converge::unchanged;
pub(crate) use self::ignore::{check_path, ignoring};
pub(crate) use self::moves::MovedState;
use self::moves::Statements;
use self::reach::Dependents;
pub(crate) use self::reach::Reach;
use crate::graph::dag::Status;
use crate::graph::{Graph, Kind, NodeId};
use crate::hooks::{WalkError, WalkResult};
use crate::stored::{RecordMarks, shared_attributes};
use crate::walk::{ConfiguredProviders, EvalContext, Run, Setup, Unknowns};
use crate::{Change, OutputChange, Plan, PlanMode};

/// What kind of plan to make.
#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// What it is for.
    pub mode: PlanMode,
    /// Trust the state instead of reading each object.
    pub skip_refresh: bool,
    /// Plan only these, with what they depend on; or for a destroy, with what depends on them.
    pub targets: Vec<Target>,
    /// Replace these, though nothing else calls for it.
    pub replace: Vec<InstanceAddr>,
    /// Tell whoever finds the state locked that this is an apply.
    pub for_apply: bool,
}

impl PlanOptions {
    /// By node: how much of it is planned.
    pub(crate) fn reach(&self, graph: &Graph, state: &State) -> Vec<Reach> {
        match self.mode {
            PlanMode::Destroy => reach::backwards(graph, state, &self.targets),
            PlanMode::Normal | PlanMode::RefreshOnly => reach::forwards(graph, &self.targets),
        }
    }
}

struct Planner {
    run: Arc<Run>,
    prior: MovedState,
    options: PlanOptions,
    /// By node.
    reach: Vec<Reach>,
    /// What a destroy takes with its targets.
    dependents: Dependents,
    shared_attributes: SharedAttributes<RecordMarks>,
    /// By node: whether it is a managed block that will change, or something else that depends on one.
    pending: Vec<AtomicBool>,
    /// The ids that `import` blocks give, until their instances take them.
    imports: Mutex<BTreeMap<InstanceAddr, (String, Span)>>,
    statements: Statements,
    /// Where the updates and replacements are in the plan.
    altered: Mutex<BTreeMap<InstanceAddr, usize>>,
    /// What the rehearsal of each new object's create has said, until the whole plan is there to judge that by.
    rehearsals: Mutex<Vec<(InstanceAddr, Diagnostics)>>,
    /// In a partial walk: the stored objects that the configuration no longer has, each as `before`.
    unwanted: Mutex<Vec<Change>>,
    plan: Mutex<Plan>,
}

/// A plan whose changes have not been put in order yet.
pub(crate) struct Draft {
    /// The walk that made the plan.
    pub(crate) run: Arc<Run>,
    pub(crate) plan: Plan,
    /// For each node, whether it could be planned.
    pub(crate) statuses: Vec<Status>,
    /// For each node, how much of it was planned.
    pub(crate) reach: Vec<Reach>,
    /// The providers whose configuration was known, and so cannot change.
    pub(crate) connections: ConfiguredProviders,
    pub(crate) basis: Basis,
}

/// Refreshes and plans all that `options` cover, against the `prior` state.
pub(crate) async fn draft(setup: Setup, prior: MovedState, options: PlanOptions) -> Result<Draft, Diagnostics> {
    prior.check_covered(&options.targets)?;
    let run = Arc::new(Run::new(setup));
    let graph = run.graph();
    let reach = options.reach(graph, &prior.state);
    let planner = Planner::new(&run, prior, options, reach);
    let mut statuses = planner.walk().await;
    let mut plan = planner.finish(&statuses);
    if let Some(partial) = run.partial() {
        partial.prune(&mut plan);
    }
    if !run.halt.is_cancelled() {
        review::review(&planner, &mut plan, &mut statuses);
    }
    plan.diagnostics = run.diagnostics().into_iter().chain(planner.unheeded(&plan, &statuses)).collect();
    if run.halt.is_cancelled() {
        return Err(plan.diagnostics);
    }

    let mut connections = std::mem::take(&mut *run.connections.lock());
    connections.retain(|_, connection| connection.is_known());
    let basis = Basis::of(&run, &planner.options, &planner.reach);
    Ok(Draft { run, plan, statuses, reach: planner.reach.clone(), connections, basis })
}

/// Evaluates `nodes` in `run`, with managed blocks as `state` has them.
pub(crate) async fn recall(run: &Arc<Run>, state: &Arc<State>, nodes: Vec<NodeId>) -> WalkResult {
    let prior = MovedState { state: state.clone(), origins: Arc::default() };
    let options = PlanOptions { mode: PlanMode::RefreshOnly, skip_refresh: true, ..PlanOptions::default() };
    let statuses = Planner::new(run, prior, options, reach::recalling(run.graph(), nodes)).walk().await;
    if statuses.iter().all(|status| *status == Status::Done) { Ok(()) } else { Err(WalkError::Failed) }
}

impl Planner {
    fn new(run: &Arc<Run>, prior: MovedState, options: PlanOptions, reach: Vec<Reach>) -> Arc<Self> {
        let pending = reach.iter().map(|_| AtomicBool::new(false)).collect();
        let statements = Statements::of(&run.graph().tree);
        let doomed = if options.mode == PlanMode::Destroy { &options.targets[..] } else { &[] };
        let dependents = Dependents::of(run.graph(), &prior.state, doomed);
        let shared_attributes = shared_attributes(&prior.state);
        let run = run.clone();
        Arc::new(Self {
            run,
            statements,
            prior,
            options,
            reach,
            dependents,
            shared_attributes,
            pending,
            imports: Mutex::default(),
            altered: Mutex::default(),
            rehearsals: Mutex::default(),
            unwanted: Mutex::default(),
            plan: Mutex::default(),
        })
    }

    /// Whether an instance of a block that is not skipped is to be planned.
    fn covers(&self, node: NodeId, addr: &InstanceAddr) -> bool {
        self.reach[node.index()] != Reach::Targeted
            || self.options.targets.iter().any(|target| target.contains(addr))
            || self.dependents.has(node, &addr.module)
    }

    /// Whether the configuration says what is to exist.
    fn converges(&self) -> bool {
        self.options.mode == PlanMode::Normal
    }

    async fn walk(self: &Arc<Self>) -> Vec<Status> {
        self.run.walk(&self.run.graph().dag, |node| self.clone().visit(node)).await
    }

    async fn visit(self: Arc<Self>, node: NodeId) -> WalkResult {
        let (run, graph) = (&self.run, self.run.graph());
        let is_behind = run.partial().is_some_and(|partial| partial.arrive(graph, node));
        match &graph.dag[node].kind {
            _ if self.reach[node.index()] == Reach::Skipped => {}
            Kind::Block(block) => self.plan_block(node, block).await?,
            Kind::Import(index) if self.converges() => self.note_imports(node, *index)?,
            Kind::Import(_) => {}
            Kind::Provider(_) => {
                run.configure(node).await?;
                if !is_behind {
                    self.mind_unknown_provider(node)?;
                }
            }
            kind => {
                run.evaluate(node, if self.converges() { Unknowns::Refuse } else { Unknowns::Skip })?;
                self.pending[node.index()].store(graph.dag.neighbors(node).any(|node| self.is_pending(node)), Relaxed);
                if let (Kind::Output(name), None, Some(after)) = (kind, graph.entrance(node), run.scopes.value(node, 0))
                    && (self.converges() || after.is_wholly_known())
                {
                    let before = self.prior.state.outputs.get(name).map_or(&Value::NULL, |output| &output.value);
                    self.plan.lock().outputs.extend(OutputChange::between(name, before, after));
                }
            }
        }
        Ok(())
    }

    fn is_pending(&self, node: NodeId) -> bool {
        self.pending[node.index()].load(Relaxed)
    }

    /// A provider whose configuration is not known yet can plan, but cannot reach its objects.
    fn mind_unknown_provider(&self, node: NodeId) -> WalkResult {
        let graph = self.run.graph();
        let mut users = graph.dag.neighbors_directed(node, Incoming).filter_map(|user| graph.block(user));
        let is_known = self.run.connections.lock().get(&node).is_some_and(|connection| connection.is_known());
        let has_objects = users.any(|user| user.is_managed() && !user.stored_in.is_empty());
        EvalContext::new(&self.run, node).report(match self.options.mode {
            _ if is_known || !has_objects => None,
            PlanMode::Destroy => Some(
                Diagnostic::error("its objects cannot be deleted, because its configuration is not known")
                    .hint("it refers to something that is not in the state: apply first, or write the value out"),
            ),
            _ => (!self.options.skip_refresh).then(|| {
                Diagnostic::warning(
                    "its objects were not refreshed, because its configuration is not known until apply",
                )
            }),
        })
    }

    /// Adds what has no node, and puts everything in order.
    fn finish(&self, statuses: &[Status]) -> Plan {
        let (mut plan, graph, state) = (std::mem::take(&mut *self.plan.lock()), self.run.graph(), &self.prior.state);
        plan.mode = self.options.mode;
        let (is_whole, destroys) = (self.options.targets.is_empty(), plan.mode == PlanMode::Destroy);
        let is_stale_data = |addr: &InstanceAddr| {
            is_whole
                && addr.resource.mode == Mode::Data
                && (destroys || graph.find_block(&addr.module, &addr.resource).is_none())
        };
        plan.forgotten.extend(state.addresses().filter(is_stale_data));
        for (name, output) in state.outputs.iter().filter(|_| is_whole) {
            if destroys || !graph.tree.root().outputs.contains_key(name) {
                plan.outputs.extend(OutputChange::between(name, &output.value, &Value::NULL));
            }
        }
        let is_blocked =
            |node: &NodeId| self.reach[node.index()] != Reach::Skipped && statuses[node.index()] == Status::Blocked;
        plan.blocked =
            graph.blocks().map(|(node, _)| node).filter(is_blocked).map(|node| graph.dag[node].name.clone()).collect();
        plan.blocked.sort_unstable();
        plan.changes.sort_unstable_by(|a, b| (&a.addr, &a.deposed).cmp(&(&b.addr, &b.deposed)));
        plan.drift.sort_unstable_by(|a, b| a.addr.cmp(&b.addr));
        // What was found may be the very value that the configuration now marks.
        for change in plan.changes.iter().filter(|change| change.after.has_sensitive()) {
            if let Ok(at) = plan.drift.binary_search_by(|drift| drift.addr.cmp(&change.addr)) {
                plan.drift[at].before = plan.drift[at].before.with_sensitivity_of(&change.after);
                plan.drift[at].after = plan.drift[at].after.with_sensitivity_of(&change.after);
            }
        }
        if plan.mode == PlanMode::Normal {
            let Plan { drift, changes, .. } = &mut plan;
            drift.retain(|drift| {
                let at = changes.binary_search_by(|change| (&change.addr, &change.deposed).cmp(&(&drift.addr, &None)));
                !at.is_ok_and(|at| drift.is_left_to_others(&changes[at]))
            });
        }
        plan.outputs.sort_unstable_by(|a, b| a.name.cmp(&b.name));
        plan
    }

    /// What the user asked for that had no effect, which is most likely a slip.
    fn unheeded(&self, plan: &Plan, statuses: &[Status]) -> Vec<Diagnostic> {
        let (graph, options, mut found) = (self.run.graph(), &self.options, Vec::new());
        for (addr, (_, span)) in
            self.imports.lock().iter().filter(|_| options.targets.is_empty() && plan.blocked.is_empty())
        {
            found.push(Diagnostic::error(format!("the configuration has no {addr} to import to")).at(span));
        }
        let planned = || plan.changes.iter().filter(|change| !change.is_left_alone()).map(|change| &change.addr);
        let is_complete = statuses.iter().all(|status| *status == Status::Done);
        for addr in options.replace.iter().filter(|addr| !planned().any(|planned| planned == *addr)) {
            let warning =
                Diagnostic::warning(format!("`-replace` names {addr}, which is not an instance in this plan"));
            found.push(warning.hint("an instance of a block with `count` or `for_each` needs its key"));
        }
        for target in &options.targets {
            let aims = graph.blocks().map(|(_, block)| reach::aim(graph, block, std::slice::from_ref(target)));
            match aims.max() {
                None | Some(Reach::Skipped) => found.push(Diagnostic::warning(format!(
                    "`-target` names {target}, which is in neither the configuration nor the state"
                ))),
                Some(Reach::Targeted)
                    if is_complete && !planned().chain(&plan.forgotten).any(|it| target.contains(it)) =>
                {
                    let warning = Diagnostic::warning(format!("`-target` names {target}, which has no instance"));
                    found.push(warning.hint("check its keys: a module with `count` or `for_each` needs one too"));
                }
                _ => {}
            }
        }
        found.extend((!options.targets.is_empty()).then(|| {
            Diagnostic::warning(
                "`-target` is in effect, so the plan may leave out changes that the configuration calls for",
            )
        }));
        found
    }
}
