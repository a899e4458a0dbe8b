//! What is refused before it runs, and the cache of native code.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use bulkhead_sandbox::{Policy, Sandbox};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::wat::Wat;
use bulkhead_tests::harness::{Case, Export, Ran, detail};

fn sha256(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn unknown_import() {
    let summary = "`guest.wasm` imports `wasi:keyvalue/store@0.2.0`, which Bulkhead does not offer";
    Wat::guest("unknown_import").case().load().fails("component", summary);
}

#[test]
fn many_loops() {
    let refused = Wat::guest("many_loops").repeat(5_001).case().load();
    refused.fails("component", "`guest.wasm` has a function with 5001 loops, and the limit is 5000");
    Wat::guest("many_loops").repeat(100).case().load().succeeds();
}

#[test]
fn unknown_function() {
    let ran = Wat::guest("unknown_function").case().load();
    assert!(detail(ran.fails("component", "`guest.wasm` does not fit the provider contract")).contains("`execute`"));
}

#[test]
fn newer_contract() {
    let summary =
        |version| format!("`guest.wasm` needs version {version} of the provider contract, and this Bulkhead has 1.1.0");
    Wat::guest("newer_contract").case().load().fails("component", &summary("1.7.0"));
    Wat::plain().replace("@1.0.0", "@2.0.0").case().load().fails("component", &summary("2.0.0"));
    Wat::plain().replace("@1.0.0", "@1.0.9").case().load().succeeds();
}

#[test]
fn what_is_not_a_provider() {
    let whole = Wat::plain().bytes();
    let files = [
        (wat::parse_str("(module)").unwrap(), "is a core WebAssembly module, not a component"),
        (b"#!/bin/sh\n".to_vec(), "is not a WebAssembly component"),
        (Vec::new(), "is not a WebAssembly component"),
        (whole[..whole.len() - 3].to_vec(), "is not a valid component"),
        (Wat::plain().replace(r#"(export "plan" (func $plan))"#, "").bytes(), "does not fit the provider contract"),
        (
            wat::parse_str("(component)").unwrap(),
            "is a component, but not a provider: it does not export `bulkhead:provider/resources`",
        ),
    ];
    for (bytes, problem) in files {
        Case::of_component(bytes).load().fails("component", &format!("`guest.wasm` {problem}"));
    }
}

#[test]
fn an_export_of_another_type() {
    let ran =
        Wat::plain().replace(r#"(export "read" (func $read))"#, r#"(export "read" (func $import))"#).case().load();
    let error = ran.fails("component", "an export does not have the type that the provider contract gives it");
    assert!(detail(error).ends_with("expected `record` found `string`"), "{error}");
}

#[test]
fn a_pipe_is_not_waited_for() {
    let case = Wat::plain().case().unloaded();
    let file = case.project().join("guest.wasm");
    fs::remove_file(&file).unwrap();
    nix::unistd::mkfifo(&file, nix::sys::stat::Mode::S_IRWXU).unwrap();
    case.load().fails("component", "cannot read `guest.wasm`: it is not a regular file");
}

#[test]
fn an_oversized_component() {
    let ran = Case::of("healthy").policy(r#"limits.component = "10KiB""#).load();
    ran.fails("limit", "`guest.wasm` is over the limit of 10 KiB");
}

#[test]
fn a_pinned_digest() {
    let pin = format!("sha256 = {:?}", sha256(&Wat::plain().bytes()).to_uppercase());
    Wat::plain().case().policy(&pin).load().succeeds();
    // Had it been run, it would have overflowed its stack.
    let ran = Wat::guest("stack_overflow").case().policy(&pin).load();
    ran.fails("digest", "`guest.wasm` does not have the sha256 that the policy pins");
}

#[test]
fn a_newer_schema_format() {
    let ran = Wat::plain().schema(r#"{"format": 4, "novelty": true}"#).case().load();
    ran.fails("contract", "cannot use the provider: its schema has format 4, and this Bulkhead reads formats up to 3");
}

#[test]
fn a_malformed_schema() {
    let attribute = |json: &str| format!(r#"{{"format":1,"name":"x","provider":{{"attributes":{{{json}}}}}}}"#);
    let schemas = [
        (String::new(), "EOF while parsing a value"),
        (attribute(r#""a":{"type":"string","hidden":true}"#), "unknown field `hidden`"),
        (attribute(r#""a\u001b":{"type":"string"}"#), r#""a\u{1b}" is not a valid name"#),
        (attribute(r#""a":{"type":"bool","secret":true}"#), "a secret must be a string"),
        (
            attribute(&format!(r#""a":{{"type":{}"bool"{}}}"#, r#"["list","#.repeat(5000), "]".repeat(5000))),
            "recursion limit",
        ),
    ];
    for (schema, problem) in schemas {
        let ran = Wat::plain().schema(&schema).case().load();
        let expected = format!("cannot use the provider: its schema is invalid: {problem}");
        assert!(ran.error().code == Some("contract") && ran.error().summary.starts_with(&expected), "{}", ran.error());
    }
}

#[test]
fn an_oversized_schema() {
    let schema = json!({ "format": 1, "name": "x".repeat(20_000) }).to_string();
    let ran = Wat::plain().schema(&schema).case().policy(r#"limits.value = "64KiB""#).load();
    ran.fails("limit", "the provider's schema, once parsed, is over the limit of 64 KiB");
}

#[test]
fn a_hundred_configurations_compile_once() {
    let case = Case::of("leftovers").unloaded();
    let load = || {
        let sandbox = case.sandbox.clone();
        case.spawn(async move { sandbox.provider("guest").await.unwrap() })
    };
    let loaded: Vec<_> = case.watch(|| [(); 100].map(|()| load()).map(|loading| loading.end()).into());
    assert!(loaded.iter().all(|provider| std::ptr::eq(provider.schema(), loaded[0].schema())));

    fs::remove_file(case.project().join("guest.wasm")).unwrap();
    let aliases = [(); 100].map(|()| case.configure("guest", &json!({})));
    case.assert_idle();
    assert!(aliases.iter().all(|alias| case.run_on(alias, Export::Read, "x").succeeds() == "x"));
}

mod interrupts {
    use super::*;

    #[test]
    fn before_compilation() {
        let case = Wat::plain().case().unloaded();
        let ran = case.watch(|| {
            case.interrupt.stop();
            Ran::of(case.block_on(case.sandbox.provider("guest")).err())
        });
        ran.fails("cancelled", "interrupted");
    }

    #[test]
    fn during_compilation() {
        let cache = tempfile::tempdir().unwrap();
        let folder = cache.path().join("compiled");
        let case = Case::of("whole_sdk").cache_dir(&folder).unloaded();
        fs::remove_dir_all(&folder).unwrap();
        let ran = case.watch(|| {
            let sandbox = case.sandbox.clone();
            let loading = case.spawn(async move { sandbox.provider("guest").await.err() });
            // The folder is made just before the compiler starts, and filled when it is done.
            case.wait_until(|| folder.exists());
            case.interrupt.stop();
            Ran::of(loading.end())
        });
        ran.fails("cancelled", "interrupted");
        // An entry is an empty file while it is being compiled.
        let stored_bytes: u64 =
            fs::read_dir(&folder).unwrap().map(|file| file.unwrap().metadata().unwrap().len()).sum();
        assert_eq!(stored_bytes, 0);
    }
}

mod compile_cache {
    use super::*;

    /// Loads a provider that calls itself `name`. Gives what the code that ran says, and its entry.
    fn load(cache: &Path, name: &str) -> (String, PathBuf) {
        let project = tempfile::tempdir().unwrap();
        let component = Wat::plain().schema(&json!({ "format": 1, "name": name }).to_string()).bytes();
        fs::write(project.path().join("guest.wasm"), &component).unwrap();
        fs::write(project.path().join("bulkhead.toml"), "providers.guest.source = 'guest.wasm'").unwrap();
        let sandbox =
            Sandbox::builder(Policy::for_project(project.path()).unwrap()).cache_dir(cache.into()).build().unwrap();
        let provider = tokio::runtime::Runtime::new().unwrap().block_on(sandbox.provider("guest")).unwrap();
        let mut entries = fs::read_dir(cache).unwrap().map(|entry| entry.unwrap());
        let entry = entries.find(|entry| entry.file_name().to_string_lossy().starts_with(&sha256(&component)));
        (provider.schema().name.clone(), entry.unwrap().path())
    }

    #[test]
    fn is_private_and_reused() {
        let parent = tempfile::tempdir().unwrap();
        let cache = parent.path().join("compiled");
        let inode = || load(&cache, "honest").1.metadata().unwrap().ino();
        assert_eq!(inode(), inode());
        assert_eq!(cache.metadata().unwrap().mode() & 0o777, 0o700);
    }

    #[test]
    fn storing_an_entry_evicts_only_entries_that_are_long_unused() {
        let cache = tempfile::tempdir().unwrap();
        let [unused, recent, reused] = ["unused", "recent", "reused"].map(|name| load(cache.path(), name).1);
        let other_file = cache.path().join("notes.txt");
        fs::write(&other_file, "The embedder keeps this here.").unwrap();
        for (path, days) in [(&unused, 31), (&recent, 29), (&reused, 31), (&other_file, 31)] {
            let last_use = std::time::SystemTime::now() - std::time::Duration::from_hours(days * 24);
            fs::File::open(path).unwrap().set_modified(last_use).unwrap();
        }

        load(cache.path(), "reused");
        load(cache.path(), "new");

        assert!(!unused.exists());
        assert!(recent.exists() && reused.exists() && other_file.exists());
    }

    #[test]
    fn a_damaged_entry_is_rebuilt() {
        let cache = tempfile::tempdir().unwrap();
        let entry = load(cache.path(), "honest").1;
        let (whole, another) = (fs::read(&entry).unwrap(), fs::read(load(cache.path(), "forged").1).unwrap());
        let mut flipped = whole.clone();
        flipped[whole.windows(6).position(|bytes| bytes == b"honest").unwrap()] = b'H';
        for damaged in [flipped, another, whole[..whole.len() / 2].to_vec(), Vec::new()] {
            fs::write(&entry, &damaged).unwrap();
            assert_eq!(load(cache.path(), "honest").0, "honest");
            assert!(fs::read(&entry).unwrap() != damaged);
        }
    }

    #[test]
    fn a_folder_that_others_can_write_is_not_used() {
        let cache = tempfile::tempdir().unwrap();
        let entry = load(cache.path(), "honest").1;
        let another = fs::read(load(cache.path(), "forged").1).unwrap();
        let code = &another[..another.len() - 4];
        let checksum = crc32fast::hash(&[entry.file_name().unwrap().as_encoded_bytes(), code].concat());
        fs::write(&entry, [code, &checksum.to_le_bytes()].concat()).unwrap();
        assert_eq!(load(cache.path(), "honest").0, "forged", "the forgery is good enough for a private folder");

        for mode in [0o770, 0o707] {
            fs::set_permissions(cache.path(), fs::Permissions::from_mode(mode)).unwrap();
            assert_eq!(load(cache.path(), "honest").0, "honest");
        }
    }
}
