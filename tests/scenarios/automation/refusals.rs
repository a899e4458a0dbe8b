//! A saved plan is refused, by cause, once it may no longer be what was approved.

use std::fs;
use std::os::unix::fs::symlink;

use bulkhead_tests::{Process, Project};

use super::{APPLY_SAVED, SAVE, json};
use crate::support::*;

/// A project with a state, and a saved plan that would create `new.txt`.
fn planned() -> Project {
    let project = applied(ONE_FILE);
    project.write("more.tf", "variable \"text\" { sensitive = true }\nmodule \"m\" {\nsource = \"./m\"\n}\n");
    project.write("m/main.tf", ONE_FILE.replace("motd.txt", "new.txt"));
    project.run("plan -out=saved -var text=canary").exits(0);
    project
}

#[test]
fn whatever_has_changed_is_named() {
    let project = planned();
    let state = project.state();
    let edits = [
        ("m/main.tf", "hello", "goodbye", "m/main.tf has been edited"),
        ("terraform.tfstate", state["lineage"].as_str().unwrap(), "other", "not the one that it was made for"),
        ("terraform.tfstate", "\"serial\": ", "\"serial\": 10", "Its serial was"),
        ("terraform.tfstate", "hello", "goodbye", "Its serial is the same"),
        ("more.tf", "variable", "terraform {\nbackend \"local\" { path = \"x\" }\n}\nvariable", "backend has changed"),
        ("saved", "new.txt", "old.txt", "saved is damaged or cut short"),
        ("saved", "bulkhead plan 2 ", "bulkhead plan 3 ", "saved was saved by a newer Bulkhead"),
        ("saved", "bulkhead plan", "", "saved is not a saved plan"),
    ];
    for (file, from, to, cause) in edits {
        // A plan is often applied in a directory that has not seen the state before.
        _ = std::fs::remove_dir_all(project.path(".terraform/bulkhead-seen"));
        let original = project.read(file);
        project.edit(file, from, to).run(APPLY_SAVED).exits(1).reports(cause);
        project.write(file, original);
    }
    project
        .run_with_env(APPLY_SAVED, &[("TF_WORKSPACE", "other")])
        .exits(1)
        .reports("workspace `default`, not `other`");
    for (flag, name) in [
        ("-var=text=other", "`var.text`"),
        ("-destroy", "`-destroy`"),
        ("-refresh=false", "`-refresh`"),
        ("-refresh-only", "`-refresh-only`"),
        ("-target=module.m", "`-target`"),
        ("-replace=local_file.motd", "`-replace`"),
    ] {
        let refused = project.run(&format!("apply {flag} saved")).exits(1).never_shows("canary");
        refused.reports(&format!("{name} is not as it was when the plan was saved"));
    }
    assert!(!project.path("new.txt").exists());

    // None of that has spoilt it, and nor does working from elsewhere.
    let mut elsewhere = project.command("-chdir=project apply -var=text=canary -refresh=true saved");
    Process::start(elsewhere.current_dir(project.path(".."))).finish().exits(0).prints("1 added");
}

#[test]
fn a_changed_plugin_is_refused() {
    let (project, _server) = flaky_project("resource \"flaky_thing\" \"a\" { name = \"a\" }\n", "");
    project.run(SAVE).exits(0);
    project.edit("bulkhead.toml", "flaky.wasm", "tickets.wasm");
    project.run(APPLY_SAVED).exits(1).reports("the provider \"flaky\" has changed");
}

#[test]
fn a_plugin_cannot_stand_in_for_a_bundled_provider() {
    let project = project(ONE_FILE);
    project.run(SAVE).exits(0);
    project.write("local.wasm", include_bytes!("../../../host/cli/providers/local.wasm"));
    project.write("bulkhead.toml", "[providers.local]\nsource = \"local.wasm\"\n");
    project.run(APPLY_SAVED).exits(1).reports("It was bundled, and now has a `source`.");
}

#[test]
fn a_failed_plan_leaves_nothing_that_can_be_applied() {
    let project = project(ONE_FILE);
    project.run(SAVE).exits(0);
    project.write("more.tf", "data \"local_file\" \"absent\" { filename = \"absent\" }\n");
    project.run(SAVE).exits(1);
    project.run(APPLY_SAVED).exits(1).reports("the saved plan is incomplete");
    let shown = json(&project.run("show -json saved").exits(0).stdout);
    assert!(shown["errored"] == true && shown["applyable"] == false);

    project.write("more.tf", "output \"a\" { value = var.undeclared }\n").run(SAVE).exits(1);
    assert!(!project.path("motd.txt").exists());
    project.run(APPLY_SAVED).exits(1);
}

#[test]
fn only_a_plan_is_overwritten_and_no_provider_writes_one() {
    let project = project(&ONE_FILE.replace("motd.txt", "saved"));
    project.run("plan -out=main.tf").exits(1).reports("it holds something other than a plan");
    project.run("plan -out=absent/saved").exits(1).reports("its directory does not exist");
    project.run(SAVE).exits(1).reports("no provider");
    project.run("plan -out=first").exits(0);
    std::fs::rename(project.path("first"), project.path("saved")).unwrap();
    project.run(APPLY_SAVED).exits(1).reports("no provider");
    assert!(project.read("saved").starts_with("bulkhead plan"));
    project.edit("main.tf", "saved", "other.tfplan").run(APPLY).exits(1).reports("no provider");
}

#[test]
fn a_plan_file_does_not_get_round_the_policy() {
    let project = project(ONE_FILE);
    let under_policy = |arguments: &str| project.run(&format!("-policy=../operator.toml {arguments}"));
    project.write("../operator.toml", "[providers.local]\nallow.dirs = { \".\" = \"write\" }\n");
    project.run(SAVE).exits(0);
    under_policy(APPLY_SAVED).exits(1).reports("made without an operator's policy");
    under_policy(SAVE).exits(0);
    project.run(APPLY_SAVED).exits(1).reports("made with an operator's policy");

    fs::create_dir(project.path("../outside")).unwrap();
    symlink("../outside", project.path("link")).unwrap();
    under_policy("plan -out=link/saved").exits(1).reports("leads out of the project");
    assert!(project.list("../outside").is_empty());

    project.edit("main.tf", "motd.txt", "../outside/motd.txt");
    let granted = "[providers.local]\nallow.dirs = { \"../outside\" = \"write\" }\n";
    project.write("../operator.toml", granted);
    under_policy(SAVE).exits(0);
    project.write("../operator.toml", "[providers.local]\n");
    under_policy(APPLY_SAVED).exits(1).reports("allow.dirs");
    assert!(project.list("../outside").is_empty());

    project.write("../operator.toml", granted);
    under_policy(SAVE).exits(0);
    under_policy(APPLY_SAVED).exits(0);
    assert_eq!(project.list("../outside"), ["motd.txt"]);
}
