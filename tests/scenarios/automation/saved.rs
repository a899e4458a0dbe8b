//! Applying a saved plan does what it says, and nothing else.

use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{APPLY_SAVED, SAVE, json, lines};
use crate::support::*;

const THINGS: &str = r#"
variable "size" {
  type    = number
  default = 1
}
resource "restapi_object" "a" {
  path = "/things"
  data = jsonencode({ id = "a", size = var.size })
}
resource "restapi_object" "b" {
  path = "/things"
  data = jsonencode({ id = "b", size = var.size, after = restapi_object.a.id })
}
"#;

#[test]
fn it_is_applied_once_with_its_own_variables_and_no_refresh() {
    let (project, server) = rest_project(THINGS);
    let planned = project.run("plan -out=saved -var size=2 -detailed-exitcode").exits(2).reports("apply saved");
    assert_eq!(project.path("saved").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(project.run("show saved").exits(0).stdout, planned.stdout);
    assert!(server.take_requests().is_empty());

    project.run_with_env(APPLY_SAVED, &[("TF_VAR_size", "9")]).exits(0).prints("2 added");
    assert_eq!(server.object("/things/b"), Some(json!({ "id": "b", "size": 2, "after": "a" })));
    project.run(APPLY_SAVED).exits(1).reports("the saved plan is stale: the state has changed");

    project.run("plan -out=saved -var size=3 -target=restapi_object.a").exits(0);
    server.remove("/things/b");
    server.take_requests();
    project.run("apply -var size=3 -target=restapi_object.a -input=false saved").exits(0).prints("0 added, 1 changed");
    assert_eq!(server.take_requests().iter().map(|it| it.line()).collect::<Vec<_>>(), ["PUT /things/a"]);
}

#[test]
fn a_provider_is_configured_from_what_the_plan_saw_and_its_secrets_are_not_saved() {
    let (project, server) = rest_project(THINGS);
    let provider = "data \"local_file\" \"url\" { filename = \"url\" }\nlocals { url = data.local_file.url.content }\n\
                    provider \"restapi\" {\nuri = local.url\nwrite_returns_object = true\nbearer_token = \"canary\"\n}\n";
    for (flags, sent) in [("", ["POST /things"; 2]), ("-destroy", ["DELETE /things/b", "DELETE /things/a"])] {
        project.write("provider.tf", provider).write("url", server.url());
        project.run(&format!("{SAVE} {flags}")).exits(0);
        assert!(!project.read("saved").contains("canary"));
        project.write("url", "not a URL");
        project.run(APPLY_SAVED).exits(0);
        assert_eq!(writes(&server), sent);
    }
    assert!(addresses(&project).is_empty());
}

#[test]
fn moves_imports_and_the_refresh_are_recorded() {
    let (project, server) = rest_project(THINGS);
    project.run(APPLY).exits(0);
    server.put("/things/c", json!({ "id": "c" }));
    project.edit("main.tf", r#""restapi_object" "b""#, r#""restapi_object" "moved""#).write(
        "more.tf",
        "moved {\nfrom = restapi_object.b\nto = restapi_object.moved\n}\n\
         import {\nto = restapi_object.c\nid = \"/things/c\"\n}\n\
         resource \"restapi_object\" \"c\" {\npath = \"/things\"\ndata = jsonencode({ id = \"c\" })\n}\n",
    );
    project.run(SAVE).exits(0);
    let shown = json(&project.run("show -json saved").exits(0).stdout);
    assert_eq!(shown["resource_changes"][1]["change"]["importing"], json!({ "id": "/things/c" }));
    project.run(APPLY_SAVED).exits(0).prints("1 imported, 0 added");
    assert_eq!(addresses(&project), ["restapi_object.a", "restapi_object.c", "restapi_object.moved"]);

    server.remove("/things/c");
    project.run("plan -out=saved -refresh-only").exits(0);
    project.run(APPLY_SAVED).exits(0);
    assert_eq!(addresses(&project), ["restapi_object.a", "restapi_object.moved"]);
}

#[test]
fn the_token_of_an_unsettled_create_is_kept() {
    let (project, server) = rest_project("resource \"tickets_ticket\" \"it\" { label = \"a\" }\n");
    add_tickets(&project, &server);
    project.run("plan -out=before").exits(0);
    let (_never, apply) = (server.delay("POST /tickets"), project.start(APPLY));
    server.wait_for("POST /tickets");
    kill(apply);
    server.behave();

    project.run("apply before").exits(1).reports("the saved plan is stale");
    project.run(SAVE).exits(0).reports("the same idempotency token will be sent");
    project.run(APPLY_SAVED).exits(0).prints("1 added");
    assert_eq!(server.objects("/tickets").len(), 1);
}

#[test]
fn the_time_of_the_plan_is_kept() {
    let project = project("output \"at\" { value = plantimestamp() }\n");
    project.run(SAVE).exits(0);
    let made = json(&project.run("show -json saved").stdout)["timestamp"].clone();
    let now = || lines(&project.run("plan -json").stdout)[0]["@timestamp"].clone();
    wait_until("the next second", || now().as_str().unwrap()[..19] != made.as_str().unwrap()[..19]);
    project.run(APPLY_SAVED).exits(0);
    assert_eq!(project.run("output -raw at").stdout, made);
}

#[test]
fn an_instance_that_the_targets_leave_out_is_seen_as_it_is_stored() {
    let project = project(
        "variable \"v\" { default = 1 }\n\
         resource \"terraform_data\" \"base\" {\ncount = 2\ninput = var.v\n}\n\
         resource \"terraform_data\" \"top\" { input = \"${terraform_data.base[0].output}${terraform_data.base[1].output}\" }\n",
    );
    let targets = "-target=terraform_data.base[1] -target=terraform_data.top";
    project.run(&format!("{APPLY} {targets}")).exits(1).reports("add that instance with `-target`");
    project.run("plan -target=terraform_data.base[2]").exits(0).reports("which has no instance");
    project.run(APPLY).exits(0);

    project.run(&format!("{SAVE} -var v=2 {targets}")).exits(0);
    let shown = json(&project.run("show -json saved").exits(0).stdout);
    let lists = [&shown["resource_changes"], &shown["prior_state"]["values"]["root_module"]["resources"]];
    assert_eq!(lists.map(|list| list.as_array().map(Vec::len)), [Some(2), Some(3)]);
    project.run(APPLY_SAVED).exits(0).prints("2 changed");
    project.run("state show terraform_data.top").exits(0).prints("\"12\"");
}
