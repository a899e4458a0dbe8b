//! The options of the bundled `restapi` provider, and its state beside that of the Go provider.

use bulkhead_tests::{Authority, Project, Request, Response, Server};
use serde_json::json;

use crate::support::*;

const RESIZE: [&str; 2] = ["size = 1", "size = 2"];

/// A project with these further `provider` settings, and one object with these further `options`.
fn one_object(settings: &str, options: &str) -> (Project, Server) {
    let data = r#"jsonencode({ id = "a", size = 1, meta = { zone = "west" } })"#;
    let main = format!("resource \"restapi_object\" \"a\" {{\npath = \"/things\"\ndata = {data}\n{options}\n}}\n");
    let (project, server) = rest_project(&main);
    project.edit("provider.tf", "}", &format!("{settings}\n}}"));
    (project, server)
}

fn applied_object(settings: &str, options: &str) -> (Project, Server) {
    let (project, server) = one_object(settings, options);
    project.run(APPLY).exits(0);
    server.take_requests();
    (project, server)
}

#[test]
fn every_request_is_authenticated() {
    for (settings, name, value) in [
        ("username = \"ann\"\npassword = \"secret\"", "authorization", "Basic YW5uOnNlY3JldA=="),
        ("bearer_token = \"secret\"", "authorization", "Bearer secret"),
        ("headers = { X-Key = \"secret\" }", "x-key", "secret"),
    ] {
        let (project, server) = one_object(settings, "");
        project.run(APPLY).exits(0);
        let requests = server.take_requests();
        assert_eq!(requests.iter().map(|request| request.header(name)).collect::<Vec<_>>(), [Some(value); 3]);
    }
}

#[test]
fn an_oauth_token_is_fetched_once_from_the_configured_endpoint() {
    let issuer = Server::start();
    issuer.intercept(|_| Some(Response::json(200, &json!({ "access_token": "issued" }))));
    let settings = format!(
        r#"oauth_client_credentials {{
          oauth_client_id      = "client"
          oauth_client_secret  = "secret"
          oauth_token_endpoint = "{}/token"
          oauth_scopes         = ["read", "write"]
          endpoint_params      = {{ audience = "things" }}
        }}"#,
        issuer.url()
    );
    let (project, server) = one_object(&settings, "");
    project.run(APPLY).exits(0);
    assert!(server.take_requests().iter().all(|request| request.header("authorization") == Some("Bearer issued")));
    let [fetch] = issuer.take_requests().try_into().unwrap();
    assert_eq!(fetch.body, "grant_type=client_credentials&scope=read+write&audience=things");
}

#[test]
fn certificates_come_from_files_or_from_text() {
    let authority = Authority::generate();
    let (certificate, key) = authority.client();
    for settings in [
        "root_ca_file = \"ca\"\ncert_file = \"cert\"\nkey_file = \"key\"",
        "root_ca_string = file(\"ca\")\ncert_string = file(\"cert\")\nkey_string = file(\"key\")",
        "insecure = true\ncert_file = \"cert\"\nkey_file = \"key\"",
    ] {
        let server = Server::start_with_tls(authority.server_for_own_clients("127.0.0.1"));
        let (project, plain) = one_object(settings, "");
        project.write("ca", authority.pem()).write("cert", &certificate).write("key", &key);
        project.edit("provider.tf", &plain.url(), &server.url()).run(APPLY).exits(0);
        assert!(server.object("/things/a").is_some());
    }
}

#[test]
fn each_step_has_its_own_path_method_and_body() {
    let (project, server) = one_object(
        r#"update_method = "PATCH""#,
        r#"
        query_string   = "v=2"
        create_path    = "/make/{id}"
        create_method  = "PUT"
        read_path      = "/show/{id}"
        update_path    = "/change/{id}"
        update_data    = jsonencode({ grow = true })
        destroy_path   = "/drop"
        destroy_method = "POST"
        destroy_data   = jsonencode({ force = true })
        "#,
    );
    let mut statuses = [404].into_iter();
    let object = json!({ "id": "a", "size": 1, "meta": { "zone": "west" } });
    server.intercept(move |_| Some(Response::json(statuses.next().unwrap_or(200), &object)));
    project.run(APPLY).exits(0);
    project.edit("main.tf", RESIZE[0], RESIZE[1]).run(APPLY).exits(0);
    project.run(DESTROY).exits(0);

    let requests = server.take_requests();
    assert!(requests.iter().all(|request| request.query.as_deref() == Some("v=2")));
    let lines: Vec<_> = requests.iter().map(Request::line).collect();
    let read = "GET /show/a";
    assert_eq!(lines, [read, "PUT /make/a", read, read, "PATCH /change/a", read, "POST /drop"]);
    assert_eq!([&requests[4].body, &requests[6].body], [r#"{"grow":true}"#, r#"{"force":true}"#]);
}

#[test]
fn only_a_key_in_force_new_replaces_the_object() {
    let (project, server) = applied_object("", r#"force_new = ["meta.zone"]"#);
    project.edit("main.tf", RESIZE[0], RESIZE[1]).run(APPLY).exits(0);
    assert_eq!(writes(&server), ["PUT /things/a"]);
    project.edit("main.tf", "west", "east").run(APPLY).exits(0);
    assert_eq!(writes(&server), ["DELETE /things/a", "POST /things"]);
}

#[test]
fn each_way_of_ignoring_the_server_hides_only_its_own_kind_of_drift() {
    // The plan's exit code after the server has added a key, changed the zone, and changed the size.
    for (option, codes) in [
        ("", [2, 2, 2]),
        ("ignore_server_additions = true", [0, 2, 2]),
        (r#"ignore_changes_to = ["added", "meta.zone"]"#, [0, 0, 2]),
        ("ignore_all_server_changes = true", [0, 0, 0]),
    ] {
        let (project, server) = applied_object("", option);
        let drifts = [("added", json!(true)), ("meta", json!({ "zone": "east" })), ("size", json!(9))];
        for ((key, value), code) in drifts.into_iter().zip(codes) {
            server.edit("/things/a", |object| object[key] = value);
            project.run(PLAN).exits(code);
        }
    }
}

#[test]
fn an_update_carries_the_latest_value_of_each_copied_key() {
    let (project, server) = applied_object(r#"copy_keys = ["revision"]"#, "");
    server.edit("/things/a", |object| object["revision"] = json!(7));
    project.run(PLAN).exits(0);
    project.edit("main.tf", RESIZE[0], RESIZE[1]).run(APPLY).exits(0);
    assert_eq!(
        server.object("/things/a").unwrap(),
        json!({ "id": "a", "size": 2, "meta": { "zone": "west" }, "revision": 7 })
    );
}

#[test]
fn read_search_finds_the_object_in_a_listing() {
    let (project, server) = one_object("", r#"read_search = { search_key = "id", search_value = "{id}" }"#);
    server.put("/things/other", json!({ "id": "other" }));
    project.run(APPLY).exits(0);
    project.run(PLAN).exits(0);
    assert!(server.take_requests().iter().all(|request| request.path == "/things"));

    server.remove("/things/a");
    project.run(PLAN).exits(2).prints("will be created");
    server.intercept(|_| Some(Response::json(200, &json!({ "message": "try later" }))));
    project.run(PLAN).exits(1).reports("with no list where one was expected");
}

#[test]
fn the_data_source_searches_and_then_reads() {
    let (project, server) = rest_project(
        r#"
        data "restapi_object" "ann" {
          path         = "/users"
          search_path  = "/search"
          results_key  = "page/items"
          search_key   = "name/first"
          search_value = "Ann"
        }
        output "found" { value = "${data.restapi_object.ann.id} is ${data.restapi_object.ann.api_data.role}" }
        "#,
    );
    let items = json!([{ "id": 1, "name": { "first": "Bob" } }, { "id": 2, "name": { "first": "Ann" } }]);
    server.put("/search", json!({ "page": { "items": items } }));
    server.put("/users/2", json!({ "id": 2, "role": "admin" }));
    project.run(APPLY).exits(0).prints("2 is admin");
    project.edit("main.tf", "Ann", "Eve").run(PLAN).exits(1).reports("no object has this `name/first`");
}

#[test]
fn an_id_cannot_lead_to_another_path() {
    let (project, server) = one_object("", "");
    server.intercept(|request| (request.method == "POST").then(|| Response::new(201, &*request.body)));
    project.edit("main.tf", r#"id = "a""#, r#"id = "a/b c?d#é""#).run(APPLY).exits(0);
    project.run("destroy -auto-approve -refresh=false").exits(0);
    assert_eq!(writes(&server), ["POST /things", "DELETE /things/a/b%20c%3Fd%23%C3%A9"]);

    let main = project.read("main.tf");
    for id in ["..", "../b", "a/./b"] {
        project.write("main.tf", main.replace("a/b c?d#é", id));
        project.run(APPLY).exits(1).reports("cannot be part of a URL's path");
    }
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn an_existing_object_is_not_adopted() {
    let (project, server) = one_object("", "");
    server.put("/things/a", json!({ "id": "a", "owner": "someone else" }));
    project.run(APPLY).exits(1).reports("already exists").reports("import it with the id /things/a");
    project.run(DESTROY).exits(0);
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn only_not_found_means_that_an_object_is_gone() {
    let (project, server) = applied_object("", "");
    let state = project.read("terraform.tfstate");
    for (status, body) in [(401, ""), (403, ""), (500, ""), (200, "<html>Sign in</html>")] {
        server.intercept(move |_| Some(Response::new(status, body)));
        project.run(APPLY).exits(1).reports("/things/a answered").never_shows("will be created");
        assert_eq!((project.read("terraform.tfstate"), writes(&server)), (state.clone(), vec![]));
    }
    for status in [404, 410] {
        server.intercept(move |request| (request.path == "/things/a").then(|| Response::new(status, "")));
        project.run(PLAN).exits(2).prints("will be created");
    }
}

/// An object with many options, in a project where OpenTofu finds the Go provider.
fn shared_with_opentofu() -> (Project, Server) {
    let (project, server) =
        one_object("", "force_new = [\"meta\"]\nignore_changes_to = [\"seen\"]\nquery_string = \"v=2\"");
    let source = r#"restapi = { source = "registry.terraform.io/hashicorp/restapi" }"#;
    project.write("versions.tf", format!("terraform {{\nrequired_providers {{\n{source}\n}}\n}}\n"));
    project.tofu("init").exits(0);
    (project, server)
}

#[test]
fn it_takes_over_from_the_go_provider() {
    let (project, server) = shared_with_opentofu();
    project.tofu(APPLY).exits(0);
    project.run(PLAN).exits(0);
    project.edit("main.tf", RESIZE[0], RESIZE[1]).run(APPLY).exits(0);
    project.tofu(PLAN).exits(0);
    assert_eq!(writes(&server), ["POST /things", "PUT /things/a"]);
}

#[test]
fn the_go_provider_takes_over_from_it() {
    let (project, server) = shared_with_opentofu();
    project.run(APPLY).exits(0);
    project.tofu(PLAN).exits(0);
    project.tofu(DESTROY).exits(0);
    assert_eq!(writes(&server), ["POST /things", "DELETE /things/a"]);
}

#[test]
fn a_renamed_block_is_deleted_before_it_is_created() {
    let block =
        "resource \"restapi_object\" \"old\" {\ncount = 20\npath = \"/t\"\ndata = jsonencode({ id = count.index })\n}";
    let (project, server) = rest_project(block);
    project.run(APPLY).exits(0);
    server.take_requests();
    project.edit("main.tf", "old", "new").run(APPLY).exits(0);
    let methods: Vec<_> = writes(&server).iter().map(|line| line.starts_with("DELETE")).collect();
    assert_eq!(methods, [[true; 20], [false; 20]].concat());
    assert_eq!(server.objects("/t").len(), 20);
}

#[test]
fn another_id_in_the_data_is_another_object() {
    let (project, server) = applied_object("", "");
    project.edit("main.tf", r#"id = "a""#, r#"id = "b""#).run(APPLY).exits(0);
    assert_eq!(writes(&server), ["DELETE /things/a", "POST /things"]);
}

#[test]
fn an_id_that_could_not_be_learned_fails_the_plan() {
    let (project, _server) = one_object("", "");
    project.edit("provider.tf", "true", "false").edit("main.tf", r#"id = "a","#, "");
    project.run(PLAN).exits(1).reports("there would be no way to learn the object's id");
}

#[test]
fn what_the_server_echoes_of_sensitive_data_is_never_shown() {
    let (project, server) = one_object("", "");
    project.edit("main.tf", r#""west""#, r#"sensitive("hunter2")"#);
    server.intercept(|request| (request.method == "POST").then(|| Response::json(422, &json!({ "bad": "hunter2" }))));
    project.run(APPLY).exits(1).reports(r#"{"bad":"(redacted)"}"#).never_shows("hunter2");
    server.behave();
    for command in [APPLY, "plan", "show", "plan -destroy"] {
        project.run(command).exits(0).never_shows("hunter2");
    }
}
