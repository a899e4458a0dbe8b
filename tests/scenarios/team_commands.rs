//! `taint`, `refresh`, `providers` and the other everyday commands, beside real OpenTofu.

use bulkhead_tests::{Finished, Process, Project, Tool};
use serde_json::Value as Json;

use crate::support::*;

const TWO_OBJECTS: &str = r#"
resource "terraform_data" "it" { count = 2 }
output "first" { value = terraform_data.it[0].id }
"#;

/// The address under which OpenTofu finds the Go provider in the tests.
const GO_LOCAL: &str = r#"
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local", version = "~> 2.4" }
  }
}
"#;

fn json(finished: Finished) -> Json {
    serde_json::from_str(&finished.exits(0).stdout).expect("JSON")
}

/// Runs a command under OpenTofu, and then under Bulkhead from the same state. Their exit codes and states must agree.
#[track_caller]
fn edits_alike(project: &Project, arguments: &str) -> Finished {
    let before = project.read("terraform.tfstate");
    let theirs = project.tofu(arguments);
    let their_state = project.state();
    let ours = project.write("terraform.tfstate", before).run(arguments);
    assert_eq!(ours.code, theirs.code, "{ours}\n{theirs}");
    let marks = |state: &Json| {
        let resource = &state["resources"][0];
        (resource["provider"].clone(), [0, 1].map(|index| resource["instances"][index]["status"].clone()))
    };
    assert_eq!(marks(&project.state()), marks(&their_state));
    ours
}

#[test]
fn taint_and_untaint_do_what_opentofus_do() {
    let project = applied(TWO_OBJECTS);
    edits_alike(&project, "taint terraform_data.it[1]").exits(0).prints("Tainted terraform_data.it[1]");
    project.run("plan").exits(0).prints("1 to add, 0 to change, 1 to destroy");
    edits_alike(&project, "untaint terraform_data.it[0]").exits(1).reports("is not tainted");
    edits_alike(&project, "untaint terraform_data.it[1]").exits(0);
    project.run(PLAN).exits(0);
    edits_alike(&project, "taint terraform_data.it").exits(1).reports("did you mean `terraform_data.it[");
    edits_alike(&project, "taint -allow-missing terraform_data.other").exits(0).reports("has no object");
    edits_alike(&project, "taint data.terraform_remote_state.a").exits(1).reports("is a data source");
}

#[test]
fn replace_provider_asks_first_and_leaves_what_opentofu_does() {
    let project = applied(ONE_FILE);
    let arguments = "state replace-provider hashicorp/local bulkhead.local/wasm/local";
    let before = project.read("terraform.tfstate");
    project.run(arguments).exits(1).prints("Would replace the provider of local_file.motd");
    project.run("state replace-provider acme/local a/b").exits(0).reports("no object in the state has the provider");
    assert_eq!(project.read("terraform.tfstate"), before);

    let approved =
        "state replace-provider -auto-approve registry.terraform.io/hashicorp/local bulkhead.local/wasm/local";
    edits_alike(&project, approved).exits(0);
    let mut back = project.start("state replace-provider bulkhead.local/wasm/local hashicorp/local");
    back.send("yes\n");
    back.finish().exits(0).prints("Replaced the provider of local_file.motd");
    project.write("versions.tf", GO_LOCAL).tofu("init").exits(0);
    project.tofu(PLAN).exits(0);
}

#[test]
fn refresh_records_what_has_gone_and_changes_no_object() {
    let project = applied(ONE_FILE);
    std::fs::remove_file(project.path("motd.txt")).expect("a file");
    project.write("versions.tf", GO_LOCAL).tofu("init").exits(0);
    edits_alike(&project, "refresh").exits(0);
    assert!(addresses(&project).is_empty() && !project.path("motd.txt").exists());
}

#[test]
fn concise_leaves_out_progress_and_nothing_else() {
    let project = project(ONE_FILE);
    project.run("apply -auto-approve -concise").exits(0).prints("1 added").never_shows("local_file.motd: creat");
    project.run(DESTROY).exits(0).reports("local_file.motd: destroy");
}

#[test]
fn providers_prints_the_tree_that_opentofu_does() {
    let project = applied(ONE_FILE);
    project.write("versions.tf", GO_LOCAL).write("call.tf", "module \"a\" { source = \"./a\" }");
    project.write("a/main.tf", "module \"b\" { source = \"./b\" }").write("a/b/main.tf", GO_LOCAL);
    project.tofu("init").exits(0);
    assert_eq!(project.run("providers").exits(0).stdout, project.tofu("providers").exits(0).stdout);
}

#[test]
fn the_schemas_are_those_that_opentofu_prints_under_the_bridge() {
    let project = project("");
    project.requiring(&["aws", "kafka", "local", "nomad", "restapi"]).tool(Tool::OpenTofu, "init").exits(0);
    let mut tofu = project.tool_command(Tool::OpenTofu, "providers schema -json");
    let theirs = json(Process::start(tofu.env("API_DATA_IS_SENSITIVE", "false")).finish());
    assert_eq!(theirs["provider_schemas"].as_object().map(|schemas| schemas.len()), Some(5));
    assert_eq!(json(project.run("providers schema -json")), theirs);
}

#[test]
fn version_has_opentofus_fields() {
    let project = project("");
    let (ours, theirs) = (json(project.run("version -json")), json(project.tofu("version -json")));
    assert!(theirs.as_object().expect("an object").keys().all(|key| ours.get(key).is_some()), "{ours}\n{theirs}");
    assert_eq!(
        (&ours["platform"], &ours["bulkhead_version"]),
        (&theirs["platform"], &env!("CARGO_PKG_VERSION").into())
    );
}
