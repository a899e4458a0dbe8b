//! A whole configuration: the root module, and one entry for each `module` block under it.

mod check;
mod installed;
mod providers;

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, ModuleAddr, Str, codes};

use self::installed::Installed;
pub use self::providers::ProviderUse;
use crate::{FileRules, Module, ModuleCall, limits};

/// `module` blocks, counted once for each call of the module that has them.
const MAX_CALLS: usize = 100_000;

/// The modules of a configuration, callers first.
///
/// In one that has loaded, every argument fits a variable, every output that is named exists, and
/// every resource has a provider configuration.
#[derive(Debug)]
pub struct Tree(Vec<ModuleNode>);

/// A module in its place in a [`Tree`], whatever the number of its instances.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(usize);

/// A module, as one `module` block calls it.
#[derive(Debug)]
#[non_exhaustive]
pub struct ModuleNode {
    /// Its declarations, which all callers of one directory share.
    pub module: Arc<Module>,
    /// Its address, with no keys.
    pub path: ModuleAddr,
    /// `path.module`: its directory, from the project's.
    pub dir: Str,
    /// The module that calls it.
    pub parent: Option<ModuleId>,
    /// The modules that it calls.
    pub children: BTreeMap<Str, ModuleId>,
}

impl ModuleId {
    /// The root module.
    pub const ROOT: Self = Self(0);

    /// Its position in [`Tree::modules`].
    pub fn index(self) -> usize {
        self.0
    }
}

impl Tree {
    /// Reads the configuration in `project`. Remote modules are where `tofu get` put them in `data_dir`.
    pub fn load(project: &Path, data_dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        let mut tree = Self::around(Module::load_under(project, rules)?);
        let (mut installed, mut read) = (Installed::new(project, data_dir, rules), HashMap::new());
        let (mut next, mut size, mut errors) = (0, 0, Diagnostics::default());
        while let Some(module) = tree.0.get(next).map(|placed| placed.module.clone()) {
            let parent = ModuleId(next);
            for (name, call) in &module.calls {
                let mut path = tree[parent].path.clone();
                path.0.push((name.clone(), Default::default()));
                let load =
                    |dir: &Str| load_child(project, dir, rules).map_err(|found| errors.extend(blame(found, call))).ok();
                let dir = tree.directory(parent, &path, call, &mut installed).map_err(|error| error.at(&call.span))?;
                let Some(module) = read.entry(dir.clone()).or_insert_with_key(load).clone() else { continue };
                size += module.size();
                let counts =
                    [(size, limits::DECLARATIONS, "declarations"), (tree.0.len(), MAX_CALLS, "`module` blocks")];
                if let Some((_, limit, what)) = counts.into_iter().find(|(count, limit, _)| count > limit) {
                    let summary =
                        format!("the modules hold more than the limit of {limit} {what}, counted for each call");
                    return Err(Diagnostic::error(summary).at(&call.span).into());
                }
                let id = ModuleId(tree.0.len());
                tree.0[next].children.insert(name.clone(), id);
                tree.0.push(ModuleNode { module, path, dir, parent: Some(parent), children: BTreeMap::new() });
            }
            next += 1;
        }
        if errors.has_errors() { Err(errors) } else { tree.check().map(|()| tree) }
    }

    /// A configuration of one file that is already in memory, and calls no module.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostics> {
        let tree = Self::around(Module::parse(name, text)?);
        match tree.root().calls.values().next() {
            Some(call) => Err(Diagnostic::error("a module cannot be called from here").at(&call.span).into()),
            None => tree.check().map(|()| tree),
        }
    }

    fn around(root: Module) -> Self {
        let (path, children) = Default::default();
        Self(vec![ModuleNode { module: Arc::new(root), path, dir: ".".into(), parent: None, children }])
    }

    fn directory(
        &self,
        parent: ModuleId,
        path: &ModuleAddr,
        call: &ModuleCall,
        installed: &mut Installed,
    ) -> Result<Str, Diagnostic> {
        let source = call.source.replace('\\', "/");
        let dir = if source.starts_with("./") || source.starts_with("../") {
            if call.version.is_some() {
                return Err(Diagnostic::error("a module in a local directory has no `version`"));
            }
            clean(&Path::new(&*self[parent].dir).join(source))
        } else {
            clean(installed.find(path, call)?.as_ref())
        };
        if self.ancestry(parent).any(|caller| self[caller].dir == dir) {
            return Err(Diagnostic::error(format!("the module in {dir} calls itself")));
        }
        if path.0.len() > limits::NESTING {
            return Err(Diagnostic::error(format!("modules are nested deeper than the limit of {}", limits::NESTING)));
        }
        Ok(dir)
    }

    /// The root module.
    pub fn root(&self) -> &Module {
        &self[ModuleId::ROOT].module
    }

    /// Every module, callers first.
    pub fn modules(&self) -> impl ExactSizeIterator<Item = (ModuleId, &ModuleNode)> {
        self.0.iter().enumerate().map(|(index, placed)| (ModuleId(index), placed))
    }

    /// The module that has instances at `addr`, whatever the keys.
    pub fn find(&self, addr: &ModuleAddr) -> Option<ModuleId> {
        self.find_from(ModuleId::ROOT, addr)
    }

    fn find_from(&self, start: ModuleId, addr: &ModuleAddr) -> Option<ModuleId> {
        addr.0.iter().try_fold(start, |id, (name, _)| self[id].children.get(name).copied())
    }

    /// The block that calls a module.
    pub fn call(&self, id: ModuleId) -> Option<&ModuleCall> {
        self[self[id].parent?].module.calls.get(&self[id].path.0.last()?.0)
    }

    /// A module, its caller, and so on to the root.
    pub fn ancestry(&self, id: ModuleId) -> impl Iterator<Item = ModuleId> {
        std::iter::successors(Some(id), |id| self[*id].parent)
    }
}

impl std::ops::Index<ModuleId> for Tree {
    type Output = ModuleNode;

    fn index(&self, id: ModuleId) -> &ModuleNode {
        &self.0[id.0]
    }
}

fn load_child(project: &Path, dir: &str, rules: FileRules) -> Result<Arc<Module>, Diagnostics> {
    if rules.confined && (dir.starts_with('/') || Path::new(dir).starts_with("..")) {
        return Err(Diagnostic::error(format!("{dir} is outside the project, which the policy does not allow"))
            .code(codes::DENIED)
            .into());
    }
    rules.check(project, &project.join(dir))?;
    match Module::load_in(project, Path::new(dir), rules)? {
        module if module.files.is_empty() => Err(Diagnostic::error(format!("there are no .tf files in {dir}")).into()),
        module => Ok(Arc::new(module)),
    }
}

fn blame(found: Diagnostics, call: &ModuleCall) -> impl Iterator<Item = Diagnostic> {
    found.into_iter().map(|error| if error.span.is_some() { error } else { error.at(&call.span) })
}

/// The shortest spelling of a path, by its text alone, as Terraform gives `path.module`.
fn clean(path: &Path) -> Str {
    let mut cleaned = PathBuf::new();
    for part in path.components().filter(|part| *part != Component::CurDir) {
        match part {
            Component::ParentDir if cleaned.file_name().is_some() => _ = cleaned.pop(),
            part => cleaned.push(part),
        }
    }
    Some(cleaned.to_string_lossy()).filter(|text| !text.is_empty()).unwrap_or(".".into()).into()
}
