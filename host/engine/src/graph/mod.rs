//! The dependency graph: a node for each variable, local, output, provider configuration and block.
//!
//! A block is one node however many instances it has, since `count` and `for_each` are known only
//! during a walk. Blocks that only the state still has are nodes too.

mod ancestry;
mod build;
pub(crate) mod dag;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{ProviderRef, ProviderSource, Reference};
use bulkhead_model::{InstanceAddr, InstanceKey, Mode, ModuleAddr, ProviderAddr, ResourceAddr, Span, Str};
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
pub(crate) use petgraph::graph::NodeIndex as NodeId;

use self::ancestry::Ancestry;
pub(crate) use self::build::listing;

/// An acyclic graph of everything that is evaluated.
pub(crate) struct Graph {
    /// An edge leads to what a node refers to, and says where that is written.
    pub(crate) dag: DiGraph<Node, Option<Span>>,
    named: HashMap<Reference, NodeId>,
    ancestry: OnceLock<Ancestry>,
}

pub(crate) enum Node {
    Variable(Str),
    Local(Str),
    Output(Str),
    Provider(ProviderConfig),
    Block(Block),
}

/// One configuration of a provider.
pub(crate) struct ProviderConfig {
    pub(crate) source: ProviderSource,
    pub(crate) alias: Option<Str>,
    /// The name of its `provider` block, if it has one.
    pub(crate) block: Option<ProviderRef>,
}

/// A `resource` or `data` block of the configuration, the state, or both.
pub(crate) struct Block {
    pub(crate) module: ModuleAddr,
    pub(crate) addr: ResourceAddr,
    pub(crate) provider: NodeId,
    /// What the state calls that provider.
    pub(crate) provider_addr: ProviderAddr,
    /// What the state's lists of dependencies call this block.
    pub(crate) name: Str,
}

impl Graph {
    /// The node that gives `reference` its value.
    pub(crate) fn find(&self, reference: &Reference) -> Option<NodeId> {
        self.named.get(reference).copied()
    }

    pub(crate) fn find_block(&self, addr: &ResourceAddr) -> Option<NodeId> {
        self.find(&Reference::Resource(addr.clone()))
    }

    pub(crate) fn block(&self, node: NodeId) -> Option<&Block> {
        if let Node::Block(block) = &self.dag[node] { Some(block) } else { None }
    }

    pub(crate) fn blocks(&self) -> impl Iterator<Item = (NodeId, &Block)> {
        self.dag.node_indices().filter_map(|node| Some((node, self.block(node)?)))
    }

    pub(crate) fn is_managed(&self, node: NodeId) -> bool {
        self.block(node).is_some_and(Block::is_managed)
    }

    /// Whether anything depends on `node`.
    pub(crate) fn is_used(&self, node: NodeId) -> bool {
        self.dag.neighbors_directed(node, Incoming).next().is_some()
    }

    /// The managed blocks that `node` depends on with no other managed block in between.
    pub(crate) fn nearest_managed(&self, node: NodeId) -> &[NodeId] {
        self.ancestry().nearest(node)
    }

    /// The dependencies to store with a block's objects.
    pub(crate) fn dependencies(&self, node: NodeId) -> Arc<[Str]> {
        let blocks = self.ancestry().recorded(node).iter().filter_map(|node| self.block(*node));
        let mut names: Vec<Str> = blocks.map(|block| block.name.clone()).collect();
        names.sort_unstable();
        names.into()
    }

    fn ancestry(&self) -> &Ancestry {
        self.ancestry.get_or_init(|| Ancestry::of(self))
    }

    /// Which nodes it takes to evaluate `roots` if managed blocks have their values from the state.
    /// Those then need nothing but their provider, and that only `to_refresh` them.
    pub(crate) fn needed_for(&self, mut roots: Vec<NodeId>, to_refresh: bool) -> Vec<bool> {
        let mut needed = vec![false; self.dag.node_count()];
        while let Some(node) = roots.pop() {
            match self.block(node) {
                _ if std::mem::replace(&mut needed[node.index()], true) => {}
                Some(block) if block.is_managed() => roots.extend(to_refresh.then_some(block.provider)),
                _ => roots.extend(self.dag.neighbors(node)),
            }
        }
        needed
    }
}

impl Block {
    pub(crate) fn is_managed(&self) -> bool {
        self.addr.mode == Mode::Managed
    }

    pub(crate) fn instance(&self, key: InstanceKey) -> InstanceAddr {
        InstanceAddr { module: self.module.clone(), resource: self.addr.clone(), key }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Output(name) => write!(f, "output.{name}"),
            Self::Provider(ProviderConfig { block: Some(name), .. }) => write!(f, "provider.{name}"),
            Self::Provider(ProviderConfig { source, .. }) => write!(f, "provider.{}", source.type_name),
            Self::Block(block) => f.write_str(&block.name),
        }
    }
}
