//! Builds a [`Tree`] by following `module` blocks from the root module, breadth first.

use std::collections::{BTreeMap, HashMap};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use bulkhead_model::{Diagnostic, Diagnostics, InstanceKey, ModuleAddr, Str};
use bulkhead_packages::Constraint;

use super::manifest::ModuleManifest;
use super::remote::{RemoteCall, RemoteModules};
use super::{ModuleId, ModuleNode, Tree};
use crate::errors::with_default_span;
use crate::limits::{MAX_DECLARATIONS, MAX_NESTING};
use crate::module::{Module, ModuleCall};
use crate::source::FileRules;

/// The most `module` blocks, counted once for each call of the module that has them.
const MAX_CALLS: usize = 100_000;

impl Tree {
    /// Reads the configuration in `project`. Downloaded modules are in `data_dir`, where `remote` finds or puts them.
    pub fn load(
        project: &Path,
        data_dir: &Path,
        rules: FileRules,
        remote: &dyn RemoteModules,
    ) -> Result<Self, Diagnostics> {
        let loader = TreeLoader {
            tree: Self::with_root(Module::load_with_rules(project, rules.clone())?),
            project,
            manifest: ModuleManifest::new(project, data_dir, rules.clone()),
            rules,
            remote,
            packages_dir: data_dir.join("modules"),
            package_dirs: HashMap::new(),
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
    remote: &'a dyn RemoteModules,
    /// The folder that has the package of each downloaded module.
    packages_dir: PathBuf,
    /// The directory of the package that each module is part of, if that package has been verified.
    package_dirs: HashMap<ModuleId, Str>,
    /// The directories that have been read. A directory that failed to load maps to `None`, so its errors are reported
    /// only once.
    modules_by_dir: HashMap<Str, Option<Arc<Module>>>,
    /// The number of declarations in child modules, counted once for each call.
    declaration_count: usize,
    /// The errors of the modules that failed to load.
    errors: Diagnostics,
}

/// A `module` block, and its place in the tree.
struct PlacedCall {
    parent: ModuleId,
    name: Str,
    caller: Arc<Module>,
}

impl PlacedCall {
    fn block(&self) -> &ModuleCall {
        &self.caller.calls[&self.name]
    }
}

impl TreeLoader<'_> {
    fn load_descendants(mut self) -> Result<Tree, Diagnostics> {
        // The list of nodes grows as it is walked, and so serves as the queue.
        let mut index = 0;
        let mut remote_calls = Vec::new();
        while let Some(node) = self.tree.nodes.get(index) {
            let caller = node.module.clone();
            for (name, block) in &caller.calls {
                let call = PlacedCall { parent: ModuleId(index), name: name.clone(), caller: caller.clone() };
                if let Some(source) = block.local_source() {
                    self.add_local_child(&call, &source).map_err(|error| error.at(&block.span))?;
                } else {
                    remote_calls.push(call);
                }
            }
            if remote_calls.len() > MAX_CALLS {
                return Err(too_many(MAX_CALLS, "`module` blocks").into());
            }
            index += 1;
            // Remote modules wait until nothing else is left, so that as many as possible are downloaded at once.
            if index == self.tree.nodes.len() && !remote_calls.is_empty() {
                self.add_remote_children(&std::mem::take(&mut remote_calls))?;
            }
        }
        if self.errors.has_errors() { Err(self.errors) } else { Ok(self.tree) }
    }

    fn add_local_child(&mut self, call: &PlacedCall, source: &str) -> Result<(), Diagnostic> {
        if call.block().version.is_some() {
            return Err(Diagnostic::error("a module in a local directory cannot have a `version`"));
        }
        let dir = clean_module_dir(&Path::new(&*self.tree[call.parent].dir).join(source));
        let package_dir = self.package_dirs.get(&call.parent).cloned();
        if package_dir.as_ref().is_some_and(|package_dir| !Path::new(&*dir).starts_with(&**package_dir)) {
            return Err(Diagnostic::error(format!("{source} leads out of the downloaded module's own files")));
        }
        self.add_child(call, dir, package_dir)
    }

    fn add_remote_children(&mut self, calls: &[PlacedCall]) -> Result<(), Diagnostics> {
        self.rules.check(self.project, &self.packages_dir)?;
        let mut remote_calls = Vec::new();
        for call in calls {
            remote_calls.push(self.describe_remote_call(call).map_err(|error| error.at(&call.block().span))?);
        }
        let directories = self.remote.locate(&remote_calls)?;
        for ((call, remote_call), directory) in calls.iter().zip(&remote_calls).zip(directories) {
            self.add_remote_child(call, remote_call, directory).map_err(|error| error.at(&remote_call.span))?;
        }
        Ok(())
    }

    fn describe_remote_call(&self, call: &PlacedCall) -> Result<RemoteCall, Diagnostic> {
        let ModuleCall { source, version, span, .. } = call.block();
        let mut callers = self.tree.ancestry(call.parent).filter_map(|id| self.tree.call(id));
        if callers.any(|caller| caller.source == *source && caller.version == *version) {
            return Err(Diagnostic::error("this module calls itself"));
        }
        let constraint = Constraint::parse(version.as_deref().unwrap_or_default()).map_err(Diagnostic::error)?;
        let names: Vec<Str> = self.path_of(call).0.into_iter().map(|(name, _)| name).collect();
        let key = names.join(".");
        Ok(RemoteCall {
            package_dir: self.packages_dir.join(&key),
            key,
            source: source.clone(),
            constraint,
            span: span.clone(),
        })
    }

    fn add_remote_child(
        &mut self,
        call: &PlacedCall,
        remote_call: &RemoteCall,
        directory: Option<String>,
    ) -> Result<(), Diagnostic> {
        let Some(directory) = directory else {
            let dir = clean_module_dir(self.manifest.directory_of(remote_call)?.as_ref());
            return self.add_child(call, dir, None);
        };
        let package_dir = remote_call.package_dir.strip_prefix(self.project).unwrap_or(&remote_call.package_dir);
        self.add_child(call, clean_module_dir(&package_dir.join(directory)), Some(clean_module_dir(package_dir)))
    }

    fn path_of(&self, call: &PlacedCall) -> ModuleAddr {
        let mut path = self.tree[call.parent].path.clone();
        path.0.push((call.name.clone(), InstanceKey::Single));
        path
    }

    /// Adds the node for the module in `dir`. Errors inside the module are recorded, and loading goes on without that
    /// node. An error in the call itself is returned, and ends the loading.
    fn add_child(&mut self, call: &PlacedCall, dir: Str, package_dir: Option<Str>) -> Result<(), Diagnostic> {
        let PlacedCall { parent, ref name, .. } = *call;
        let path = self.path_of(call);
        if self.tree.ancestry(parent).any(|caller| self.tree[caller].dir == dir) {
            return Err(Diagnostic::error(format!("the module in {dir} calls itself")));
        }
        if path.0.len() > MAX_NESTING {
            return Err(Diagnostic::error(format!("modules are nested deeper than the limit of {MAX_NESTING}")));
        }
        let Some(module) = self.module_in(&dir, call.block()) else { return Ok(()) };

        self.declaration_count += module.size();
        if self.declaration_count > MAX_DECLARATIONS {
            return Err(too_many(MAX_DECLARATIONS, "declarations"));
        }
        if self.tree.nodes.len() > MAX_CALLS {
            return Err(too_many(MAX_CALLS, "`module` blocks"));
        }

        let id = ModuleId(self.tree.nodes.len());
        self.package_dirs.extend(package_dir.map(|package_dir| (id, package_dir)));
        self.tree.nodes[parent.index()].children.insert(name.clone(), id);
        self.tree.nodes.push(ModuleNode { module, path, dir, parent: Some(parent), children: BTreeMap::new() });
        Ok(())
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
