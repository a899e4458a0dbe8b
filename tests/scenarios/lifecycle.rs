//! Creating, keeping, repairing and destroying real files and objects.

use std::fs;

use bulkhead_tests::Response;
use serde_json::json;

use crate::support::*;

const TWENTY_OF_EACH: &str = r#"
resource "restapi_object" "user" {
  count = 20
  path  = "/users"
  data  = jsonencode({ id = "u${count.index}", role = "reader" })
}

resource "local_file" "card" {
  count    = 20
  filename = "cards/${count.index}.txt"
  content  = "user ${restapi_object.user[count.index].id}"
}
"#;

const CHAIN: &str = r#"
resource "restapi_object" "team" {
  path = "/teams"
  data = jsonencode({ name = "core" })
}

resource "restapi_object" "member" {
  path = "/members"
  data = jsonencode({ team = restapi_object.team.id })
}

resource "restapi_object" "badge" {
  path       = "/badges"
  data       = jsonencode({ colour = "red" })
  depends_on = [restapi_object.member]
}
"#;

#[test]
fn twenty_files_and_twenty_objects_are_created_repaired_and_destroyed() {
    let (project, server) = rest_project(TWENTY_OF_EACH);
    project.run(PLAN).exits(2).prints("Plan: 40 to add, 0 to change, 0 to destroy.");
    assert!(writes(&server).is_empty() && project.list("cards").is_empty());

    project.run(APPLY).exits(0).prints("40 added, 0 changed, 0 destroyed");
    let created = server.objects("/users");
    assert_eq!((created.len(), project.list("cards").len(), writes(&server).len()), (20, 20, 20));
    for n in 0..20 {
        assert_eq!(created[&format!("u{n}")], json!({ "id": format!("u{n}"), "role": "reader" }));
        assert_eq!(project.read(&format!("cards/{n}.txt")), format!("user u{n}"));
    }
    project.run(PLAN).exits(0).prints("No changes.");

    server.edit("/users/u3", |user| user["role"] = "admin".into());
    server.remove("/users/u7");
    project.write("cards/11.txt", "scribble");
    fs::remove_file(project.path("cards/12.txt")).unwrap();
    project.run("plan -detailed-exitcode -refresh=false").exits(0);
    project
        .run(PLAN)
        .exits(2)
        .prints("restapi_object.user[3] has changed")
        .prints("restapi_object.user[3] will be updated in place")
        .prints("restapi_object.user[7] has been deleted")
        .prints("restapi_object.user[7] will be created")
        .prints("local_file.card[11] will be created")
        .prints("local_file.card[12] will be created");
    assert!(writes(&server).is_empty());

    project.run(APPLY).exits(0);
    let mut repairing = writes(&server);
    repairing.sort();
    assert_eq!(repairing, ["POST /users", "PUT /users/u3"]);
    assert_eq!(server.objects("/users"), created);
    assert_eq!([project.read("cards/11.txt"), project.read("cards/12.txt")], ["user u11", "user u12"]);
    project.run(PLAN).exits(0);

    project.run("destroy -auto-approve").exits(0).prints("40 destroyed");
    assert!(server.objects("/users").is_empty() && project.list("cards").is_empty());
    assert!(addresses(&project).is_empty());
}

#[test]
fn objects_are_created_in_order_and_destroyed_in_reverse() {
    let (project, server) = rest_project(CHAIN);
    project.run(APPLY).exits(0);
    assert_eq!(writes(&server), ["POST /teams", "POST /members", "POST /badges"]);
    assert_eq!(server.objects("/members")["2"]["team"], "1");

    project.run("plan -destroy -detailed-exitcode").exits(2).prints("3 to destroy");
    project.run("apply -destroy -auto-approve").exits(0);
    assert_eq!(writes(&server), ["DELETE /badges/3", "DELETE /members/2", "DELETE /teams/1"]);
}

#[test]
fn objects_whose_blocks_are_gone_are_still_destroyed_in_reverse() {
    let (project, server) = rest_project(CHAIN);
    project.run(APPLY).exits(0);
    server.take_requests();

    project.write("main.tf", "");
    project.run(APPLY).exits(0).prints("because it is not in the configuration");
    assert_eq!(writes(&server), ["DELETE /badges/3", "DELETE /members/2", "DELETE /teams/1"]);
}

#[test]
fn a_failure_holds_back_what_depends_on_it_and_the_next_apply_carries_on() {
    let (project, server) = rest_project(CHAIN);
    server.intercept(|request| (request.path == "/members").then(|| Response::new(422, "the team is full")));
    snapshot("apply_that_fails", &project.run(APPLY).exits(1));
    assert_eq!(addresses(&project), ["restapi_object.team"]);
    assert_eq!(writes(&server), ["POST /teams", "POST /members"]);

    server.behave();
    project.run(APPLY).exits(0);
    assert_eq!(writes(&server), ["POST /members", "POST /badges"]);
}

#[test]
fn a_refused_read_is_not_taken_for_a_deleted_object() {
    let (project, server) = rest_project(TWENTY_OF_EACH);
    project.run(APPLY).exits(0);
    let state = project.read("terraform.tfstate");
    server.take_requests();

    server.intercept(|request| (request.path == "/users/u5").then(|| Response::new(403, "forbidden")));
    project.run(APPLY).exits(1).reports("restapi_object.user[5]").reports("403").never_shows("will be created");
    assert!(writes(&server).is_empty());
    assert_eq!(project.read("terraform.tfstate"), state);
}

#[test]
fn an_apply_with_nothing_to_do_leaves_the_state_alone() {
    let project = applied(ONE_FILE);
    let state = project.read("terraform.tfstate");
    snapshot("apply_with_no_changes", &project.run("apply").exits(0));
    assert_eq!(project.read("terraform.tfstate"), state);
}
