//! Plans and states are those that the provider's native build gives under OpenTofu.

use bulkhead_tests::{Project, Response};
use serde_json::{Value as Json, json};

use crate::support::*;

const FULL: &str = r#"
resource "things_thing" "it" {
  name        = "first"
  tags        = { team = "blue" }
  password_wo = "canary"
  rule { port = 80 }
  rule { port = 443 }
  timeouts { create = "5m" }
}
resource "things_thing" "follower" {
  name = "after-${things_thing.it.id}"
}
data "things_probe" "it" {
  action   = "nothing"
  argument = things_thing.follower.id
}
"#;

const ONLY_IN_SDK: &str = r#"
resource "things_careless" "it" {
  name       = "lower"
  depends_on = [things_thing.follower]
  route { to = "a" }
  dynamic "route" {
    for_each = ["b"]
    content {
      to  = route.value
      via = "c"
    }
  }
}
"#;

const ONLY_IN_FRAMEWORK: &str = r#"
resource "things_thing" "nested" {
  name       = "nested"
  owner      = { team = "red" }
  extra      = { ratio = 0.1, list = [1, "two"] }
  depends_on = [things_thing.follower]
}
"#;

/// The parts of a saved plan's JSON that say what will change.
fn changes(plan: &str) -> Vec<Json> {
    let plan: Json = serde_json::from_str(plan).unwrap();
    let changes = plan["resource_changes"].as_array().unwrap().iter().map(|entry| {
        let change = &entry["change"];
        let parts = ["actions", "before", "after", "after_unknown", "replace_paths"].map(|key| &change[key]);
        json!([entry["address"], parts])
    });
    let mut changes: Vec<_> = changes.collect();
    changes.sort_by_key(Json::to_string);
    changes
}

/// The attributes and the schema version of each instance in the state.
fn objects(project: &Project) -> Vec<Json> {
    let state = project.state();
    let objects = state["resources"].as_array().unwrap().iter().map(|resource| {
        let instance = &resource["instances"][0];
        json!([resource["type"], resource["name"], instance["schema_version"], instance["attributes"]])
    });
    let mut objects: Vec<_> = objects.collect();
    objects.sort_by_key(Json::to_string);
    objects
}

#[test]
fn each_step_has_the_same_plan_and_state_as_under_opentofu() {
    for kind in KINDS {
        let main = FULL.to_owned() + if kind == Kind::Framework { ONLY_IN_FRAMEWORK } else { ONLY_IN_SDK };
        let (ours, our_server) = project(kind, &main, "");
        let (theirs, their_server) = project(kind, &main, "");
        let compare = |flags: &str| {
            ours.run(&format!("plan -out=saved {flags}")).exits(0).never_shows("canary");
            run_natively(kind, &theirs, &format!("plan -out=saved {flags}")).exits(0);
            let their_plan = run_natively(kind, &theirs, "show -json saved").exits(0).stdout;
            assert_eq!(changes(&ours.run("show -json saved").exits(0).stdout), changes(&their_plan), "{kind:?}");
            ours.run("apply saved").exits(0);
            run_natively(kind, &theirs, "apply saved").exits(0);
            assert_eq!(objects(&ours), objects(&theirs), "{kind:?}");
            assert_eq!(our_server.objects("/things"), their_server.objects("/things"), "{kind:?}");
            assert!(!ours.read("terraform.tfstate").contains("canary"));
        };
        compare("");
        assert_eq!(our_server.object("/things/1").unwrap()["password"], "canary");
        ours.run(PLAN).exits(0).never_shows("has changed");
        for (from, to) in [("rule { port = 80 }", "size = 3"), ("tags        = { team = \"blue\" }", "")] {
            ours.edit("main.tf", from, to);
            theirs.edit("main.tf", from, to);
            compare("");
        }
        ours.edit("main.tf", "after-", "behind-");
        theirs.edit("main.tf", "after-", "behind-");
        compare("");
        our_server.edit("/things/1", |thing| thing["size"] = 9.into());
        their_server.edit("/things/1", |thing| thing["size"] = 9.into());
        compare("");
        ours.run(DESTROY).exits(0);
        assert!(our_server.objects("/things").is_empty());
    }
}

#[test]
fn each_tool_takes_over_the_others_state() {
    for kind in KINDS {
        let (project, server) = project(kind, FULL, "");
        run_natively(kind, &project, APPLY).exits(0);
        project.run(PLAN).exits(0);
        let change_size = |from: &str, to: &str, apply: &dyn Fn()| {
            project.edit("main.tf", from, to);
            server.take_requests();
            apply();
            // The framework's provider puts its private state in the query.
            let update = server.take_requests().into_iter().find(|request| request.method == "PUT").unwrap();
            assert_eq!(update.query.as_deref(), (kind == Kind::Framework).then_some("origin=created"));
        };
        change_size("rule { port = 80 }", "size = 2", &|| drop(project.run(APPLY).exits(0)));
        run_natively(kind, &project, PLAN).exits(0);
        change_size("size = 2", "size = 3", &|| drop(run_natively(kind, &project, APPLY).exits(0)));
        project.run(PLAN).exits(0);
    }
}

#[test]
fn an_object_is_imported_and_an_old_state_upgraded() {
    for kind in KINDS {
        let (project, server) = project(kind, ONE_THING, "");
        server.put("/things/old", json!({ "id": "old", "name": "first", "size": 1 }));
        project.run("import things_thing.it missing").exits(1).reports("there is no `things_thing` with the id");
        project.run("import things_thing.it old").exits(0);
        project.run(PLAN).exits(0);

        let mut state = project.state();
        state["resources"][0]["instances"][0] =
            json!({ "schema_version": 0, "attributes": { "id": "old", "title": "first" } });
        project.write("terraform.tfstate", state.to_string());
        project.run("plan -refresh=false").exits(0).prints("1 to change").never_shows("replace");
        project.run(PLAN).exits(0);
    }
}

#[test]
fn the_providers_own_validation_points_at_the_argument() {
    let project = ungranted_project(Kind::Sdk, &ONE_THING.replace('}', "  size = 0\n}"), "");
    project.run("validate").exits(1).reports("expected size to be at least (1)").reports("main.tf:3");
}

#[test]
fn a_result_that_differs_from_its_plan_is_forgiven_only_to_sdkv2() {
    let (project, _server) = project(Kind::Mux, &(probing("nothing", "stray") + ONLY_IN_SDK), "");
    project.edit("main.tf", "things_thing.follower", "");
    project.run(APPLY).exits(1).reports("gave an invalid answer to create").reports("strayed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["name"], "LOWER");
    project.run("plan -target=things_careless.it -detailed-exitcode").exits(0);
}

#[test]
fn a_provider_can_refuse_to_plan_a_delete() {
    let (project, server) = project(Kind::Framework, &ONE_THING.replace("first", "protected"), "");
    project.run(APPLY).exits(0);
    project.run("plan -destroy").exits(1).reports("This thing is protected");
    project.run(DESTROY).exits(1);
    assert_eq!(server.objects("/things").len(), 1);
    server.edit("/things/1", |thing| thing["name"] = "missed".into());
    project.run("plan -destroy").exits(0).reports("This thing will be missed");
}

#[test]
fn a_failure_is_no_evidence_that_an_object_is_gone() {
    let (project, server) = project(Kind::Sdk, "resource \"things_careless\" \"it\" {\n  name = \"A\"\n}\n", "");
    project.run(APPLY).exits(0);
    let redirect_loop = || Response::new(302, "").header("location", "/things/1");
    for response in [|| Response::new(503, ""), || Response::new(403, ""), redirect_loop, Response::hang_up] {
        server.intercept(move |_| Some(response()));
        project.run(APPLY).exits(1).reports("there is no evidence that the object is gone");
        project.run("destroy -auto-approve -refresh=false").exits(1).reports("there is no evidence");
        assert_eq!(addresses(&project), ["things_careless.it"]);
    }
    server.behave();
    // The provider gives up before the host does.
    server.silence("/things/1");
    project.run(APPLY).exits(1).reports("the server did not answer");
    server.behave();
    server.remove("/things/1");
    project.run(PLAN).exits(2).prints("1 to add");
}

#[test]
fn an_object_is_not_looked_for_on_another_server() {
    let (project, server) = project(Kind::Framework, ONE_THING, "");
    project.run(APPLY).exits(0);
    let other = bulkhead_tests::Server::start();
    project.edit("provider.tf", &server.url(), &other.url());
    project.run(APPLY).exits(1).reports("but its provider now points to");
    assert!(other.take_requests().is_empty());
}

#[test]
fn a_failed_create_is_forgotten_only_after_a_definite_refusal() {
    for kind in KINDS {
        let (project, server) = project(kind, ONE_THING, "");
        server.intercept(|_| Some(Response::new(400, "")));
        project.run(APPLY).exits(1).reports("400 Bad Request").never_shows("may exist");
        server.intercept(|_| Some(Response::new(502, "")));
        server.take_requests();
        project.run(APPLY).exits(1).reports("the object may exist");
        server.behave();
        project.run(APPLY).exits(1).reports("things_thing.it");
        assert_eq!(count_requests(&server, "POST /things"), 1, "{kind:?}");
    }
}
