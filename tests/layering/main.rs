//! Imports point one way: between the top-level modules of each host crate, and away from wasmtime.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use syn::visit::{self, Visit};
use syn::{Item, UseTree};

/// Collects every path that a file imports or writes out, except in its unit tests.
#[derive(Default)]
struct Paths(Vec<Vec<String>>);

impl Paths {
    fn add_imports(&mut self, mut prefix: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(path) => {
                prefix.push(path.ident.to_string());
                self.add_imports(prefix, &path.tree);
            }
            UseTree::Group(group) => group.items.iter().for_each(|item| self.add_imports(prefix.clone(), item)),
            UseTree::Name(syn::UseName { ident }) | UseTree::Rename(syn::UseRename { ident, .. }) => {
                prefix.push(ident.to_string());
                self.0.push(prefix);
            }
            UseTree::Glob(_) => self.0.push(prefix),
        }
    }
}

impl Visit<'_> for Paths {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, import: &syn::ItemUse) {
        self.add_imports(Vec::new(), &import.tree);
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.0.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }
}

fn parse(file: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(file).unwrap()).unwrap()
}

fn paths_in(file: &syn::File) -> Vec<Vec<String>> {
    let mut paths = Paths::default();
    paths.visit_file(file);
    paths.0
}

/// Lists the source files of the module called `name` in `folder`, each with its depth below the crate's root.
fn files_of(folder: &Path, name: &str, depth: usize) -> Vec<(PathBuf, usize)> {
    let candidates = [folder.join(format!("{name}.rs")), folder.join(name).join("mod.rs")];
    let Some(file) = candidates.into_iter().find(|file| file.exists()) else { return Vec::new() };
    let mut files = vec![(file.clone(), depth)];
    for child in modules_in(&parse(&file)) {
        files.extend(files_of(&folder.join(name), &child, depth + 1));
    }
    files
}

fn modules_in(file: &syn::File) -> BTreeSet<String> {
    let modules = file.items.iter().filter_map(|item| match item {
        Item::Mod(module) if module.ident != "tests" => Some(module.ident.to_string()),
        _ => None,
    });
    modules.collect()
}

/// Returns the groups of top-level modules that import each other, in the crate whose sources are in `folder`.
fn cycles_in(folder: &Path) -> Vec<BTreeSet<String>> {
    let root_file = ["lib.rs", "main.rs"].iter().map(|name| folder.join(name)).find(|file| file.exists()).unwrap();
    let root = parse(&root_file);
    let mut graph = DiGraph::<String, ()>::new();
    let modules: BTreeMap<_, _> =
        modules_in(&root).into_iter().map(|name| (name.clone(), graph.add_node(name))).collect();

    // A name that the root exports again belongs to the module that it comes from.
    let mut owners = modules.clone();
    for path in paths_in(&root) {
        let path: Vec<_> = path.iter().skip_while(|part| ["crate", "self"].contains(&part.as_str())).collect();
        if let [first, .., last] = path[..]
            && let Some(module) = modules.get(first)
        {
            owners.entry(last.clone()).or_insert(*module);
        }
    }

    for (name, importer) in &modules {
        for (file, depth) in files_of(folder, name, 1) {
            for path in paths_in(&parse(&file)) {
                let climbs_to_root = path.iter().take_while(|part| *part == "super").count() == depth;
                let name_in_root = match path.first().map(String::as_str) {
                    Some("crate") => path.get(1),
                    _ if climbs_to_root => path.get(depth),
                    _ => None,
                };
                if let Some(imported) = name_in_root.and_then(|name| owners.get(name)) {
                    graph.update_edge(*importer, *imported, ());
                }
            }
        }
    }
    let groups = tarjan_scc(&graph).into_iter().filter(|group| group.len() > 1);
    groups.map(|group| group.into_iter().map(|module| graph[module].clone()).collect()).collect()
}

fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

#[test]
fn no_host_crate_has_a_cycle_between_its_modules() {
    let crates: Vec<_> = fs::read_dir(repository().join("host")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(crates.len() > 10);
    let cycles: Vec<_> = crates
        .iter()
        .map(|path| (path, cycles_in(&path.join("src"))))
        .filter(|(_, cycles)| !cycles.is_empty())
        .collect();
    assert_eq!(cycles, []);
}

#[test]
fn a_cycle_is_found_through_a_name_that_the_root_exports() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("lib.rs"), "mod first; mod second; mod third; pub use first::First;").unwrap();
    fs::write(folder.path().join("first.rs"), "use super::second::Second;").unwrap();
    fs::write(folder.path().join("second.rs"), "fn take(_: crate::First) {}").unwrap();
    fs::write(folder.path().join("third.rs"), "use crate::{First, second};").unwrap();
    assert_eq!(cycles_in(folder.path()), [BTreeSet::from(["first".into(), "second".into()])]);
}

#[test]
fn only_the_sandbox_and_its_users_build_wasmtime() {
    let builds_wasmtime = |package: &str| {
        let arguments = ["tree", "--locked", "--offline", "--edges=normal", "--package", package];
        let output = Command::new(env!("CARGO")).args(arguments).current_dir(repository()).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap().contains("wasmtime")
    };
    assert!(builds_wasmtime("bulkhead-sandbox"));
    for package in ["bulkhead-provider", "bulkhead-engine", "bulkhead-controller", "bulkhead-bridge"] {
        assert!(!builds_wasmtime(package), "{package}");
    }
}
