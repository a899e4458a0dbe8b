//! What a later run needs from a plan's walk in order to configure the same providers again.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::{Str, Value};

use super::{PlanOptions, Reach};
use crate::graph::{Graph, Kind, NodeId};
use crate::walk::Run;

/// What it takes, beside the plan itself, to take it up in another run.
#[derive(Clone)]
pub(crate) struct Basis {
    pub(crate) options: PlanOptions,
    /// The values of the blocks that providers are configured with, in each instance of their modules.
    pub(crate) inputs: BTreeMap<Str, Vec<Value>>,
}

impl Basis {
    /// Takes it from the `run` that has made a plan.
    pub(crate) fn of(run: &Run, options: &PlanOptions, reach: &[Reach]) -> Self {
        let graph = run.graph();
        let blocks = for_providers(graph, reach).into_iter().filter(|node| graph.block(*node).is_some());
        let values = |node| (0..).map_while(|at| run.scopes.value(node, at)).cloned().collect();
        let inputs = blocks.map(|node| (graph.dag[node].name.clone(), values(node))).collect();
        Self { options: options.clone(), inputs }
    }
}

/// The providers that a plan configures, and all that they refer to, as far as the nearest blocks.
pub(crate) fn for_providers(graph: &Graph, reach: &[Reach]) -> HashSet<NodeId> {
    let is_provider = |node: &NodeId| matches!(graph.dag[*node].kind, Kind::Provider(_));
    let (mut rest, mut needed): (Vec<_>, _) = (graph.dag.node_indices().filter(is_provider).collect(), HashSet::new());
    while let Some(node) = rest.pop() {
        if reach[node.index()] != Reach::Skipped && needed.insert(node) {
            rest.extend(graph.entrance(node));
            rest.extend(graph.dag.neighbors(node).filter(|_| graph.block(node).is_none()));
        }
    }
    needed
}
