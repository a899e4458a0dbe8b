//! `plugin new` and `plugin build`, for Rust.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use bulkhead_tests::{Finished, Process, Project, Signal, Tool, required_path};

use super::desk::Desk;
use crate::support::*;

#[test]
fn a_new_provider_works_with_no_edits_under_bulkhead_and_opentofu() {
    let desk = Desk::new();
    desk.run("plugin new acme").exits(0).reports("cd acme");
    let inside = |script: &str| desk.shell(&format!("cd acme; {script}"));
    inside("bulkhead plugin build").exits(0).reports("Built acme.wasm: ").never_shows("warning");
    inside("cargo test").exits(0).prints("2 passed").never_shows("warning");
    inside("rustfmt --check --edition 2024 src/lib.rs").exits(0);
    inside("bulkhead plugin check").exits(0).prints("Passed");
    inside("cd example; bulkhead plugin docs").exits(0).prints("| `text` | string | **Required** | What it says. |");

    let note = "acme/example/notes/greeting.txt";
    desk.run(&format!("-chdir=acme/example {APPLY}")).exits(0).prints("size = 5");
    assert_eq!(desk.read(note), "Hello");
    desk.run("-chdir=acme/example destroy -auto-approve").exits(0);
    assert!(!desk.path(note).exists());

    Process::start(desk.mirror_command("-chdir=acme/example mirror").arg(desk.path("../mirror"))).finish().exits(0);
    let tofu = |arguments: &str| desk.tool(Tool::OpenTofu, &format!("-chdir=acme/example {arguments}"));
    tofu("init").exits(0);
    tofu(&format!("{APPLY} -var-file=update.tfvars")).exits(0).prints("1 added");
    assert_eq!(desk.read(note), "Hello again");
    desk.run(&format!("-chdir=acme/example {PLAN} -var-file=update.tfvars")).exits(0);

    // All that these commands left behind is ignored, and nothing that the next clone needs.
    let tracked = inside("git init -q; git add .; git ls-files | grep -v '^sdk/' | xargs").exits(0).stdout;
    let example = "example/bulkhead.toml example/main.tf example/update.tfvars";
    assert_eq!(tracked, format!(".gitignore Cargo.lock Cargo.toml README.md {example} src/lib.rs src/tests.rs\n"));
    let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the repository");
    inside(&format!("git grep -F {:?}", format!("{}/", checkout.display()))).exits(1);
    inside("git grep -c wasmtime Cargo.lock").exits(1);
}

#[test]
fn the_next_steps_install_the_tools_before_they_build() {
    let project = project("");
    project.run("plugin new a -lang=js").exits(0).reports("  cd a\n  npm install\n  bulkhead plugin build\n");
    project.run("plugin new b -lang=python").exits(0).reports("  cd b\n  python3 -m venv .venv && ");
}

#[test]
fn a_name_that_cannot_work_or_is_taken_is_refused() {
    let project = project("");
    for name in ["Acme", "my_cloud", "../acme", "a--b", "9lives", "terraform-provider-acme", "é"] {
        project.run(&format!("plugin new {name}")).exits(1).reports("cannot be a provider's name");
    }
    project.run("plugin new acme -lang=go").exits(1).reports("rust, python, js");
    assert_eq!(project.list(""), ["main.tf"]);

    project.write("acme/mine.txt", "").run("plugin new acme").exits(1).reports("acme exists already");
    assert_eq!(project.list("acme"), ["mine.txt"]);
    // Terraform's flags are not meant for these commands.
    project.run_with_env("plugin new my-cloud", &[("TF_CLI_ARGS", "-input=false")]).exits(0);
    project.run("-chdir=my-cloud/example validate").exits(1).reports("cannot read `../my-cloud.wasm`");
}

/// A new provider, beside stand-ins for a `rustc` that has these targets and for a `cargo` that runs `script`.
fn with_toolchain(targets: &[&str], script: &str) -> Project {
    let project = project("");
    project.run("plugin new flaky").exits(0);
    for target in targets {
        project.write(format!("rust/lib/rustlib/{target}/lib/libstd.rlib"), "");
    }
    for (tool, script) in [("rustc", &*format!("echo {:?}", project.path("rust"))), ("cargo", script)] {
        let file = project.path("rust/bin").join(tool);
        // Written by another process, so that no test that forks meanwhile holds it open.
        project.write(file.with_extension("sh"), format!("#!/bin/sh\n{script}\n"));
        Process::start(std::process::Command::new("cp").arg(file.with_extension("sh")).arg(&file)).finish().exits(0);
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).expect("a file of ours");
    }
    project
}

fn start_build(project: &Project, flags: &str) -> Process {
    let path = format!("{}:/usr/bin:/bin", project.path("rust/bin").display());
    Process::start(project.command(&format!("-chdir=flaky plugin build {flags}")).env("PATH", path))
}

fn build(project: &Project, flags: &str) -> Finished {
    start_build(project, flags).finish()
}

/// Says what it was asked, and that it built `../built.wasm`.
const CARGO: &str = r#"echo "cargo $*" >&2
printf '{"manifest_path":"%s/Cargo.toml","filenames":["%s/../built.wasm"]}\n' "$PWD" "$PWD""#;

fn component() -> Vec<u8> {
    fs::read(required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm")).expect("a test guest")
}

#[test]
fn what_is_missing_comes_with_the_command_that_gets_it() {
    let project = with_toolchain(&[], CARGO);
    project.run("plugin build").exits(1).reports("is not in a provider's folder").reports("plugin new NAME");
    project.run("-chdir=flaky plugin inspect").exits(1).reports("run `bulkhead plugin build`");
    let bare = project.run_with_env("-chdir=flaky plugin build", &[("PATH", "/nowhere")]);
    bare.exits(1).reports("`rustc` is not installed").reports("rustup");
    build(&project, "").exits(1).reports("rustup target add wasm32-unknown-unknown");
    build(&project, "-target=wasm32-wasip2").exits(1).reports("rustup target add wasm32-wasip2");
    project.write("flaky/Cargo.toml", "[package");
    build(&project, "").exits(1).reports("cannot read ").reports("Cargo.toml");
}

#[test]
fn it_builds_for_a_target_that_is_installed() {
    let project = with_toolchain(&["wasm32-wasip2"], CARGO);
    project.write("built.wasm", component());
    build(&project, "").exits(0).reports("--target wasm32-wasip2");
    project.write("rust/lib/rustlib/wasm32-unknown-unknown/lib/libstd.rlib", "");
    build(&project, "").exits(0).reports("--target wasm32-unknown-unknown");
    project.edit("flaky/Cargo.toml", "provider-flaky", "provider-other");
    build(&project, "-target wasm32-wasip2").exits(0).reports("--target wasm32-wasip2").reports("give both one name");
}

#[test]
fn a_build_that_fails_leaves_the_last_component() {
    let failures = [
        ("exit 101", "`cargo` failed"),
        ("true", "crate-type = [\"cdylib\"]"),
        (CARGO, "is a core WebAssembly module, not a component"),
    ];
    for (script, complaint) in failures {
        let project = with_toolchain(&["wasm32-unknown-unknown"], script);
        project.write("built.wasm", b"\0asm\x01\0\0\0").write("flaky/flaky.wasm", "the last");
        let before = project.list("flaky");
        build(&project, "").exits(1).reports(complaint);
        assert_eq!((project.list("flaky"), project.read("flaky/flaky.wasm")), (before, "the last".to_owned()));
    }
}

#[test]
fn a_signal_ends_the_compiler_too() {
    let project = with_toolchain(&["wasm32-unknown-unknown"], "echo compiling >&2; exec sleep 600");
    let mut building = start_build(&project, "");
    building.wait_for("compiling");
    building.signal(Signal::SIGTERM);
    // This waits for all who hold its stderr.
    building.finish().exits(1).reports("interrupted");
}
