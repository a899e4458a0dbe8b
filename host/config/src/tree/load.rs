//! Builds a [`Tree`] by following `module` blocks from the root module, breadth first.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, ModuleAddr, Str};

use super::manifest::ModuleManifest;
use super::{ModuleId, ModuleNode, Tree};
use crate::errors::with_default_span;
use crate::limits::{MAX_DECLARATIONS, MAX_NESTING};
use crate::module::{Module, ModuleCall};
use crate::source::FileRules;

/// The most `module` blocks, counted once for each call of the module that has them.
const MAX_CALLS: usize = 100_000;

impl Tree {
    /// Reads the configuration in `project`. Remote modules are read from where `tofu get` put them in `data_dir`.
    pub fn load(project: &Path, data_dir: &Path, rules: FileRules) -> Result<Self, Diagnostics> {
        let loader = TreeLoader {
            tree: Self::with_root(Module::load_with_rules(project, rules.clone())?),
            project,
            manifest: ModuleManifest::new(project, data_dir, rules.clone()),
            rules,
            modules_by_dir: HashMap::new(),
            declaration_count: 0,
            errors: Diagnostics::default(),
        };
        let tree = loader.load_descendants()?;
        tree.check()?;
        Ok(tree)
    }

    /// Reads a configuration from one file that is already in memory, and that calls no module.
    pub fn parse(name: &str, text: &str) -> Result<Self, Diagnostics> {
        let tree = Self::with_root(Module::parse(name, text)?);
        if let Some(call) = tree.root().calls.values().next() {
            return Err(Diagnostic::error("a module cannot be called from here").at(&call.span).into());
        }
        tree.check()?;
        Ok(tree)
    }

    /// Makes the root module's variables with these `names` sensitive, whatever their blocks say.
    pub fn mark_sensitive_variables(&mut self, names: &[String]) {
        let root = Arc::get_mut(&mut self.nodes[ModuleId::ROOT.index()].module);
        for (name, variable) in &mut root.expect("no module calls the root module").variables {
            variable.sensitive |= names.iter().any(|secret| **secret == **name);
        }
    }

    fn with_root(root: Module) -> Self {
        let node = ModuleNode {
            module: Arc::new(root),
            path: ModuleAddr::default(),
            dir: ".".into(),
            parent: None,
            children: BTreeMap::new(),
        };
        Self { nodes: vec![node] }
    }
}

struct TreeLoader<'a> {
    tree: Tree,
    project: &'a Path,
    rules: FileRules,
    manifest: ModuleManifest<'a>,
    /// The directories that have been read. A directory that failed to load maps to `None`, so its errors are reported
    /// only once.
    modules_by_dir: HashMap<Str, Option<Arc<Module>>>,
    /// The number of declarations in child modules, counted once for each call.
    declaration_count: usize,
    /// The errors of the modules that failed to load.
    errors: Diagnostics,
}

impl TreeLoader<'_> {
    fn load_descendants(mut self) -> Result<Tree, Diagnostics> {
        // The list of nodes grows as it is walked, and so serves as the queue.
        let mut index = 0;
        while let Some(node) = self.tree.nodes.get(index) {
            let caller = node.module.clone();
            for (name, call) in &caller.calls {
                self.add_child(ModuleId(index), name, call).map_err(|error| error.at(&call.span))?;
            }
            index += 1;
        }
        if self.errors.has_errors() { Err(self.errors) } else { Ok(self.tree) }
    }

    /// Adds the node for one `module` block. Errors inside the called module are recorded, and loading goes on without
    /// that node. An error in the call itself is returned, and ends the loading.
    fn add_child(&mut self, parent: ModuleId, name: &Str, call: &ModuleCall) -> Result<(), Diagnostic> {
        let mut path = self.tree[parent].path.clone();
        path.0.push((name.clone(), InstanceKey::Single));
        let dir = self.find_directory(parent, &path, call)?;
        let Some(module) = self.module_in(&dir, call) else { return Ok(()) };

        self.declaration_count += module.size();
        if self.declaration_count > MAX_DECLARATIONS {
            return Err(too_many(MAX_DECLARATIONS, "declarations"));
        }
        if self.tree.nodes.len() > MAX_CALLS {
            return Err(too_many(MAX_CALLS, "`module` blocks"));
        }

        let id = ModuleId(self.tree.nodes.len());
        self.tree.nodes[parent.index()].children.insert(name.clone(), id);
        self.tree.nodes.push(ModuleNode { module, path, dir, parent: Some(parent), children: BTreeMap::new() });
        Ok(())
    }

    /// Returns the directory of the module at `path`, which `call` in the module `parent` calls.
    fn find_directory(&mut self, parent: ModuleId, path: &ModuleAddr, call: &ModuleCall) -> Result<Str, Diagnostic> {
        let source = call.source.replace('\\', "/");
        let is_local = source.starts_with("./") || source.starts_with("../");
        let dir = if is_local {
            if call.version.is_some() {
                return Err(Diagnostic::error("a module in a local directory cannot have a `version`"));
            }
            clean_module_dir(&Path::new(&*self.tree[parent].dir).join(source))
        } else {
            clean_module_dir(self.manifest.directory_of(path, call)?.as_ref())
        };
        if self.tree.ancestry(parent).any(|caller| self.tree[caller].dir == dir) {
            return Err(Diagnostic::error(format!("the module in {dir} calls itself")));
        }
        if path.0.len() > MAX_NESTING {
            return Err(Diagnostic::error(format!("modules are nested deeper than the limit of {MAX_NESTING}")));
        }
        Ok(dir)
    }

    /// Returns the module in `dir`, which is read when it is first asked for. If that fails, its errors are recorded,
    /// and those without a location point at `call`.
    fn module_in(&mut self, dir: &Str, call: &ModuleCall) -> Option<Arc<Module>> {
        if let Some(module) = self.modules_by_dir.get(dir) {
            return module.clone();
        }
        let module = match self.read_module(dir) {
            Ok(module) => Some(Arc::new(module)),
            Err(errors) => {
                self.errors.extend(errors.into_iter().map(|error| with_default_span(error, &call.span)));
                None
            }
        };
        self.modules_by_dir.insert(dir.clone(), module.clone());
        module
    }

    fn read_module(&self, dir: &str) -> Result<Module, Diagnostics> {
        self.rules.check_module_dir(dir)?;
        let module = Module::load_in_project(self.project, Path::new(dir), self.rules.clone())?;
        if module.files.is_empty() {
            return Err(Diagnostic::error(format!("there are no .tf files in {dir}")).into());
        }
        Ok(module)
    }
}

fn too_many(limit: usize, things: &str) -> Diagnostic {
    Diagnostic::error(format!("the modules hold more than the limit of {limit} {things}, counted for each call"))
}

/// Returns the shortest spelling of a path, going by its text alone, as Terraform does for `path.module`.
fn clean_module_dir(path: &Path) -> Str {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if cleaned.file_name().is_some() => {
                cleaned.pop();
            }
            _ => cleaned.push(component),
        }
    }
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned.to_string_lossy().into() }
}
