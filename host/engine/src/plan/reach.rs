//! How much of the graph a plan covers, given its goal and its targets.

use std::collections::{BTreeSet, HashMap};

use bulkhead_config::ModuleId;
use bulkhead_model::{InstanceKey, ModuleAddr, Target};
use bulkhead_state::State;
use petgraph::Direction::Incoming;

use crate::edit::instances;
use crate::graph::{Block, Graph, Kind, NodeId, dag};

/// What a walk does with one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    /// Nothing.
    Skipped,
    /// It is evaluated. If it is a managed block, its objects stay as the state has them.
    Recalled,
    /// It is a block, of which only the targeted instances are planned. The others stay as the state has them.
    Targeted,
    /// All of it is planned.
    Whole,
}

/// For a plan that converges or refreshes: the targets, all that they need, and the outputs that follow from those.
pub(super) fn forwards(graph: &Graph, targets: &[Target]) -> Vec<Reach> {
    let nodes = || graph.dag.node_indices();
    if targets.is_empty() {
        let is_idle = |node: NodeId| matches!(graph.dag[node].kind, Kind::Provider(_)) && !graph.is_used(node);
        return nodes().map(|node| if is_idle(node) { Reach::Skipped } else { Reach::Whole }).collect();
    }
    let aimed: Vec<Reach> =
        nodes().map(|node| graph.block(node).map_or(Reach::Skipped, |block| aim(graph, block, targets))).collect();
    let inputs =
        nodes().filter(|node| aimed[node.index()] != Reach::Skipped).flat_map(|node| graph.dag.neighbors(node));
    let needed = graph.needed_for(inputs.chain(variables(graph)).collect(), false, true);
    // A block that is named with a key stays that narrow, whatever else needs it.
    let widen = |(aimed, needed)| if needed && aimed == Reach::Skipped { Reach::Whole } else { aimed };
    let mut reach: Vec<Reach> = aimed.into_iter().zip(needed).map(widen).collect();

    // By node: whether it depends on any block, and whether all of those are planned whole.
    let mut sources = vec![(false, true); reach.len()];
    for node in dag::order(&graph.dag) {
        sources[node.index()] = match graph.block(node) {
            Some(_) => (true, reach[node.index()] == Reach::Whole),
            None => graph
                .dag
                .neighbors(node)
                .map(|next| sources[next.index()])
                .fold((false, true), |a, b| (a.0 || b.0, a.1 && b.1)),
        };
    }
    let outputs = nodes()
        .filter(|node| matches!(graph.dag[*node].kind, Kind::Output(_)) && sources[node.index()] == (true, true));
    for (reach, needed) in reach.iter_mut().zip(graph.needed_for(outputs.collect(), false, true)) {
        *reach = widen((*reach, needed));
    }
    reach
}

/// For a destroy: the targets, all that needs them, and what their providers are configured with.
pub(super) fn backwards(graph: &Graph, state: &State, targets: &[Target]) -> Vec<Reach> {
    let dependents = Dependents::of(graph, state, targets);
    let aim = |node| match graph.block(node).filter(|block| block.is_managed()) {
        Some(_) if targets.is_empty() => Reach::Whole,
        Some(block) => aim(graph, block, targets).max(dependents.reach(node)),
        None => Reach::Skipped,
    };
    let reach: Vec<Reach> = graph.dag.node_indices().map(aim).collect();
    let is_doomed = |node: &NodeId| {
        reach[node.index()] != Reach::Skipped
            && graph.block(*node).is_some_and(|it| it.is_managed() && !it.stored_in.is_empty())
    };
    let needed =
        graph.needed_for(graph.dag.node_indices().filter(is_doomed).chain(variables(graph)).collect(), true, true);
    let settle = |node: NodeId| match needed[node.index()] {
        _ if is_doomed(&node) => reach[node.index()],
        true => Reach::Recalled,
        false => Reach::Skipped,
    };
    graph.dag.node_indices().map(settle).collect()
}

/// All that depends on some objects. By node: the instances of its module in which it does, or `None` for all.
#[derive(Default)]
pub(super) struct Dependents(HashMap<NodeId, BTreeSet<Option<ModuleAddr>>>);

impl Dependents {
    /// Those of the objects in `state` that `targets` name.
    pub(super) fn of(graph: &Graph, state: &State, targets: &[Target]) -> Self {
        let mut found = Self::default();
        if targets.is_empty() {
            return found;
        }
        let mut needers: Vec<Vec<NodeId>> =
            graph.dag.node_indices().map(|node| graph.dag.neighbors_directed(node, Incoming).collect()).collect();
        for (node, block) in graph.blocks() {
            let stored = block.stored_in.iter().filter_map(|module| state.resource(module, &block.addr));
            let names = stored.flat_map(|stored| stored.records()).flat_map(|record| record.dependencies.iter());
            let needed: BTreeSet<_> = names.filter_map(|name| graph.find_named(name)).collect();
            needed.into_iter().filter(|it| *it != node).for_each(|needed| needers[needed.index()].push(node));
        }
        let named = instances(state).into_iter().filter(|addr| targets.iter().any(|target| target.contains(addr)));
        let named = named.filter_map(|addr| Some((graph.find_block(&addr.module, &addr.resource)?, Some(addr.module))));
        let mut rest = Vec::from_iter(named.filter(|(node, _)| graph.is_managed(*node)).collect::<BTreeSet<_>>());
        while let Some((node, module)) = rest.pop() {
            for &needer in &needers[node.index()] {
                // As in Terraform, instances of one module are told apart only among that module's own objects.
                let block = graph.block(needer).filter(|block| block.is_managed() && !block.stored_in.is_empty());
                let module = module.clone().filter(|it| block.is_none_or(|block| block.path == it.without_keys()));
                if found.0.entry(needer).or_default().insert(module.clone()) {
                    rest.push((needer, module));
                }
            }
        }
        found
    }

    fn reach(&self, node: NodeId) -> Reach {
        self.0.get(&node).map_or(Reach::Skipped, |it| if it.contains(&None) { Reach::Whole } else { Reach::Targeted })
    }

    pub(super) fn has(&self, node: NodeId, module: &ModuleAddr) -> bool {
        self.0.get(&node).is_some_and(|modules| modules.contains(&Some(module.clone())))
    }
}

/// Only `nodes`, and what they need from the state.
pub(super) fn recalling(graph: &Graph, nodes: Vec<NodeId>) -> Vec<Reach> {
    let entrances: Vec<_> = nodes.iter().filter_map(|node| graph.entrance(*node)).collect();
    let needed = graph.needed_for([nodes, entrances].concat(), true, false);
    needed.into_iter().map(|needed| if needed { Reach::Recalled } else { Reach::Skipped }).collect()
}

/// The root module's variables, which are always validated.
fn variables(graph: &Graph) -> impl Iterator<Item = NodeId> {
    graph.dag.node_indices().filter(|node| {
        matches!(graph.dag[*node].kind, Kind::Variable(_)) && graph.dag[*node].module == Some(ModuleId::ROOT)
    })
}

/// How much of `block` is named by `targets`.
pub(super) fn aim(graph: &Graph, block: &Block, targets: &[Target]) -> Reach {
    let covering = targets.iter().filter(|target| match target {
        Target::Module(module) => block.path.0.starts_with(&module.without_keys().0),
        Target::Resource(addr) => addr.resource == block.addr && addr.module.without_keys() == block.path,
    });
    // Only at its end does a missing key stand for all keys. So the modules on the way must have none.
    let is_whole = |target: &Target| {
        let depth = target.module().0.len().saturating_sub(usize::from(matches!(target, Target::Module(_))));
        let way = ModuleAddr(block.path.0[..depth].to_vec());
        let mut calls = graph.tree.find(&way).into_iter().flat_map(|id| graph.tree.ancestry(id));
        *target.key() == InstanceKey::Single
            && [target.module()].into_iter().chain(&block.stored_in).all(|module| module.0.starts_with(&way.0))
            && calls.all(|id| graph.tree.call(id).is_none_or(|call| call.repetition.expr().is_none()))
    };
    covering.map(|it| if is_whole(it) { Reach::Whole } else { Reach::Targeted }).max().unwrap_or(Reach::Skipped)
}
