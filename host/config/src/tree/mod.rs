//! The tree of modules in a whole configuration: the root module, and one node for each `module` block under it.

mod check;
mod check_refactoring;
mod load;
mod locked;
mod manifest;
mod providers;
mod remote;
mod requirements;

use std::collections::BTreeMap;
use std::ops::Index;
use std::sync::Arc;

use bulkhead_model::{ModuleAddr, Str, Target};

pub use self::providers::ResolvedProvider;
pub use self::remote::{RemoteCall, RemoteModules};
pub use self::requirements::ProviderMention;
use crate::module::{Module, ModuleCall, Repetition};

/// The modules of a configuration, in an order in which every module comes after its caller.
///
/// In a tree that has loaded, every argument of a `module` block matches a variable, every output that is referred to
/// exists, and every resource has a provider configuration.
#[derive(Debug)]
pub struct Tree {
    nodes: Vec<ModuleNode>,
}

/// The identifier of a node in a [`Tree`]. All instances of a module have the same identifier.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(usize);

/// The root module, or a module as one `module` block calls it.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleNode {
    /// The module's declarations, which all calls of one directory share.
    pub module: Arc<Module>,
    /// The module's address, with no keys.
    pub path: ModuleAddr,
    /// The module's directory relative to the project's, which is the value of `path.module`.
    pub dir: Str,
    /// The module that calls this one.
    pub parent: Option<ModuleId>,
    /// The modules that this one calls, by the labels of their `module` blocks.
    pub children: BTreeMap<Str, ModuleId>,
}

impl ModuleId {
    /// The identifier of the root module.
    pub const ROOT: Self = Self(0);

    /// Returns the module's position in [`Tree::modules`].
    pub fn index(self) -> usize {
        self.0
    }
}

impl Tree {
    /// Returns the declarations of the root module.
    pub fn root(&self) -> &Module {
        &self[ModuleId::ROOT].module
    }

    /// Returns every module, each after its caller.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = (ModuleId, &ModuleNode)> {
        self.nodes.iter().enumerate().map(|(index, node)| (ModuleId(index), node))
    }

    /// Returns the module at `addr`, ignoring the instance keys in that address.
    pub fn find(&self, addr: &ModuleAddr) -> Option<ModuleId> {
        self.find_from(ModuleId::ROOT, addr)
    }

    fn find_from(&self, start: ModuleId, addr: &ModuleAddr) -> Option<ModuleId> {
        let mut id = start;
        for (name, _key) in &addr.0 {
            id = *self[id].children.get(name)?;
        }
        Some(id)
    }

    /// Returns the `module` block that calls a module, or `None` for the root module.
    pub fn call(&self, id: ModuleId) -> Option<&ModuleCall> {
        let node = &self[id];
        let caller = &self[node.parent?];
        let (name, _key) = node.path.0.last()?;
        caller.module.calls.get(name)
    }

    /// Returns a module, its caller, and so on up to the root module.
    pub fn ancestry(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }

    /// Returns the `count` or `for_each` of the block that `target` names relative to the module `start`, or `None` if
    /// the configuration has no such block.
    pub fn declared(&self, start: ModuleId, target: &Target) -> Option<&Repetition> {
        let id = self.find_from(start, target.module())?;
        match target {
            Target::Module(_) => Some(&self.call(id)?.repetition),
            Target::Resource(addr) => Some(&self[id].module.resources.get(&addr.resource)?.repetition),
        }
    }
}

impl Index<ModuleId> for Tree {
    type Output = ModuleNode;

    fn index(&self, id: ModuleId) -> &ModuleNode {
        &self.nodes[id.0]
    }
}
