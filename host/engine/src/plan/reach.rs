//! How much of the graph a plan covers, given its goal and its targets.

use bulkhead_config::ModuleId;
use bulkhead_model::{InstanceKey, Target};
use bulkhead_state::State;
use petgraph::Direction::Incoming;

use crate::graph::{Block, Graph, Kind, NodeId, dag};

/// What a walk does with one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Nothing.
    Skipped,
    /// It is evaluated. If it is a managed block, its objects stay as the state has them.
    Recalled,
    /// It is a block, of which only the targeted instances are planned.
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
        nodes().map(|node| graph.block(node).map_or(Reach::Skipped, |block| aim(block, targets))).collect();
    let inputs =
        nodes().filter(|node| aimed[node.index()] != Reach::Skipped).flat_map(|node| graph.dag.neighbors(node));
    let needed = graph.needed_for(inputs.chain(variables(graph)).collect(), false, true);
    let mut reach: Vec<Reach> =
        aimed.iter().zip(needed).map(|(aimed, needed)| if needed { Reach::Whole } else { *aimed }).collect();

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
        *reach = if needed { Reach::Whole } else { *reach };
    }
    reach
}

/// For a destroy: the targets, all that needs them, and what their providers are configured with.
pub(super) fn backwards(graph: &Graph, state: &State, targets: &[Target]) -> Vec<Reach> {
    let aim = |node| match graph.block(node).filter(|block| block.is_managed()) {
        Some(_) if targets.is_empty() => Reach::Whole,
        Some(block) => aim(block, targets),
        None => Reach::Skipped,
    };
    let mut reach: Vec<Reach> = graph.dag.node_indices().map(aim).collect();
    let mut needers: Vec<Vec<NodeId>> =
        graph.dag.node_indices().map(|node| graph.dag.neighbors_directed(node, Incoming).collect()).collect();
    for (node, block) in graph.blocks().filter(|_| !targets.is_empty()) {
        let stored = block.stored_in.iter().filter_map(|module| state.resource(module, &block.addr));
        let needed = stored.flat_map(|stored| stored.records()).flat_map(|record| record.dependencies.iter());
        needed
            .filter_map(|name| graph.find_named(name))
            .filter(|it| *it != node)
            .for_each(|needed| needers[needed.index()].push(node));
    }
    let mut rest: Vec<_> = graph.dag.node_indices().filter(|node| reach[node.index()] != Reach::Skipped).collect();
    while let Some(node) = rest.pop() {
        for needer in std::mem::take(&mut needers[node.index()]) {
            reach[needer.index()] = Reach::Whole;
            rest.push(needer);
        }
    }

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

pub(super) fn aim(block: &Block, targets: &[Target]) -> Reach {
    let covering = targets.iter().filter(|target| match target {
        Target::Module(module) => block.path.0.starts_with(&module.without_keys().0),
        Target::Resource(addr) => addr.resource == block.addr && addr.module.without_keys() == block.path,
    });
    let has_no_key =
        |target: &Target| *target.key() == InstanceKey::Single && target.module().without_keys() == *target.module();
    covering.fold(Reach::Skipped, |reach, target| {
        if reach == Reach::Whole || has_no_key(target) { Reach::Whole } else { Reach::Targeted }
    })
}
