//! Works out which nodes of the graph may hold one of the operator's secrets, for the evaluator to guard.
//!
//! A secret variable does, and so does everything that depends on one. So does every resource: an earlier apply may
//! have given it a secret, and neither the state nor a server says which of its sensitive attributes came from one.

use std::sync::Arc;

use bulkhead_config::ModuleId;

use bulkhead_provider::sensitivity::OperatorSecrets;

use super::WalkInputs;
use crate::graph::{NodeId, NodeKind, dag};

/// The operator's secrets in one walk.
pub(crate) struct WalkSecrets {
    pub(crate) known: Arc<OperatorSecrets>,
    /// For each node, whether the sensitive parts of its value have to be treated as secrets.
    holders: Vec<bool>,
}

impl WalkSecrets {
    /// Returns the secrets of a walk, or `None` if there are none to guard.
    pub(super) fn new(inputs: &WalkInputs) -> Option<Self> {
        let WalkInputs { engine, graph, providers, variables, .. } = inputs;
        let names = &engine.project.secret_variables;
        // An untrusted configuration could import any object in order to read it. And any object may hold a sensitive
        // output that an earlier apply has read from another state.
        let project = &engine.project;
        let reaches_other_secrets = !graph.tree.root().imports.is_empty() || project.policy.lists_remote_states();
        let guards_all_resources = !names.is_empty() || (project.is_untrusted() && reaches_other_secrets);
        if !guards_all_resources && !providers.any(|provider| provider.holds_operator_credentials()) {
            return None;
        }

        let known = engine.operator_secrets.clone();
        for name in names {
            if let Some(value) = variables.get(name.as_str()) {
                known.add_variable(name, value);
            }
        }

        let mut holders = vec![false; graph.dag.node_count()];
        for node in dag::topological_order(&graph.dag) {
            let is_source = match graph.kind(node) {
                NodeKind::Variable(name) => {
                    graph.module_of(node) == Some(ModuleId::ROOT) && names.iter().any(|secret| **secret == **name)
                }
                NodeKind::Resource(block) => {
                    let provider = providers.get(&block.provider_addr.provider_source());
                    guards_all_resources || provider.is_ok_and(|provider| provider.holds_operator_credentials())
                }
                _ => false,
            };
            holders[node.index()] =
                is_source || graph.dag.neighbors(node).any(|dependency| holders[dependency.index()]);
        }
        Some(Self { known, holders })
    }

    pub(super) fn may_be_held_by(&self, node: NodeId) -> bool {
        self.holders[node.index()]
    }
}
