//! `init -backend-config`, and the ways in which a changed backend could pass for a fresh start.

use std::os::unix::fs::{PermissionsExt, symlink};

use bulkhead_tests::Project;

use crate::support::*;

const MEMO: &str = ".terraform/bulkhead-backend.json";
const OUTPUT: &str = "output \"greeting\" {\n  value = \"hello\"\n}\n";

fn with_backend(kind: &str, settings: &str) -> Project {
    let project = project(OUTPUT);
    project.write("backend.tf", format!("terraform {{\n  backend \"{kind}\" {{\n    {settings}\n  }}\n}}\n"));
    project
}

#[test]
fn settings_are_remembered_privately_and_the_last_wins() {
    let project = with_backend("local", "path = \"block.state\"");
    project.write("a.tfbackend", "path = \"file.state\"").write("b.json", r#"{"path": "json.state"}"#);
    project.run("init -backend-config=a.tfbackend -backend-config path=flag.state -backend-config=b.json").exits(0);
    project.run("init").exits(0);
    project.run(APPLY).exits(0);
    assert!(project.read("json.state").contains("hello"));
    assert_eq!(project.list(".terraform"), ["bulkhead-backend.json", "bulkhead-seen"]);
    assert_eq!(project.path(MEMO).metadata().expect("a memo").permissions().mode() & 0o777, 0o600);

    project.run("init -backend-config=a.tfbackend").exits(1).reports("What differs: `path`");
    project.edit(MEMO, "\"version\": 2", "\"version\": 3").run("plan").exits(1).reports("has version 3");
    project.run("init -reconfigure -backend-config=path=json.state").exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn the_data_directory_can_be_elsewhere() {
    let (project, elsewhere) = (with_backend("local", ""), [("TF_DATA_DIR", "../data")]);
    project.run_with_env("init -backend-config=path=there.state", &elsewhere).exits(0);
    project.run_with_env(APPLY, &elsewhere).exits(0);
    assert!(project.path("there.state").exists() && !project.path(".terraform").exists());
}

#[test]
fn a_changed_or_removed_block_is_refused_and_the_hint_moves_the_state() {
    let project = with_backend("local", "path = \"old.state\"");
    project.run("init").exits(0);
    project.run(APPLY).exits(0);
    project.edit("backend.tf", "old.state", "new.state");
    snapshot("error_backend_changed", &project.run(APPLY).exits(1));
    project.run("init").exits(1).reports("has changed");
    project.run("init -migrate-state -force-copy").exits(0);
    project.run(PLAN).exits(0);
    project.write("backend.tf", "").run("plan").exits(1).reports("has changed");
}

#[test]
fn a_state_left_behind_is_not_a_fresh_start() {
    let project = applied(OUTPUT);
    project.write("backend.tf", with_backend("local", "").read("backend.tf"));
    project.run("init -backend-config=path=new.state").exits(1).reports("bulkhead state push terraform.tfstate");
    project.run("init -reconfigure -backend-config=path=new.state").exits(0);
    snapshot("error_state_left_behind", &project.run(APPLY).exits(1));
    let from_outside = project.command("-chdir=project plan").current_dir(project.path("..")).output().expect("a run");
    assert!(String::from_utf8_lossy(&from_outside.stderr).contains("state push terraform.tfstate"));
    project.run("state push terraform.tfstate").exits(0);
    project.run(PLAN).exits(0);
    project.run("destroy -auto-approve").exits(0);
    project.run(PLAN).exits(2);
}

#[test]
fn what_opentofu_remembers_is_used_and_left_alone() {
    let project = with_backend("local", "");
    project.tofu("init -backend-config=path=theirs.state").exits(0);
    let theirs = project.read(".terraform/terraform.tfstate");
    project.run(APPLY).exits(0);
    project.run("init").exits(0);
    assert_eq!(project.read(".terraform/terraform.tfstate"), theirs);
    project.tofu(PLAN).exits(0);
    project.tofu("init -reconfigure -backend-config=path=other.state").exits(0);
    project.run("plan").exits(1).reports("another backend than Bulkhead");
}

#[test]
fn remembered_settings_cannot_get_round_the_policy() {
    let project = with_backend("local", "path = \"prod.state\"");
    project.write("../policy.toml", "[backend.local]\npath = 'prod.state'");
    project.run("init -backend-config=path=mine.state").exits(0);
    project.run("plan -policy=../policy.toml").exits(1).reports("`path` is not the one");
    project.run("init -reconfigure -policy=../policy.toml").exits(0);
    project.run("plan -policy=../policy.toml").exits(0);

    let project = with_backend("pg", "");
    let theirs = r#"{"version": 3, "backend": {"type": "pg", "config": {"conn_str": "host=127.0.0.1 port=1"}}}"#;
    project.write("../policy.toml", "[backend.pg]").write(".terraform/terraform.tfstate", theirs);
    project.run("plan -policy=../policy.toml").exits(1).reports("`conn_str` is not the one");
    symlink(project.path("../policy.toml"), project.path(MEMO)).expect("a link");
    project.run("plan -policy=../policy.toml").exits(1).reports("leads out of the project");
}

#[test]
fn under_a_policy_only_the_operator_chooses_the_workspace() {
    let (project, apply) = (with_backend("local", ""), format!("{APPLY} -policy=../policy.toml"));
    project.write("../policy.toml", "[backend.local]").write(".terraform/environment", "prod");
    project.run(&apply).exits(1).reports("the project selects the workspace `prod`");
    project.run_with_env(&apply, &[("TF_WORKSPACE", "review")]).exits(0);
    assert_eq!(project.list("terraform.tfstate.d"), ["review"]);
}

#[test]
fn a_quoted_line_of_the_block_shows_no_credential() {
    for setting in [
        r#"address = ["http://me:canary@127.0.0.1:1"]"#,
        r#"lock_address = "http://127.0.0.1:1/?key=canary"#,
        r#"headers = { X-Key = ["canary"] }"#,
    ] {
        with_backend("http", setting).run("plan").exits(1).reports("(value hidden)").never_shows("canary");
    }
}

#[test]
fn bad_settings_are_named_but_not_quoted() {
    let project = with_backend("pg", "");
    project.write("broken.hcl", "\nconn_str = \"canary").write("typed.hcl", "conn_str = [\"canary\"]");
    for (option, words) in [
        ("con_str=canary", "did you mean `conn_str`"),
        ("skip_table_creation=canary", "invalid value for `skip_table_creation`"),
        ("conn_str=canary", "neither a postgres:// URL"),
        ("postgres://me:canary@127.0.0.1?sslmode=disable", "a URL with no name"),
        ("broken.hcl", "broken.hcl:2"),
        ("typed.hcl", "typed.hcl:1"),
        ("absent.hcl", "cannot read absent.hcl"),
    ] {
        project.run(&format!("init -backend-config={option}")).exits(1).reports(words).never_shows("canary");
    }
    assert!(!project.path(".terraform").exists());
    project.write("backend.tf", "").run("init -backend-config=path=x").exits(1).reports("needs a `backend` block");
}

#[test]
fn checking_a_configuration_needs_no_backend_settings() {
    let project = with_backend("s3", "");
    project.run("validate").exits(0);
    project.run("init -backend=false").exits(0);
    with_backend("consul", "").run("validate").exits(1).reports("the `consul` backend is not supported");
}

#[test]
fn a_migration_that_cannot_find_the_old_state_does_not_start_afresh() {
    let project = with_backend("local", "path = \"old.state\"");
    project.write("main.tf", ONE_FILE).run(APPLY).exits(0);
    project.edit("backend.tf", "old.state", "new.state");
    project.run("init -migrate-state -force-copy").exits(1).reports("old.state");
    project.run(APPLY).exits(1);
}

#[test]
fn a_local_state_is_migrated_once_and_never_over_another() {
    let project = applied(OUTPUT);
    let first = project.read("terraform.tfstate");
    project.write("backend.tf", "terraform {\n  backend \"local\" {}\n}\n");
    project.write("../operator.toml", "[backend.local]\npath = 'prod'");
    project.run("init -force-copy -backend-config=path=prod -policy=../operator.toml").exits(1).reports("the policy");
    project.run("init -force-copy -backend-config=path=prod").exits(0).prints("Copied 1 state.");
    assert_eq!(project.read("terraform.tfstate.migrated/default/terraform.tfstate"), first);
    project.write("later.tf", "output \"later\" { value = 1 }").run(APPLY).exits(0);

    // A stale copy is refused, even if its serial has overtaken that of the real state.
    let mut stale: serde_json::Value = first.parse().expect("a state");
    stale["serial"] = 999.into();
    project.write("terraform.tfstate", stale.to_string());
    project.run("init -force-copy -backend-config=path=prod").exits(1).reports("prod has another state");
    std::fs::remove_file(project.path("terraform.tfstate")).expect("a file");

    project.run("init -reconfigure -backend-config=path=staging").exits(0);
    project.run("init -force-copy -backend-config=path=staging").exits(0).reports("no state to copy");
    assert!(!project.path("staging").exists());
}

#[test]
fn a_workspace_that_was_deleted_elsewhere_is_made_again_only_on_purpose() {
    let project = project(ONE_FILE);
    project.run("workspace new review").exits(0);
    project.run(APPLY).exits(0);
    project.run("workspace select default").exits(0);
    project.write("terraform.tfstate.d/review/terraform.tfstate.1700000000.backup", "");
    project.run_with_env("workspace delete -force review", &[("TF_DATA_DIR", "elsewhere")]).exits(0);
    project.run("workspace select -or-create review").exits(1).reports("workspace new review").never_shows("push");
    project
        .write("../operator.toml", "")
        .run("workspace new review -policy=../operator.toml")
        .exits(1)
        .reports("TF_WORKSPACE");
    project.run("workspace new review").exits(0);
}

#[test]
fn a_new_workspace_is_pointed_out_once() {
    let (project, staging) = (project(OUTPUT), [("TF_WORKSPACE", "staging")]);
    project.run_with_env(APPLY, &staging).exits(0).reports("`staging` has no state yet");
    project.run_with_env(PLAN, &staging).exits(0).never_shows("no state yet");
}
