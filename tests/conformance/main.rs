//! The sandbox's conformance suite: guests that misbehave on purpose, and proof that each costs
//! one operation and nothing more. `README.md` lists the guarantee that each test proves.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod allocation;
mod any_answer;
mod cache;
mod checkpoints;
mod crashes;
mod endless;
mod files;

mod loading;
mod locks;
mod net;
mod policy;
mod surroundings;
mod wat;
mod whole_sdk;

use std::collections::BTreeSet;
use std::path::Path;
use std::process::Command;

use bulkhead_tests::harness::{Case, Export};

#[test]
fn healthy() {
    let case = Case::of("healthy").start();
    for export in [Export::Plan, Export::Create, Export::Read, Export::Update, Export::Import, Export::ReadData] {
        assert_eq!(case.run(export, "world").succeeds(), "hello, world");
    }
}

#[test]
fn every_guest_has_a_test_of_its_name() {
    let listed = Command::new(std::env::current_exe().unwrap()).arg("--list").output().unwrap();
    let listed = String::from_utf8(listed.stdout).unwrap();
    let tests = listed.lines().filter_map(|line| line.strip_suffix(": test"));
    // These are for the tests of the pool and the scenarios of the command line.
    let others = ["dirty_memory", "flaky", "frozen_sdk", "leaky", "planted", "shapes", "tickets", "vault"];
    let names: BTreeSet<&str> = tests.flat_map(|test| test.split("::")).chain(others).collect();
    for folder in ["guests/src/bin", "conformance/wat"] {
        for file in Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).read_dir().unwrap() {
            let guest = file.unwrap().path();
            assert!(names.contains(guest.file_stem().unwrap().to_str().unwrap()), "{} has no test", guest.display());
        }
    }
}

#[test]
fn every_test_that_the_docs_name_exists() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("..");
    let grep = ["-rhoE", "--include=*.rs", r"(fn|mod) \w+", "tests", "host/sandbox/src", "host/provider/src"];
    let declared =
        String::from_utf8(Command::new("grep").args(grep).current_dir(&root).output().unwrap().stdout).unwrap();
    let declared: BTreeSet<&str> = declared.split_whitespace().collect();
    let docs = std::fs::read_to_string(root.join("tests/conformance/README.md")).unwrap();
    let cells = docs.lines().filter_map(|line| line.strip_suffix("` |")?.rsplit_once(" | `"));
    let named: Vec<&str> = cells.flat_map(|(_, tests)| tests.split("`, `")).collect();
    assert!(named.len() > 100, "the tables were not found");
    assert_eq!(named.into_iter().filter(|name| !declared.contains(name)).collect::<Vec<_>>(), [""; 0]);
}
