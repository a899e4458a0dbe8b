//! A state is lost, and an object is gone, only if there is evidence of it.

use super::*;

fn keep_state_in(project: &Project, path: &str) {
    project.write("backend.tf", format!("terraform {{\n  backend \"local\" {{ path = \"{path}\" }}\n}}\n"));
}

#[test]
fn an_edited_location_is_refused_and_the_printed_steps_move_the_state() {
    let (project, server) = rest_project(UNNAMED);
    keep_state_in(&project, "old.tfstate");
    project.run(APPLY).exits(0);

    keep_state_in(&project, "new.tfstate");
    let refused = project.run(APPLY).exits(1).reports("init -reconfigure").reports("init -migrate-state");
    refused.reports("the state was in old.tfstate, but the backend now leads to new.tfstate");

    keep_state_in(&project, "old.tfstate");
    project.run("init -reconfigure").exits(0);
    keep_state_in(&project, "new.tfstate");
    project.run("init -migrate-state -force-copy").exits(0).prints("Copied 1 state.");
    project.run(PLAN).exits(0);
    assert_eq!(ids(&server).len(), 1);
}

#[test]
fn a_state_file_that_was_moved_along_with_its_setting_is_accepted() {
    let (project, _server) = applied_on_server(UNNAMED);
    fs::rename(project.path("terraform.tfstate"), project.path("new.tfstate")).unwrap();
    keep_state_in(&project, "new.tfstate");
    project.run(PLAN).exits(0);
}

#[test]
fn a_backup_shows_that_a_missing_state_had_objects() {
    let project = applied(ONE_FILE);
    project.edit("main.tf", "hello", "goodbye").run(APPLY).exits(0);
    fs::remove_file(project.path("terraform.tfstate")).unwrap();
    fs::remove_dir_all(project.path(".terraform")).unwrap();
    project.run(APPLY).exits(1).reports("is empty or missing, but its backup has objects");
    project.run("state push terraform.tfstate.backup").exits(0);
    converge(&project, "1 added");
}

/// The setting that a refusal prints as its way through.
fn relocation(refused: &Finished) -> String {
    let (_, rest) = refused.stderr.split_once("BULKHEAD_RELOCATE=").expect("the way through");
    rest.split_whitespace().next().expect("an id").to_owned()
}

#[test]
fn a_provider_that_points_elsewhere_is_refused_until_the_move_is_confirmed() {
    let ((project, first), second) = (applied_on_server(&named("it", "a", "")), Server::start());
    project.edit("provider.tf", &first.url(), &second.url());
    let message = format!("it lives at {}, but its provider now points to {}", first.url(), second.url());
    for command in [DESTROY, "destroy -auto-approve -refresh=false"] {
        project.run(command).exits(1).reports(&message);
    }
    let place = relocation(&project.run(APPLY).exits(1).reports(&message));
    assert!(second.take_requests().is_empty());

    second.put("/things/a", json!({ "id": "a" }));
    project.run_with_env(APPLY, &[("BULKHEAD_RELOCATE", &place)]).exits(0).prints("0 added");
    project.run(DESTROY).exits(0);
    assert_eq!((ids(&first).len(), ids(&second).len()), (1, 0));
}

#[test]
fn a_gateways_not_found_is_not_the_apis() {
    let (project, server) = applied_on_server(UNNAMED);
    let (no_route, plain) = (r#"{"message":"no Route matched"}"#, r#"{"message":"Not Found","path":"PATH"}"#);
    for page in ["<html>404 Not Found</html>", "", no_route, plain] {
        server.intercept(move |request| Some(Response::new(404, page.replace("PATH", &request.path))));
        for command in [APPLY, DESTROY, "destroy -auto-approve -refresh=false"] {
            project.run(command).exits(1).reports("may not be the API's own answer");
            assert_eq!(addresses(&project), ["restapi_object.it"]);
        }
    }
    server.behave();
    server.remove("/things/1");
    converge(&project, "1 added");
}

#[test]
fn a_search_reads_every_page() {
    let search = r#"read_search = { search_key = "id", search_value = "{id}" }"#;
    let (project, server) = rest_project(&named("it", "b", search));
    server.intercept(|request| (request.method == "GET").then(|| Response::json(200, &json!([]))));
    project.run(APPLY).exits(0);

    let serve_second_page = |second_page: serde_json::Value| {
        server.intercept(move |request| match request.query.as_deref() {
            Some("page=2") => Some(Response::json(200, &second_page)),
            _ => Some(Response::json(200, &json!([{ "id": "a" }])).header("link", "</things?page=2>; rel=\"next\"")),
        });
    };
    serve_second_page(json!([{ "id": "b" }]));
    project.run(APPLY).exits(0).prints("0 added");
    serve_second_page(json!([{ "id": "c" }]));
    project.run(PLAN).exits(2).prints("1 to add");
}

#[test]
fn an_object_that_has_never_been_readable_is_not_made_again() {
    let (project, server) = rest_project(&UNNAMED.replace("data ", "read_path = \"/thing/{id}\"\n  data "));
    project.run(APPLY).exits(0);
    project.run(APPLY).exits(1).reports("has never shown it where it is read");

    project.edit("main.tf", "/thing/", "/things/").run("apply -auto-approve -refresh=false").exits(0);
    project.run(PLAN).exits(0);
    assert_eq!(ids(&server).len(), 1);
}

#[test]
fn an_api_that_lists_nothing_is_known_by_how_it_words_its_answers() {
    let (project, server) = applied_on_server(UNNAMED);
    server.intercept(|request| {
        let message = if request.path == "/things" { "unknown endpoint" } else { "Not Found" };
        Some(Response::json(404, &json!({ "message": message })))
    });
    project.run(PLAN).exits(2).prints("1 to add");
}

#[test]
fn a_page_with_no_link_to_the_next_proves_nothing() {
    let search = r#"read_search = { search_key = "id", search_value = "{id}", results_key = "items" }"#;
    let (project, server) = rest_project(&named("it", "a", search));
    let list_nothing_with = |mut page: serde_json::Value| {
        page["items"] = json!([]);
        server.intercept(move |request| (request.method == "GET").then(|| Response::json(200, &page)));
        project.run(APPLY)
    };
    list_nothing_with(json!({ "cursor": "abc", "has_more": false, "total_pages": 1 })).exits(0).prints("1 added");
    for (page, sign) in [
        (json!({ "continuationToken": "abc" }), "continuationToken"),
        (json!({ "page": 1, "total_pages": 2 }), "total_pages"),
        (json!({ "paging": { "cursors": { "after": "abc" } } }), "after"),
        (json!({ "meta": { "pagination": { "total": 51 } } }), "total"),
    ] {
        list_nothing_with(page).exits(1).reports(sign);
    }
}

#[test]
fn an_older_state_and_another_projects_are_refused_until_they_are_accepted() {
    let (project, server) = applied_on_server(UNNAMED);
    let older = project.read("terraform.tfstate");
    project.write("more.tf", UNNAMED.replace("\"it\"", "\"more\"")).run(APPLY).exits(0);
    let foreign = applied(ONE_FILE).read("terraform.tfstate");
    for (state, message) in [(foreign, "is not the one that"), (older, "is older than the one that")] {
        project.write("terraform.tfstate", state).run("state list").exits(0);
        project.run(APPLY).exits(1).reports(message).reports("init -reconfigure");
    }
    assert_eq!(ids(&server).len(), 2);
    project.run("init -reconfigure").exits(0);
    project.run(PLAN).exits(2).prints("1 to add");
}

#[test]
fn a_crash_after_the_last_delete_is_not_taken_for_a_loss() {
    let (project, server) = applied_on_server(&named("it", "a", ""));
    let (_answer, apply) =
        (server.delay("POST /things"), project.start("apply -auto-approve -replace=restapi_object.it"));
    server.wait_for("POST /things");
    kill(apply);
    server.behave();
    project.run(APPLY).exits(0);
    assert_eq!(ids(&server), ["a"]);
}
