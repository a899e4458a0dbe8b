//! The dependency graph, which has a node for each declaration of each module.
//!
//! A declaration is one node however many instances it and its module have, since `count` and `for_each` are known only
//! during a walk. A resource that is only in the state is a node too.
//!
//! Throughout the engine, a *block* is a `resource` or `data` block, and a *managed* block is a `resource` block.

mod build;
pub(crate) mod dag;
mod dependencies;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{ModuleId, ProviderRef, Reference, Tree};
use bulkhead_model::{InstanceAddr, Mode, ModuleAddr, ProviderAddr, ProviderSource, ResourceAddr, Span, Str};
use bulkhead_state::{Record, State};
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
pub(crate) use petgraph::graph::NodeIndex as NodeId;

pub(crate) use self::build::address_for_state;
use self::dependencies::BlockDependencies;

/// An acyclic graph of everything that is evaluated.
pub(crate) struct Graph {
    /// An edge leads from a node to a node that it depends on, and has the span of the reference if there is one.
    pub(crate) dag: DiGraph<Node, Option<Span>>,
    pub(crate) tree: Arc<Tree>,
    /// The node that each reference in each module resolves to.
    nodes_by_reference: HashMap<(ModuleId, Reference), NodeId>,
    /// The blocks, by the names that dependencies have in the state.
    blocks_by_name: HashMap<Str, NodeId>,
    /// The [`NodeKind::ExpandModule`] node of each module. The root module has none.
    expand_nodes: Vec<Option<NodeId>>,
    block_dependencies: OnceLock<BlockDependencies>,
}

/// One node of the graph.
pub(crate) struct Node {
    /// The module that declares the node, or `None` if only the state has it. The node is evaluated once in each
    /// instance of that module.
    pub(crate) module: Option<ModuleId>,
    /// The node's address, with no instance keys.
    pub(crate) name: Str,
    pub(crate) kind: NodeKind,
}

/// What a node stands for.
pub(crate) enum NodeKind {
    Variable(Str),
    Local(Str),
    Output(Str),
    /// This node works out the instances of a child module. Everything in that module waits for it.
    ExpandModule(ModuleId),
    /// This node waits for everything in a child module, and gathers the module's outputs.
    CloseModule(ModuleId),
    /// The root module's `import` block with this index.
    Import(usize),
    Provider(ProviderConfig),
    Resource(ResourceBlock),
}

/// One configuration of a provider.
pub(crate) struct ProviderConfig {
    pub(crate) source: ProviderSource,
    pub(crate) alias: Option<Str>,
    /// The name of the `provider` block, if there is one.
    pub(crate) block: Option<ProviderRef>,
}

/// A `resource` or `data` block of the configuration, the state, or both.
pub(crate) struct ResourceBlock {
    /// The address of the block's module, with no instance keys.
    pub(crate) module_path: ModuleAddr,
    pub(crate) addr: ResourceAddr,
    /// The node of the block's provider configuration.
    pub(crate) provider: NodeId,
    /// The address that the state has for that provider configuration.
    pub(crate) provider_addr: ProviderAddr,
    /// The module instances in which the state has objects of this block.
    pub(crate) stored_in: Vec<ModuleAddr>,
    /// Whether the block sets `create_before_destroy`, or inherits it from something that depends on it.
    pub(crate) create_before_destroy: bool,
    /// Whether a `removed` block says to forget the block's objects rather than delete them.
    pub(crate) is_forgotten: bool,
}

/// Where a walk gets the value of a managed block from, which decides what else has to be evaluated first.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ManagedValues {
    /// The block is planned, so it needs everything that it refers to.
    Planned,
    /// The block's objects are taken from the state and refreshed. It needs its module's instances and its provider.
    Refreshed,
    /// The block's objects are taken from the state as they are. It needs only its module's instances.
    Stored,
}

impl Graph {
    pub(crate) fn kind(&self, node: NodeId) -> &NodeKind {
        &self.dag[node].kind
    }

    /// Returns the address of `node`, with no instance keys.
    pub(crate) fn name(&self, node: NodeId) -> &Str {
        &self.dag[node].name
    }

    /// Returns the module that declares `node`, unless only the state has the node.
    pub(crate) fn module_of(&self, node: NodeId) -> Option<ModuleId> {
        self.dag[node].module
    }

    /// Returns the node that gives `reference` its value in `module`.
    pub(crate) fn find(&self, module: ModuleId, reference: &Reference) -> Option<NodeId> {
        if let Some(node) = self.nodes_by_reference.get(&(module, reference.clone())) {
            return Some(*node);
        }
        // A reference to a module's output that has no node of its own depends on the whole module.
        let Reference::Module { name, output: Some(_), .. } = reference else { return None };
        self.find(module, &Reference::Module { name: name.clone(), output: None, is_keyed: false })
    }

    /// Returns the node of the block `addr` in the module that `module` is an instance of.
    pub(crate) fn find_block(&self, module: &ModuleAddr, addr: &ResourceAddr) -> Option<NodeId> {
        self.find_block_by_name(&module.without_keys().qualify(addr))
    }

    /// Returns the node of the block that `addr` is an instance of.
    pub(crate) fn find_block_of(&self, addr: &InstanceAddr) -> Option<NodeId> {
        self.find_block(&addr.module, &addr.resource)
    }

    /// Returns the node of the block that dependencies in the state call `name`.
    pub(crate) fn find_block_by_name(&self, name: &str) -> Option<NodeId> {
        self.blocks_by_name.get(name).copied()
    }

    /// Returns the node that works out the instances of the module that `node` is in. The root module has none.
    pub(crate) fn expand_node(&self, node: NodeId) -> Option<NodeId> {
        self.expand_nodes[self.module_of(node)?.index()]
    }

    /// Returns the block that `node` stands for, if it stands for one.
    pub(crate) fn block(&self, node: NodeId) -> Option<&ResourceBlock> {
        match self.kind(node) {
            NodeKind::Resource(block) => Some(block),
            _ => None,
        }
    }

    /// Returns every block with its node.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = (NodeId, &ResourceBlock)> {
        self.dag.node_indices().filter_map(|node| Some((node, self.block(node)?)))
    }

    pub(crate) fn is_managed(&self, node: NodeId) -> bool {
        self.block(node).is_some_and(ResourceBlock::is_managed)
    }

    pub(crate) fn is_provider(&self, node: NodeId) -> bool {
        matches!(self.kind(node), NodeKind::Provider(_))
    }

    /// Returns the nodes that depend directly on `node`.
    pub(crate) fn dependents(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.dag.neighbors_directed(node, Incoming)
    }

    /// Returns whether anything depends on `node`.
    pub(crate) fn is_used(&self, node: NodeId) -> bool {
        self.dependents(node).next().is_some()
    }

    /// Returns the managed blocks that `node` depends on with no other managed block in between.
    pub(crate) fn nearest_managed(&self, node: NodeId) -> &[NodeId] {
        self.block_dependencies().nearest_managed(node)
    }

    /// Returns the names of the dependencies to store with a block's objects, in order.
    pub(crate) fn dependencies_to_store(&self, node: NodeId) -> Arc<[Str]> {
        let dependencies = self.block_dependencies().to_store(node);
        let mut names: Vec<Str> = dependencies.iter().map(|dependency| self.name(*dependency).clone()).collect();
        names.sort_unstable();
        names.into()
    }

    fn block_dependencies(&self) -> &BlockDependencies {
        self.block_dependencies.get_or_init(|| BlockDependencies::new(self))
    }

    /// Returns, for each node, whether it is one of `roots` or is needed to evaluate them.
    pub(crate) fn needed_for(&self, roots: Vec<NodeId>, managed_values: ManagedValues) -> Vec<bool> {
        let mut is_needed = vec![false; self.dag.node_count()];
        let mut stack = roots;
        while let Some(node) = stack.pop() {
            if is_needed[node.index()] {
                continue;
            }
            is_needed[node.index()] = true;
            let managed_block = self.block(node).filter(|block| block.is_managed());
            match (managed_block, managed_values) {
                (Some(_), ManagedValues::Stored) => {}
                (Some(block), ManagedValues::Refreshed) => stack.push(block.provider),
                (Some(_), ManagedValues::Planned) | (None, _) => {
                    for dependency in self.dag.neighbors(node) {
                        stack.push(dependency);
                        if let Some(expand_node) = self.expand_node(dependency) {
                            stack.push(expand_node);
                        }
                    }
                }
            }
        }
        is_needed
    }
}

impl ResourceBlock {
    pub(crate) fn is_managed(&self) -> bool {
        self.addr.mode == Mode::Managed
    }

    /// Returns whether this is a managed block that has objects in the state.
    pub(crate) fn has_managed_objects(&self) -> bool {
        self.is_managed() && !self.stored_in.is_empty()
    }

    /// Returns every record that `state` has for this block, in any instance of its module.
    pub(crate) fn stored_records<'a>(&'a self, state: &'a State) -> impl Iterator<Item = &'a Arc<Record>> {
        let resources = self.stored_in.iter().filter_map(|module| state.resource(module, &self.addr));
        resources.flat_map(|resource| resource.records())
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
