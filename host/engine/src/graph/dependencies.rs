//! Works out which blocks each node depends on, directly or through the locals, providers and modules in between.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Graph, NodeId, NodeKind, dag};

/// Terraform stores every indirect dependency with an object, which for a chain is quadratic. Bulkhead does the same up
/// to this many dependencies. Past this limit, it stores only the nearest dependencies, which imply the rest.
const MAX_STORED_DEPENDENCIES: usize = 500;

/// A sorted list of distinct nodes. Nodes with the same dependencies can share one.
type NodeSet = Arc<[NodeId]>;

/// The blocks that each node of a graph depends on.
pub(super) struct BlockDependencies {
    /// For each node, the managed blocks that it depends on with no other managed block in between.
    nearest_managed: Vec<NodeSet>,
    /// For each node, every block that it depends on, or `None` if there are too many.
    transitive: Vec<Option<NodeSet>>,
}

impl BlockDependencies {
    pub(super) fn new(graph: &Graph) -> Self {
        let count = graph.dag.node_count();
        let mut sets = Self { nearest_managed: vec![NodeSet::default(); count], transitive: vec![None; count] };
        for node in dag::topological_order(&graph.dag) {
            sets.nearest_managed[node.index()] = sets.compute_nearest_managed(graph, node);
            sets.transitive[node.index()] = sets.compute_transitive(graph, node);
        }
        sets
    }

    pub(super) fn nearest_managed(&self, node: NodeId) -> &[NodeId] {
        &self.nearest_managed[node.index()]
    }

    /// Returns the blocks to store as the dependencies of the objects of `node`.
    pub(super) fn to_store(&self, node: NodeId) -> &[NodeId] {
        self.transitive[node.index()].as_deref().unwrap_or(self.nearest_managed(node))
    }

    /// Computes the nearest managed blocks of `node` from those of its direct dependencies.
    fn compute_nearest_managed(&self, graph: &Graph, node: NodeId) -> NodeSet {
        let mut managed = Vec::new();
        let mut inherited = Vec::new();
        for dependency in direct_dependencies(graph, node) {
            if graph.is_managed(dependency) {
                managed.push(dependency);
            } else {
                inherited.push(&self.nearest_managed[dependency.index()]);
            }
        }
        let nearest = union(managed, inherited);
        if matches!(graph.kind(node), NodeKind::CloseModule(_)) { self.without_implied(&nearest) } else { nearest }
    }

    /// Computes all the blocks that `node` depends on from those of its direct dependencies, unless there are too many.
    fn compute_transitive(&self, graph: &Graph, node: NodeId) -> Option<NodeSet> {
        let mut blocks = Vec::new();
        let mut inherited = Vec::new();
        for dependency in direct_dependencies(graph, node) {
            if graph.block(dependency).is_some() {
                blocks.push(dependency);
            }
            inherited.push(self.transitive[dependency.index()].as_ref()?);
        }
        let transitive = union(blocks, inherited);
        if transitive.len() <= MAX_STORED_DEPENDENCIES { Some(transitive) } else { None }
    }

    /// Returns `blocks` without those that are among the nearest managed blocks of another of them.
    ///
    /// A module depends on its inputs as well as on its own blocks. Without this step, the set would grow with each
    /// module in a chain of modules.
    fn without_implied(&self, blocks: &NodeSet) -> NodeSet {
        let mut seen_sets = HashSet::new();
        let mut implied = HashSet::new();
        for block in blocks.iter() {
            let nearest = self.nearest_managed(*block);
            // Many blocks can share one set, which is read only once.
            if seen_sets.insert(nearest.as_ptr()) {
                implied.extend(nearest.iter().copied());
            }
        }
        blocks.iter().copied().filter(|block| !implied.contains(block)).collect()
    }
}

/// Returns what `node` depends on directly, other than `import` blocks. An object does not depend on where its id was
/// looked up.
fn direct_dependencies(graph: &Graph, node: NodeId) -> impl Iterator<Item = NodeId> {
    graph.dag.neighbors(node).filter(|dependency| !matches!(graph.kind(*dependency), NodeKind::Import(_)))
}

/// Returns the union of `nodes` and `sets`. If only one set has anything in it, that set is shared and not copied.
fn union(mut nodes: Vec<NodeId>, mut sets: Vec<&NodeSet>) -> NodeSet {
    sets.retain(|set| !set.is_empty());
    if nodes.is_empty() && sets.len() == 1 {
        return NodeSet::clone(sets[0]);
    }
    nodes.extend(sets.into_iter().flat_map(|set| set.iter()));
    nodes.sort_unstable();
    nodes.dedup();
    nodes.into()
}
