//! What ordinary servers and the Go providers do that our own test server and providers do not.

use std::time::Duration;

use bulkhead_tests::{Response, wait_until};
use serde_json::json;

use crate::support::*;

const NAMED: &str = r#"
resource "restapi_object" "it" {
  path = "/things"
  data = jsonencode({ id = "a" })
}
"#;

#[test]
fn an_api_may_answer_a_create_with_303_compress_and_start_with_a_byte_order_mark() {
    let (project, server) = rest_project(&format!("{UNNAMED}output \"n\" {{ value = restapi_object.it.api_data.n }}"));
    project.edit("provider.tf", "}", "  headers = { Connection = \"close\", Host = \"other.test\" }\n}");
    server.intercept(|request| {
        Some(match &*request.method {
            "POST" => Response::new(303, "").header("location", "/things/12345678"),
            _ => Response::new(200, "\u{feff}{\"id\": 12345678, \"n\": 5.0}").gzipped(),
        })
    });
    converge(&project, "n = \"5\"");
    assert!(server.take_requests()[1..].iter().all(|request| request.line() == "GET /things/12345678"));
}

#[test]
fn a_delete_that_is_answered_by_303_counts_only_if_the_object_is_gone() {
    for method in ["DELETE", "POST"] {
        let (project, server) = rest_project(&NAMED.replace("path =", &format!("destroy_method = {method:?}\npath =")));
        project.run(APPLY).exits(0);
        server.intercept(move |request| match &*request.path {
            "/login" => Some(Response::json(200, &json!({ "login": "required" }))),
            _ => (request.method == method).then(|| Response::new(303, "").header("location", "/login")),
        });
        project.run(DESTROY).exits(1).reports("but the object is still there");
        server.put("/things/other", json!({}));
        server.remove("/things/a");
        project.run(&format!("{DESTROY} -refresh=false")).exits(0).prints("1 destroyed");
    }
}

#[test]
fn a_create_or_update_that_is_answered_by_303_counts_only_if_a_read_shows_it() {
    let (project, server) = rest_project(NAMED);
    let redirect_writes = |target: Response, stored_by_write: bool| {
        let mut stored = None;
        server.intercept(move |request| {
            Some(match (&*request.method, &stored) {
                _ if request.path == "/next" => target.clone(),
                ("GET", Some(object)) => Response::new(200, object),
                ("GET", None) => return None,
                _ => {
                    stored = Some(request.body.clone()).filter(|_| stored_by_write);
                    Response::new(303, "").header("location", "/next")
                }
            })
        });
    };
    let login = || Response::json(200, &json!({ "login": "required" }));
    redirect_writes(login(), false);
    project.run(APPLY).exits(1).reports("to ask for a login").never_shows("1 added");

    redirect_writes(Response::new(200, "<h1>Saved</h1>").header("content-type", "text/html"), true);
    converge(&project, "1 added");
    converge(project.edit("main.tf", "\"a\"", "\"a\", n = 1"), "1 changed");

    server.put("/things/a", json!({ "id": "a", "n": 1 }));
    redirect_writes(login(), false);
    project.edit("main.tf", "n = 1", "n = 2").run(APPLY).exits(1).reports("the update has not changed the object");
}

#[test]
fn a_new_object_that_is_slow_to_show_is_not_tainted_and_not_made_again() {
    let (project, server) = rest_project(NAMED);
    project.edit("provider.tf", "write_returns_object = true", "");
    server.intercept(|request| {
        (request.method == "GET").then(|| Response::json(404, &json!({ "error": "no such thing" })))
    });
    project.run(APPLY).exits(0).reports("the object was created, but could not be read back");
    project.run(PLAN).exits(1).reports("read_path");
    server.behave();
    project.run(PLAN).exits(0);
}

#[test]
fn providers_that_are_done_do_not_keep_their_connections() {
    const ALIASES: usize = 12;
    let (project, server) = rest_project("");
    let blocks = (0..ALIASES).map(|index| {
        let after =
            index.checked_sub(1).map(|last| format!("depends_on = [restapi_object.o{last}]")).unwrap_or_default();
        format!(
            "provider \"restapi\" {{\nalias = \"a{index}\"\nuri = {:?}\nwrite_returns_object = true\n}}\n\
             resource \"restapi_object\" \"o{index}\" {{\nprovider = restapi.a{index}\ncount = 30\npath = \"/things\"\n\
             data = \"{{}}\"\nignore_all_server_changes = true\n{after}\n}}\n",
            server.url()
        )
    });
    project.write("main.tf", String::from_iter(blocks)).run(APPLY).exits(0);
    server.intercept(|_| Some(Response::json(200, &json!({})).delayed(Duration::from_millis(100))));
    let (mut plan, mut peak) = (project.start("plan"), 0);
    wait_until("the plan to end", || {
        peak = server.listener().open_connections().max(peak);
        plan.has_ended()
    });
    plan.finish().exits(0);
    assert!(peak <= 128 + 2 * 30, "{peak} connections were open at once");
}

#[test]
fn an_attribute_that_a_newer_provider_stored_is_dropped() {
    let project = applied(ONE_FILE);
    project.edit("terraform.tfstate", "\"filename\"", "\"added_later\": false, \"filename\"");
    project.run(PLAN).exits(0);
    project.run(DESTROY).exits(0).prints("1 destroyed");
}
