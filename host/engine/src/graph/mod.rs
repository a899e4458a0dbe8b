//! The dependency graph: a node for each declaration of each module.
//!
//! A declaration is one node however many instances it and its module have, since `count` and
//! `for_each` are known only during a walk. Blocks that only the state still has are nodes too.

mod ancestry;
mod build;
pub(crate) mod dag;

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use bulkhead_config::{ModuleId, ProviderRef, Reference, Tree};
use bulkhead_model::{Mode, ModuleAddr, ProviderAddr, ProviderSource, ResourceAddr, Span, Str};
use petgraph::Direction::Incoming;
use petgraph::graph::DiGraph;
pub(crate) use petgraph::graph::NodeIndex as NodeId;

use self::ancestry::Ancestry;
pub(crate) use self::build::listing;

/// An acyclic graph of everything that is evaluated.
pub(crate) struct Graph {
    /// An edge leads to what a node refers to, and says where that is written.
    pub(crate) dag: DiGraph<Node, Option<Span>>,
    pub(crate) tree: Arc<Tree>,
    named: HashMap<(ModuleId, Reference), NodeId>,
    /// The blocks, by the names that dependencies have in the state.
    by_name: HashMap<Str, NodeId>,
    /// By module, but for the root: its [`Kind::Expand`] node.
    entrances: Vec<Option<NodeId>>,
    ancestry: OnceLock<Ancestry>,
}

pub(crate) struct Node {
    /// The module in each of whose instances it is evaluated, unless only the state has that.
    pub(crate) module: Option<ModuleId>,
    /// Its address, with no keys.
    pub(crate) name: Str,
    pub(crate) kind: Kind,
}

pub(crate) enum Kind {
    Variable(Str),
    Local(Str),
    Output(Str),
    /// Works out the instances of a child module. All that is in that module waits for it.
    Expand(ModuleId),
    /// Waits for all that is in a child module, and gathers its outputs.
    Close(ModuleId),
    /// One of the root module's `import` blocks.
    Import(usize),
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
    /// Its module's address, with no keys.
    pub(crate) path: ModuleAddr,
    pub(crate) addr: ResourceAddr,
    pub(crate) provider: NodeId,
    /// What the state calls that provider.
    pub(crate) provider_addr: ProviderAddr,
    /// The instances of its module in which the state has objects of it.
    pub(crate) stored_in: Vec<ModuleAddr>,
    /// Whether it says so, or something that depends on it does, which it must then outlast.
    pub(crate) create_before_destroy: bool,
    /// Whether a `removed` block says to forget its objects rather than delete them.
    pub(crate) is_forgotten: bool,
}

impl Graph {
    /// The node that gives `reference` its value in `module`.
    pub(crate) fn find(&self, module: ModuleId, reference: &Reference) -> Option<NodeId> {
        self.named.get(&(module, reference.clone())).copied().or_else(|| match reference {
            Reference::Module { name, output: Some(_), .. } => {
                self.find(module, &Reference::Module { name: name.clone(), output: None, is_keyed: false })
            }
            _ => None,
        })
    }

    /// The block that has instances in the module instance at `module`.
    pub(crate) fn find_block(&self, module: &ModuleAddr, addr: &ResourceAddr) -> Option<NodeId> {
        self.find_named(&module.without_keys().qualify(addr))
    }

    /// The block that stored dependencies call `name`.
    pub(crate) fn find_named(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The node that works out the instances of the module that `node` is in.
    pub(crate) fn entrance(&self, node: NodeId) -> Option<NodeId> {
        self.entrances[self.dag[node].module?.index()]
    }

    pub(crate) fn block(&self, node: NodeId) -> Option<&Block> {
        if let Kind::Block(block) = &self.dag[node].kind { Some(block) } else { None }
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
        let mut names: Vec<Str> =
            self.ancestry().recorded(node).iter().map(|node| self.dag[*node].name.clone()).collect();
        names.sort_unstable();
        names.into()
    }

    fn ancestry(&self) -> &Ancestry {
        self.ancestry.get_or_init(|| Ancestry::of(self))
    }

    /// Which nodes it takes to evaluate `roots`. Where `is_recalled` says that a managed block has its
    /// value from the state, it needs only its module's instances, and its provider `to_refresh` it.
    pub(crate) fn needed_for(&self, mut roots: Vec<NodeId>, is_recalled: bool, to_refresh: bool) -> Vec<bool> {
        let mut needed = vec![false; self.dag.node_count()];
        while let Some(node) = roots.pop() {
            match self.block(node) {
                _ if std::mem::replace(&mut needed[node.index()], true) => {}
                Some(block) if block.is_managed() && is_recalled => roots.extend(to_refresh.then_some(block.provider)),
                _ => {
                    roots.extend(self.dag.neighbors(node).flat_map(|next| [Some(next), self.entrance(next)]).flatten())
                }
            }
        }
        needed
    }
}

impl Block {
    pub(crate) fn is_managed(&self) -> bool {
        self.addr.mode == Mode::Managed
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}
