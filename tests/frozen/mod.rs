//! What each release left behind, which every later one must take as it is. See `docs/reference/compatibility.md`.
//!
//! The folders named after releases never change. The tests beside them may, but not what they prove.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod audit;
mod bundled;
mod component;
mod contract;
mod crashes;
mod go;
mod lock;
mod notes;
mod stored;

#[rustfmt::skip]
#[allow(warnings, clippy::all, clippy::restriction, reason = "it is frozen")]
#[path = "1.0/embedder.rs"]
mod embedder_1_0;
#[rustfmt::skip]
#[allow(warnings, clippy::all, clippy::restriction, reason = "it is frozen")]
#[path = "1.0/sdk/lib.rs"]
mod sdk_1_0;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use bulkhead_tests::Project;
use serde_json::Value as Json;
use sha2::{Digest, Sha256};

const COMPONENT: &[u8] = include_bytes!("1.0/frozen.wasm");

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/frozen").join(name)
}

/// Every file below a folder, by its path from there.
fn files(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut found = BTreeMap::new();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        let (path, name) = (entry.path(), entry.file_name().into_string().unwrap());
        if path.is_dir() {
            found.extend(files(&path).into_iter().map(|(inner, bytes)| (format!("{name}/{inner}"), bytes)));
        } else {
            found.insert(name, fs::read(path).unwrap());
        }
    }
    found
}

/// A copy of a frozen project, with the frozen component in it.
fn thawed(name: &str) -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_bulkhead"));
    for (name, bytes) in files(&fixture(name)) {
        project.write(name, bytes);
    }
    project.write("frozen.wasm", COMPONENT);
    project
}

fn parse(json: &str) -> Json {
    serde_json::from_str(json).unwrap()
}

fn sha256(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[test]
fn no_frozen_file_is_edited_added_or_removed() {
    let listed = fs::read_to_string(fixture("SHA256SUMS")).unwrap();
    let listed: Vec<_> = listed.lines().map(str::to_owned).collect();
    let frozen = files(&fixture("")).into_iter().filter(|(name, _)| name.starts_with(|c: char| c.is_ascii_digit()));
    let found: Vec<_> = frozen.map(|(name, bytes)| format!("{}  {name}", sha256(bytes))).collect();
    let differing = |ours: &[String], theirs: &[String]| -> Vec<String> {
        ours.iter().filter(|line| !theirs.contains(line)).cloned().collect()
    };
    assert_eq!(differing(&listed, &found), [""; 0], "users have files like these: restore them, and repair Bulkhead");
    assert_eq!(differing(&found, &listed), [""; 0], "these are not in SHA256SUMS");
}
