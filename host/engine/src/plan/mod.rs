//! Planning: one walk that refreshes every object and compares it with the configuration.
//!
//! | Module | Job |
//! |---|---|
//! | `moves` | Applies `moved` blocks to the state, before the walk |
//! | `coverage` | Decides how much of each node is planned, given the mode and `-target` |
//! | `block` | Lists the instances of one block, and plans each in a task of its own |
//! | `import_blocks` | Evaluates `import` blocks |
//! | `instance` | Plans one instance, and adds its change to the plan |
//! | `refresh` | Finds an instance's object as it is now |
//! | `unsettled` | Words the diagnostics about creates of unknown outcome |
//! | `action` | Chooses between doing nothing, creating, updating and replacing |
//! | `grants` | Checks that the policy grants a planned change |
//! | `imported_secrets` | Hides what an imported object may hold from an untrusted configuration |
//! | `ignore` | Implements `ignore_changes` |
//! | `partial` | Lets the caller's hooks decide whether an instance is planned |
//! | `finish` | Completes and sorts the plan after the walk |
//! | `review` | Makes the safety checks that need the whole plan |
//! | `resume_data` | Keeps what a saved plan needs beside its changes |

mod action;
mod block;
mod coverage;
mod finish;
mod grants;
mod ignore;
mod import_blocks;
mod imported_secrets;
mod instance;
mod moves;
mod partial;
mod refresh;
mod resume_data;
mod review;
mod unsettled;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceAddr, Str, Target, Value};
use bulkhead_provider::sensitivity::SharedAttributes;
use bulkhead_state::State;
use parking_lot::Mutex;

pub(crate) use self::action::with_planned_marks;
pub(crate) use self::block::has_key;
pub(crate) use self::coverage::Coverage;
use self::coverage::TargetDependents;
pub(crate) use self::ignore::{check_path, config_for_existing_object};
use self::import_blocks::PendingImport;
use self::moves::MovedBlocks;
pub(crate) use self::moves::MovedState;
pub(crate) use self::resume_data::{ResumeData, provider_dependencies};
use crate::graph::dag::{self, VisitStatus};
use crate::graph::{Graph, NodeId, NodeKind, ResourceBlock};
use crate::hooks::{WalkError, WalkResult};
use crate::stored::{RecordMarks, shared_attributes};
use crate::walk::{ConfiguredProviders, EvalContext, UnknownExpansion, Walk, WalkInputs};
use crate::{Change, OutputChange, Plan, PlanMode};

/// The options that say what kind of plan to make.
#[derive(Debug, Clone, Default)]
pub struct PlanOptions {
    /// The purpose of the plan.
    pub mode: PlanMode,
    /// Whether to trust the state instead of reading each object.
    pub skip_refresh: bool,
    /// The `-target` addresses. If there are any, only they are planned, together with what they depend on or, in a
    /// destroy, with what depends on them.
    pub targets: Vec<Target>,
    /// The `-replace` addresses, which are replaced even if nothing else calls for it.
    pub replace: Vec<InstanceAddr>,
    /// Whether the lock tells whoever finds the state locked that this is an apply.
    pub for_apply: bool,
}

impl PlanOptions {
    /// Returns, for each node, how much of it a plan with these options covers.
    pub(crate) fn coverage(&self, graph: &Graph, state: &State) -> Vec<Coverage> {
        match self.mode {
            PlanMode::Destroy => coverage::for_destroy(graph, state, &self.targets),
            PlanMode::Normal | PlanMode::RefreshOnly => coverage::for_plan(graph, &self.targets),
        }
    }
}

/// The state of a planning walk, which all of its tasks share.
struct Planner {
    walk: Arc<Walk>,
    prior: MovedState,
    options: PlanOptions,
    /// For each node, how much of it is planned.
    coverage: Vec<Coverage>,
    /// The blocks that a destroy deletes together with its targets.
    target_dependents: TargetDependents,
    shared_attributes: SharedAttributes<RecordMarks>,
    moved_blocks: MovedBlocks,
    /// For each node, whether it is a managed block that will change, or a value or a module that depends on one.
    has_pending_changes: Vec<AtomicBool>,
    /// The imports that `import` blocks ask for. Each instance removes its own when it is planned.
    pending_imports: Mutex<BTreeMap<InstanceAddr, PendingImport>>,
    /// The index in the plan of each update and replacement, for `replace_triggered_by` to look up.
    update_indexes: Mutex<BTreeMap<InstanceAddr, usize>>,
    /// The diagnostics from the rehearsals of creates, which can be judged only once the whole plan is known.
    rehearsals: Mutex<Vec<(InstanceAddr, Diagnostics)>>,
    /// What the policy would deny to each change, which is named by its address and its deposed key.
    denials: Mutex<Vec<(InstanceAddr, Option<Str>, Diagnostics)>>,
    /// In a partial walk, the stored objects that are not in the configuration. Each is the `before` of a change.
    orphans: Mutex<Vec<Change>>,
    plan: Mutex<Plan>,
}

/// A plan whose changes have not been put in order for the apply yet.
pub(crate) struct UnscheduledPlan {
    /// The walk that made the plan.
    pub(crate) walk: Arc<Walk>,
    pub(crate) plan: Plan,
    /// For each node, whether it could be planned.
    pub(crate) statuses: Vec<VisitStatus>,
    /// For each node, how much of it was planned.
    pub(crate) coverage: Vec<Coverage>,
    /// The providers whose configuration was known during the plan, and so cannot change.
    pub(crate) configured_providers: ConfiguredProviders,
    pub(crate) resume_data: ResumeData,
}

/// Refreshes and plans everything that `options` cover, against the `prior` state.
pub(crate) async fn make_plan(
    inputs: WalkInputs,
    prior: MovedState,
    options: PlanOptions,
) -> Result<UnscheduledPlan, Diagnostics> {
    prior.check_targets_cover_moves(&options.targets)?;
    let walk = Arc::new(Walk::new(inputs));
    let coverage = options.coverage(walk.graph(), &prior.state);
    let planner = Planner::new(&walk, prior, options, coverage);
    let mut statuses = planner.run().await;

    let mut plan = planner.finish(&statuses);
    if let Some(partial) = walk.partial() {
        partial.remove_incomplete_changes(&mut plan);
    }
    if !walk.is_cancelled() {
        review::review(&planner, &mut plan, &mut statuses);
    }
    let mut diagnostics = walk.take_diagnostics();
    diagnostics.extend(planner.unmatched_addresses(&plan, &statuses));
    if walk.is_cancelled() {
        return Err(diagnostics);
    }
    plan.diagnostics = diagnostics;

    let configured_providers = walk.take_known_providers();
    let resume_data = ResumeData::new(&walk, &planner.options, &planner.coverage);
    Ok(UnscheduledPlan { walk, plan, statuses, coverage: planner.coverage.clone(), configured_providers, resume_data })
}

/// Evaluates `nodes` and what they need in `walk`. Managed blocks get their values from `state`, with no refresh.
pub(crate) async fn evaluate_from_state(walk: &Arc<Walk>, state: &Arc<State>, nodes: Vec<NodeId>) -> WalkResult {
    let prior = MovedState::without_moves(state.clone());
    let options = PlanOptions { mode: PlanMode::RefreshOnly, skip_refresh: true, ..PlanOptions::default() };
    let coverage = coverage::for_evaluation(walk.graph(), nodes);
    let statuses = Planner::new(walk, prior, options, coverage).run().await;
    if dag::all_done(&statuses) { Ok(()) } else { Err(WalkError::Failed) }
}

impl Planner {
    fn new(walk: &Arc<Walk>, prior: MovedState, options: PlanOptions, coverage: Vec<Coverage>) -> Arc<Self> {
        let target_dependents = match options.mode {
            PlanMode::Destroy => TargetDependents::new(walk.graph(), &prior.state, &options.targets),
            PlanMode::Normal | PlanMode::RefreshOnly => TargetDependents::default(),
        };
        Arc::new(Self {
            walk: walk.clone(),
            target_dependents,
            shared_attributes: shared_attributes(&prior.state),
            moved_blocks: MovedBlocks::new(&walk.graph().tree),
            has_pending_changes: coverage.iter().map(|_| AtomicBool::new(false)).collect(),
            pending_imports: Mutex::default(),
            update_indexes: Mutex::default(),
            rehearsals: Mutex::default(),
            denials: Mutex::default(),
            orphans: Mutex::default(),
            plan: Mutex::default(),
            prior,
            options,
            coverage,
        })
    }

    fn graph(&self) -> &Graph {
        self.walk.graph()
    }

    fn coverage_of(&self, node: NodeId) -> Coverage {
        self.coverage[node.index()]
    }

    /// Returns whether the instance `addr` is to be planned, given that its block `node` is not skipped.
    fn covers(&self, node: NodeId, addr: &InstanceAddr) -> bool {
        self.coverage_of(node) != Coverage::Targeted
            || self.is_targeted(addr)
            || self.target_dependents.contains(node, &addr.module)
    }

    /// Returns whether some `-target` names `addr`.
    fn is_targeted(&self, addr: &InstanceAddr) -> bool {
        self.options.targets.iter().any(|target| target.contains(addr))
    }

    /// Returns whether the configuration decides what is to exist. In a destroy or a refresh-only plan, it does not.
    fn is_normal_mode(&self) -> bool {
        self.options.mode == PlanMode::Normal
    }

    fn has_pending_changes(&self, node: NodeId) -> bool {
        self.has_pending_changes[node.index()].load(Relaxed)
    }

    fn note_pending_changes(&self, node: NodeId) {
        self.has_pending_changes[node.index()].store(true, Relaxed);
    }

    /// Walks the graph, and returns the status of each node.
    async fn run(self: &Arc<Self>) -> Vec<VisitStatus> {
        self.walk.visit_all(&self.graph().dag, |node| self.clone().visit(node)).await
    }

    async fn visit(self: Arc<Self>, node: NodeId) -> WalkResult {
        if let Some(partial) = self.walk.partial() {
            partial.begin_visit(self.graph(), node);
        }
        if self.coverage_of(node) == Coverage::Skipped {
            return Ok(());
        }
        match self.graph().kind(node) {
            NodeKind::Resource(block) => self.plan_block(node, block).await,
            NodeKind::Import(index) if self.is_normal_mode() => self.evaluate_import_block(node, *index),
            NodeKind::Import(_) => Ok(()),
            NodeKind::Provider(_) => {
                self.walk.configure_provider(node).await?;
                self.check_provider_is_known(node)
            }
            _ => self.evaluate(node),
        }
    }

    /// Evaluates a node that needs no provider. For an output of the root module, adds its change to the plan.
    fn evaluate(&self, node: NodeId) -> WalkResult {
        let on_unknown = if self.is_normal_mode() { UnknownExpansion::Fail } else { UnknownExpansion::Skip };
        self.walk.evaluate(node, on_unknown)?;
        if self.graph().dag.neighbors(node).any(|dependency| self.has_pending_changes(dependency)) {
            self.note_pending_changes(node);
        }
        if let Some((name, after)) = self.walk.root_output(node)
            && (self.is_normal_mode() || after.is_wholly_known())
        {
            let before = self.prior.state.outputs.get(name).map_or(&Value::NULL, |output| &output.value);
            if let Some(change) = OutputChange::between(name, before, after) {
                self.plan.lock().outputs.push(change);
            }
        }
        Ok(())
    }

    /// Reports a provider that has objects although its configuration is not known yet. Such a provider can plan, but
    /// cannot read or delete its objects.
    fn check_provider_is_known(&self, node: NodeId) -> WalkResult {
        // An unknown value is to be expected if a partial walk has left its source alone.
        if self.walk.partial().is_some_and(|partial| partial.depends_on_unknown_instance(node)) {
            return Ok(());
        }
        let graph = self.graph();
        let is_known = self.walk.configured_providers.lock().get(&node).is_some_and(|provider| provider.is_known());
        let mut blocks = graph.dependents(node).filter_map(|dependent| graph.block(dependent));
        if is_known || !blocks.any(ResourceBlock::has_managed_objects) {
            return Ok(());
        }
        let diagnostic = if self.options.mode == PlanMode::Destroy {
            let summary = "this provider's resources cannot be deleted, because its configuration is not known";
            let hint = "its block refers to something that is not in the state: apply first, or use a literal value";
            Diagnostic::error(summary).hint(hint)
        } else if self.options.skip_refresh {
            return Ok(());
        } else {
            Diagnostic::warning(
                "this provider's resources were not refreshed, because its configuration is not known until apply",
            )
        };
        EvalContext::for_node(&self.walk, node).report([diagnostic])
    }
}
