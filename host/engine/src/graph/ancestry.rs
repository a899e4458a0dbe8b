//! Which blocks each node depends on, seen through the locals and providers in between.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Graph, Kind, NodeId, dag};

/// Terraform stores every indirect dependency with an object, which for a chain is quadratic. So
/// does Bulkhead up to this many. Past it, only the nearest are stored, and they imply the rest.
const MAX_RECORDED: usize = 500;

/// Sorted and distinct.
type Set = Arc<[NodeId]>;

pub(super) struct Ancestry {
    nearest: Vec<Set>,
    /// Every block that a node depends on, unless there are too many.
    all: Vec<Option<Set>>,
}

impl Ancestry {
    pub(super) fn of(graph: &Graph) -> Self {
        let count = graph.dag.node_count();
        let (mut nearest, mut all) = (vec![Set::default(); count], vec![None; count]);
        for node in dag::order(&graph.dag) {
            // An object does not depend on where its id was looked up.
            let direct = || graph.dag.neighbors(node).filter(|node| !matches!(graph.dag[*node].kind, Kind::Import(_)));
            let (managed, others): (Vec<_>, Vec<_>) = direct().partition(|node| graph.is_managed(*node));
            nearest[node.index()] = union(managed, others.iter().map(|node| &nearest[node.index()]).collect());
            if matches!(graph.dag[node].kind, Kind::Close(_)) {
                nearest[node.index()] = without_implied(&nearest[node.index()], &nearest);
            }

            let blocks = direct().filter(|node| graph.block(*node).is_some()).collect();
            let inherited: Option<Vec<&Set>> = direct().map(|node| all[node.index()].as_ref()).collect();
            all[node.index()] = inherited.map(|sets| union(blocks, sets)).filter(|all| all.len() <= MAX_RECORDED);
        }
        Self { nearest, all }
    }

    pub(super) fn nearest(&self, node: NodeId) -> &[NodeId] {
        &self.nearest[node.index()]
    }

    pub(super) fn recorded(&self, node: NodeId) -> &[NodeId] {
        self.all[node.index()].as_deref().unwrap_or(self.nearest(node))
    }
}

/// A module depends on its inputs as well as its blocks, so along a chain of modules all would add up.
fn without_implied(set: &Set, nearest: &[Set]) -> Set {
    let mut seen = HashSet::new();
    let distinct = set.iter().map(|node| &nearest[node.index()]).filter(|set| seen.insert(set.as_ptr()));
    let implied: HashSet<_> = distinct.flat_map(|set| set.iter()).collect();
    set.iter().filter(|node| !implied.contains(node)).copied().collect()
}

fn union(mut nodes: Vec<NodeId>, mut sets: Vec<&Set>) -> Set {
    sets.retain(|set| !set.is_empty());
    if let ([], [only]) = (&nodes[..], &sets[..]) {
        return Set::clone(only);
    }
    nodes.extend(sets.into_iter().flat_map(|set| set.iter()));
    nodes.sort_unstable();
    nodes.dedup();
    nodes.into()
}
