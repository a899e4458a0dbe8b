//! An object that is not ours is not taken over.

use super::*;

fn strangers() -> serde_json::Value {
    json!({ "id": "a", "owner": "another team" })
}

#[test]
fn a_check_that_could_not_be_made_has_not_passed() {
    let (project, server) = rest_project(&named("it", "a", ""));
    server.intercept(|request| (request.method == "GET").then(|| Response::new(500, "")));
    project.run(APPLY).exits(1).reports("cannot tell whether the id \"a\" is free");
    assert_eq!(writes(&server), [""; 0]);
    server.behave();
    converge(&project, "1 added");
}

#[test]
fn a_create_by_put_overwrites_only_on_request() {
    let (project, server) = rest_project(&named("it", "a", "create_method = \"PUT\"\ncreate_path = \"/things/{id}\""));
    server.put("/things/a", strangers());
    project.run(APPLY).exits(1).reports("already exists").reports("overwrite_existing");
    assert_eq!(server.object("/things/a"), Some(strangers()));

    converge(project.edit("provider.tf", "}", "overwrite_existing = true\n}"), "1 added");
    assert_eq!(server.object("/things/a"), Some(json!({ "id": "a" })));
}

#[test]
fn a_changed_path_does_not_overwrite_a_strangers_object() {
    let (project, server) = applied_on_server(&named("it", "a", ""));
    server.put("/others/a", strangers());
    project.edit("main.tf", "/things", "/others").run(APPLY).exits(1).reports("a different object is at /others/a");
    let paths = "read_path = \"/others/{id}\"\nupdate_path = \"/others/{id}\"";
    project.write("main.tf", named("it", "a", paths)).run(APPLY).exits(1).reports("a different object is at");
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn a_changed_alias_does_not_reach_a_strangers_object() {
    let ((project, _first), second) = (applied_on_server(&named("it", "a", "")), Server::start());
    second.put("/things/a", strangers());
    project
        .write("second.tf", format!("provider \"restapi\" {{\nalias = \"second\"\nuri = \"{}\"\n}}\n", second.url()));
    project.run(PLAN).exits(0);
    project.write("main.tf", named("it", "a", "provider = restapi.second"));
    project.run(APPLY).exits(1).reports("its provider now points to");
    assert!(second.take_requests().is_empty());
}

#[test]
fn after_a_crash_only_a_matching_object_is_adopted() {
    let (project, server) = rest_project(&named("it", "a", "").replace("id = \"a\"", "id = \"a\", owner = \"us\""));
    let (_answer, apply) = (server.delay("POST /things"), project.start(APPLY));
    wait_until("the create to be carried out", || server.object("/things/a").is_some());
    kill(apply);
    server.behave();

    server.put("/things/a", strangers());
    project.run(APPLY).exits(1).reports("the object with its name is not what was being created");
    assert_eq!(server.object("/things/a"), Some(strangers()));

    server.put("/things/a", json!({ "id": "a", "owner": "us" }));
    project.run(APPLY).exits(0).reports("it has been found");
    project.run(PLAN).exits(0);
}

#[test]
fn the_plan_says_that_a_file_will_be_overwritten() {
    let warning = "the file \"motd.txt\" exists already, and its contents will be replaced";
    let project = project(ONE_FILE);
    project.run(PLAN).exits(2).never_shows(warning);
    project.write("motd.txt", "by hand").run("plan -out=saved").exits(0).reports(warning);
    assert_eq!(project.read("motd.txt"), "by hand");
    project.run("show -json saved").exits(0).prints("exists already");

    project.run("apply saved").exits(0);
    project.edit("main.tf", "hello", "goodbye").run(PLAN).exits(2).never_shows(warning);
}

#[test]
fn an_object_whose_secret_was_lost_in_a_crash_is_replaced() {
    let project = project("resource \"vault_token\" \"it\" {\n  name = \"ci\"\n  days = 7\n}\n");
    let source = bulkhead_tests::required_path("BULKHEAD_TEST_GUESTS").join("vault.wasm");
    let policy = format!("[providers.vault]\nsource = {source:?}\nallow.dirs = {{ shelf = \"write\" }}\n");
    project.write("bulkhead.toml", policy).write("shelf/other", "1");
    project.write("provider.tf", "provider \"vault\" {\n  shelf = \"shelf\"\n  stall = true\n}\n");
    let apply = project.start(APPLY);
    wait_until("the object to exist", || fs::read(project.path("shelf/ci")).is_ok_and(|days| days == b"7"));
    kill(apply);

    let recovered = project.edit("provider.tf", "true", "false").run(APPLY).exits(0);
    recovered.reports("its server shows `secret` only when it is created").prints("1 added, 0 changed, 1 destroyed");
    assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["secret"], "canary-of-ci");
    project.run(PLAN).exits(0);
}

#[test]
fn an_object_whose_answers_tell_the_time_is_still_ours_at_a_new_address() {
    let (project, server) = applied_on_server(&named("it", "a", "ignore_server_additions = true"));
    let mut clock = 0..;
    server.intercept(move |_| Some(Response::json(200, &json!({ "id": "a", "now": clock.next() }))));
    project.edit("main.tf", "ignore_", "query_string = \"v=2\"\nignore_").run(APPLY).exits(0).prints("1 changed");
}
