//! Decides how much of each node a plan covers, given the plan's mode and its `-target` options.

use std::collections::{BTreeSet, HashMap};

use bulkhead_config::ModuleId;
use bulkhead_model::{InstanceKey, ModuleAddr, Target};
use bulkhead_state::State;

use crate::edit::all_instances;
use crate::graph::{Graph, ManagedValues, NodeId, NodeKind, ResourceBlock, dag};

/// How much of one node a plan covers. The variants are in order from least to most.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Coverage {
    /// The node is not evaluated.
    Skipped,
    /// The node is evaluated only because others need its value. If it is a managed block, its objects do not change.
    EvaluateOnly,
    /// The node is a block of which only the targeted instances are planned. The others stay as the state has them.
    Targeted,
    /// The whole node is planned.
    Whole,
}

/// Returns the coverage of each node in a normal or a refresh-only plan. With targets, the plan covers them, everything
/// that they need, and the outputs that depend only on those.
pub(super) fn for_plan(graph: &Graph, targets: &[Target]) -> Vec<Coverage> {
    if targets.is_empty() {
        let coverage_of = |node| {
            let is_unused_provider = graph.is_provider(node) && !graph.is_used(node);
            if is_unused_provider { Coverage::Skipped } else { Coverage::Whole }
        };
        return graph.dag.node_indices().map(coverage_of).collect();
    }

    let mut coverage = vec![Coverage::Skipped; graph.dag.node_count()];
    let mut roots = Vec::new();
    for (node, block) in graph.blocks() {
        coverage[node.index()] = of_block(graph, block, targets);
        if coverage[node.index()] != Coverage::Skipped {
            roots.extend(graph.dag.neighbors(node));
        }
    }
    roots.extend(root_variables(graph));
    cover_with_dependencies(graph, roots, &mut coverage);
    let outputs = outputs_of_covered_blocks(graph, &coverage);
    cover_with_dependencies(graph, outputs, &mut coverage);
    coverage
}

/// Adds `roots`, and everything that they need, to `coverage`.
fn cover_with_dependencies(graph: &Graph, roots: Vec<NodeId>, coverage: &mut [Coverage]) {
    let needed = graph.needed_for(roots, ManagedValues::Planned);
    for (coverage, is_needed) in coverage.iter_mut().zip(needed) {
        // A block that a target names with a key stays that narrow, whatever else needs it.
        if is_needed && *coverage == Coverage::Skipped {
            *coverage = Coverage::Whole;
        }
    }
}

/// Returns the outputs that depend on at least one block, and only on blocks that are planned whole.
fn outputs_of_covered_blocks(graph: &Graph, coverage: &[Coverage]) -> Vec<NodeId> {
    // Each of these says something about the nearest blocks that a node depends on. For a block, that is itself.
    let mut has_any_block = vec![false; coverage.len()];
    let mut has_only_whole_blocks = vec![true; coverage.len()];
    for node in dag::topological_order(&graph.dag) {
        let index = node.index();
        if graph.block(node).is_some() {
            has_any_block[index] = true;
            has_only_whole_blocks[index] = coverage[index] == Coverage::Whole;
            continue;
        }
        for dependency in graph.dag.neighbors(node) {
            has_any_block[index] |= has_any_block[dependency.index()];
            has_only_whole_blocks[index] &= has_only_whole_blocks[dependency.index()];
        }
    }
    let outputs = graph.dag.node_indices().filter(|node| matches!(graph.kind(*node), NodeKind::Output(_)));
    outputs.filter(|node| has_any_block[node.index()] && has_only_whole_blocks[node.index()]).collect()
}

/// Returns the coverage of each node in a destroy. It covers the targets and everything that depends on them, or every
/// object if there are no targets. It also evaluates what their providers are configured with.
pub(super) fn for_destroy(graph: &Graph, state: &State, targets: &[Target]) -> Vec<Coverage> {
    let dependents = TargetDependents::new(graph, state, targets);
    let mut coverage = vec![Coverage::Skipped; graph.dag.node_count()];
    let mut roots = Vec::new();
    for (node, block) in graph.blocks().filter(|(_, block)| block.has_managed_objects()) {
        coverage[node.index()] = if targets.is_empty() {
            Coverage::Whole
        } else {
            of_block(graph, block, targets).max(dependents.coverage_of(node))
        };
        if coverage[node.index()] != Coverage::Skipped {
            roots.push(node);
        }
    }
    roots.extend(root_variables(graph));
    let needed = graph.needed_for(roots, ManagedValues::Refreshed);
    for (coverage, is_needed) in coverage.iter_mut().zip(needed) {
        if is_needed && *coverage == Coverage::Skipped {
            *coverage = Coverage::EvaluateOnly;
        }
    }
    coverage
}

/// Returns the coverage of each node in a walk that only evaluates `nodes`, with managed blocks as the state has them.
pub(super) fn for_evaluation(graph: &Graph, mut nodes: Vec<NodeId>) -> Vec<Coverage> {
    let expand_nodes: Vec<_> = nodes.iter().filter_map(|node| graph.expand_node(*node)).collect();
    nodes.extend(expand_nodes);
    let needed = graph.needed_for(nodes, ManagedValues::Stored);
    needed.into_iter().map(|is_needed| if is_needed { Coverage::EvaluateOnly } else { Coverage::Skipped }).collect()
}

/// Returns the root module's variables, which are always validated.
fn root_variables(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.dag.node_indices().filter(|node| {
        matches!(graph.kind(*node), NodeKind::Variable(_)) && graph.module_of(*node) == Some(ModuleId::ROOT)
    })
}

/// Returns how much of `block` the `targets` name.
pub(super) fn of_block(graph: &Graph, block: &ResourceBlock, targets: &[Target]) -> Coverage {
    let mut coverage = Coverage::Skipped;
    for target in targets.iter().filter(|target| names_block(target, block)) {
        if names_every_instance(graph, target, block) {
            return Coverage::Whole;
        }
        coverage = Coverage::Targeted;
    }
    coverage
}

/// Returns whether `target` names `block` or a module that it is in, if all instance keys are disregarded.
fn names_block(target: &Target, block: &ResourceBlock) -> bool {
    match target {
        Target::Module(module) => block.module_path.0.starts_with(&module.without_keys().0),
        Target::Resource(addr) => addr.resource == block.addr && addr.module.without_keys() == block.module_path,
    }
}

/// Returns whether a `target` that names `block` covers every instance of it.
///
/// A missing key stands for all keys only at the end of an address. So the modules that lead up to the end must have no
/// keys: not in the target, not in the state, and not in the configuration.
fn names_every_instance(graph: &Graph, target: &Target, block: &ResourceBlock) -> bool {
    if *target.key() != InstanceKey::Single {
        return false;
    }
    let leading_count = match target {
        Target::Module(module) => module.0.len().saturating_sub(1),
        Target::Resource(addr) => addr.module.0.len(),
    };
    let leading_modules = ModuleAddr(block.module_path.0[..leading_count].to_vec());
    let has_no_leading_keys = |module: &ModuleAddr| module.0.starts_with(&leading_modules.0);
    if !has_no_leading_keys(target.module()) || !block.stored_in.iter().all(has_no_leading_keys) {
        return false;
    }
    let Some(innermost) = graph.tree.find(&leading_modules) else { return true };
    let mut calls = graph.tree.ancestry(innermost).filter_map(|id| graph.tree.call(id));
    calls.all(|call| call.repetition.expr().is_none())
}

/// The nodes that depend, directly or not, on the objects that `-target` names.
///
/// Each node maps to the instances of its module in which it depends on them. `None` stands for all instances.
#[derive(Default)]
pub(super) struct TargetDependents(HashMap<NodeId, BTreeSet<Option<ModuleAddr>>>);

impl TargetDependents {
    /// Finds the dependents of the objects in `state` that `targets` name.
    pub(super) fn new(graph: &Graph, state: &State, targets: &[Target]) -> Self {
        let mut found = Self::default();
        if targets.is_empty() {
            return found;
        }
        let direct_dependents = direct_dependents(graph, state);
        let mut stack = Vec::from_iter(targeted_blocks(graph, state, targets));
        while let Some((node, module)) = stack.pop() {
            for &dependent in &direct_dependents[node.index()] {
                let module = affected_module_instance(graph, dependent, module.as_ref());
                if found.0.entry(dependent).or_default().insert(module.clone()) {
                    stack.push((dependent, module));
                }
            }
        }
        found
    }

    fn coverage_of(&self, node: NodeId) -> Coverage {
        match self.0.get(&node) {
            None => Coverage::Skipped,
            Some(modules) if modules.contains(&None) => Coverage::Whole,
            Some(_) => Coverage::Targeted,
        }
    }

    /// Returns whether `node` was found to depend on a target in the particular module instance `module`.
    pub(super) fn contains(&self, node: NodeId, module: &ModuleAddr) -> bool {
        self.0.get(&node).is_some_and(|modules| modules.contains(&Some(module.clone())))
    }
}

/// Returns, for each node, the nodes that depend on it directly, in the configuration or according to the state.
fn direct_dependents(graph: &Graph, state: &State) -> Vec<Vec<NodeId>> {
    let mut dependents: Vec<Vec<NodeId>> =
        graph.dag.node_indices().map(|node| graph.dependents(node).collect()).collect();
    for (node, block) in graph.blocks() {
        let names = block.stored_records(state).flat_map(|record| record.dependencies.iter());
        let dependencies: BTreeSet<_> = names.filter_map(|name| graph.find_block_by_name(name)).collect();
        for dependency in dependencies {
            if dependency != node {
                dependents[dependency.index()].push(node);
            }
        }
    }
    dependents
}

/// Returns the managed blocks with an object that `targets` name, each with the module instance of that object.
fn targeted_blocks(graph: &Graph, state: &State, targets: &[Target]) -> BTreeSet<(NodeId, Option<ModuleAddr>)> {
    let mut blocks = BTreeSet::new();
    for addr in all_instances(state) {
        if targets.iter().any(|target| target.contains(&addr))
            && let Some(node) = graph.find_block_of(&addr)
            && graph.is_managed(node)
        {
            blocks.insert((node, Some(addr.module)));
        }
    }
    blocks
}

/// Returns the module instance in which `dependent` is affected by something in `module`, or `None` for all instances.
///
/// As in Terraform, the instances of a module are told apart only among that module's own objects.
fn affected_module_instance(graph: &Graph, dependent: NodeId, module: Option<&ModuleAddr>) -> Option<ModuleAddr> {
    let module = module?;
    match graph.block(dependent) {
        Some(block) if block.has_managed_objects() && block.module_path != module.without_keys() => None,
        _ => Some(module.clone()),
    }
}
