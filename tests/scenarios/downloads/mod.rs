//! `init` and the other commands that download, against a real registry and real Git.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod archives;
mod git_modules;
mod mirrors;
mod module_registry;
mod namespaces;
mod providers;
mod registry_protocol;
mod signatures;

use std::fs;

use bulkhead_tests::{Project, Registry, required_path};
use sha2::{Digest, Sha256};

use crate::support::project;

const OPERATOR: &str = "-policy=../operator.toml";

/// A project that has downloaded nothing.
fn fresh_project(main: &str) -> Project {
    project(main).with_own_downloads()
}

/// The provider `flaky`, whose own version is Bulkhead's, with a custom section of this name at its end.
fn component(mark: u8) -> Vec<u8> {
    [fs::read(required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm")).unwrap(), vec![0, 2, 1, mark]].concat()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn requiring(source: &str, version: &str) -> String {
    let entry = format!("flaky = {{ source = {source:?}, version = {version:?} }}");
    format!("terraform {{\n  required_providers {{\n    {entry}\n  }}\n}}\n")
}

/// A project with one object of `acme/flaky`, which it takes from the repository `acme/flaky` on `host`.
fn project_using(host: &str, version: &str) -> Project {
    let project = fresh_project("resource \"flaky_thing\" \"it\" {\n  name = \"it\"\n}\n");
    project.write("versions.tf", requiring("acme/flaky", version));
    project.write("bulkhead.toml", format!("[providers.flaky]\nsource = \"oci://{host}/acme/flaky\"\n"));
    project
}

/// The same, logged in to `registry`.
fn client_of(registry: &Registry, version: &str) -> Project {
    registry.admit(project_using(&registry.host(), version))
}

/// Removes what a teammate's fresh clone would not have.
fn forget_downloads(project: &Project) {
    _ = fs::remove_dir_all(project.downloads());
    _ = fs::remove_dir_all(project.path(".terraform/modules"));
}

/// The files in the cache of downloads, and in the project's folder of modules.
fn downloaded_files(project: &Project) -> Vec<String> {
    let roots = [project.downloads(), project.path(".terraform/modules")];
    let entries =
        roots.into_iter().flat_map(walkdir::WalkDir::new).flatten().filter(|entry| !entry.file_type().is_dir());
    entries.map(|entry| entry.path().display().to_string()).collect()
}

/// Runs `init`, and checks that it fails for this `cause`, stores nothing and leaves the lock file alone.
#[track_caller]
fn refuses(project: &Project, arguments: &str, cause: &str) {
    let observe = || (fs::read(project.path("bulkhead.lock")).ok(), project.list(""), downloaded_files(project));
    project.write(".terraform/.keep", "");
    let before = observe();
    project.run(arguments).exits(1).reports(cause).never_shows("canary");
    assert_eq!(observe(), before);
}

/// A module whose output `word` is this word.
fn module_saying(word: &str) -> String {
    format!("output \"word\" {{ value = {word:?} }}\n")
}

/// A configuration that calls one module with these `arguments`, and repeats its output.
fn calling(arguments: &str) -> String {
    format!("module \"m\" {{\n{arguments}\n}}\noutput \"word\" {{ value = module.m.word }}\n")
}

fn calling_source(source: &str) -> String {
    calling(&format!("source = {source:?}"))
}

#[track_caller]
fn plans_word(project: &Project, word: &str) {
    project.run("plan").exits(0).prints(&format!("word = \"{word}\""));
}
