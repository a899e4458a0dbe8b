//! What a later run needs from a plan's walk in order to configure the same providers again.

use std::collections::{BTreeMap, HashSet};

use bulkhead_model::{Str, Value};

use super::{Coverage, PlanOptions};
use crate::graph::{Graph, NodeId};
use crate::walk::Walk;

/// What it takes, beside the plan itself, to apply a plan in another run.
#[derive(Clone)]
pub(crate) struct ResumeData {
    pub(crate) options: PlanOptions,
    /// The values of the blocks that providers are configured with, by block name and then by module index.
    pub(crate) provider_inputs: BTreeMap<Str, Vec<Value>>,
}

impl ResumeData {
    /// Collects the data from the `walk` that has made a plan.
    pub(super) fn new(walk: &Walk, options: &PlanOptions, coverage: &[Coverage]) -> Self {
        let graph = walk.graph();
        let mut provider_inputs = BTreeMap::new();
        for node in provider_dependencies(graph, coverage) {
            if graph.block(node).is_some() {
                provider_inputs.insert(graph.name(node).clone(), walk.scopes.values(node).to_vec());
            }
        }
        Self { options: options.clone(), provider_inputs }
    }
}

/// Returns the providers that a plan configures, and everything that they refer to, as far as the nearest blocks.
pub(crate) fn provider_dependencies(graph: &Graph, coverage: &[Coverage]) -> HashSet<NodeId> {
    let mut stack: Vec<NodeId> = graph.dag.node_indices().filter(|node| graph.is_provider(*node)).collect();
    let mut needed = HashSet::new();
    while let Some(node) = stack.pop() {
        if coverage[node.index()] == Coverage::Skipped || !needed.insert(node) {
            continue;
        }
        if let Some(expand_node) = graph.expand_node(node) {
            stack.push(expand_node);
        }
        if graph.block(node).is_none() {
            stack.extend(graph.dag.neighbors(node));
        }
    }
    needed
}
