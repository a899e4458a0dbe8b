//! A provider that assumes it is one process stays correct.

use bulkhead_tests::{Project, Response, Server};
use serde_json::json;

use crate::support::*;

const TOKEN: [(&str, &str); 1] = [("THINGS_TOKEN", "token-canary")];

/// A project of `count` things, whose provider logs in by POST.
fn logging_in(kind: Kind, count: usize) -> (Project, Server) {
    let main = format!("resource \"things_thing\" \"it\" {{\n  count = {count}\n  name = \"n${{count.index}}\"\n}}\n");
    project(kind, &main, "allow.env = [\"THINGS_TOKEN\"]\nallow.http_read = [\"POST /logins\"]")
}

#[test]
fn a_run_does_not_log_in_for_each_resource() {
    for kind in KINDS {
        let (project, server) = logging_in(kind, 60);
        for arguments in [APPLY, PLAN, DESTROY] {
            project.run_with_env(arguments, &TOKEN).exits(0);
            // There are up to ten readers, and a dry run costs one more worker.
            let logins = count_requests(&server, "POST /logins");
            assert!((1..=11).contains(&logins), "{kind:?} logged in {logins} times for {arguments}");
        }
    }
}

#[test]
fn a_login_by_post_needs_its_line_and_validation_needs_no_login() {
    let (project, server) = logging_in(Kind::Sdk, 1);
    project.edit("bulkhead.toml", "allow.http_read = [\"POST /logins\"]", "");
    project.run_with_env("validate", &TOKEN).exits(0);
    project.run_with_env("plan", &TOKEN).exits(1).reports("allow.http_read").reports("/logins").never_shows("canary");
    assert!(server.take_requests().is_empty());
}

#[test]
fn a_wrong_password_is_tried_once_and_not_shown() {
    let (project, server) = logging_in(Kind::Framework, 30);
    server.intercept(|_| Some(Response::new(401, "")));
    project.run_with_env("plan", &TOKEN).exits(1).reports("cannot log in with").never_shows("canary");
    assert_eq!(count_requests(&server, "POST /logins"), 1);
}

#[test]
fn one_login_is_enough_if_the_server_allows_no_more() {
    let (project, server) = logging_in(Kind::Sdk, 20);
    let mut login_count = 0;
    server.intercept(move |request| {
        login_count += usize::from(request.path == "/logins");
        (request.path == "/logins" && login_count > 1).then(|| Response::new(403, ""))
    });
    project.run_with_env(APPLY, &TOKEN).exits(0).prints("20 added");
    let mut login_count = 0;
    server.intercept(move |request| {
        if request.path != "/logins" {
            return Some(Response::new(404, "").delayed(std::time::Duration::from_millis(100)));
        }
        login_count += 1;
        (login_count > 1).then(|| Response::new(403, ""))
    });
    server.take_requests();
    project.run_with_env("plan -refresh-only", &TOKEN).exits(0);
    assert!(count_requests(&server, "POST /logins") > 1);
}

#[test]
fn a_mutex_protects_what_it_did_with_one_writer_or_many() {
    for (kind, policy) in [(Kind::Sdk, ""), (Kind::Sdk, "limits.writers = 10"), (Kind::Mux, "limits.writers = 10")] {
        let main = probe("resource", "it", "increment", "/things/counter").replace("{\n", "{\n  count = 25\n");
        let (project, server) = project(kind, &main, policy);
        server.put("/things/counter", json!({ "id": "counter", "size": 0 }));
        project.run(APPLY).exits(0);
        assert_eq!(server.object("/things/counter").unwrap()["size"], 25, "{kind:?} {policy}");
    }
}

#[test]
fn more_writers_create_side_by_side() {
    let (project, server) = logging_in(Kind::Sdk, 3);
    project.edit("bulkhead.toml", "allow.env", "limits.writers = 3\nallow.env");
    let gate = server.delay("POST /things");
    let mut apply = project.start(APPLY);
    bulkhead_tests::wait_until("three creates are under way", || server.objects("/things").len() == 3);
    gate.open();
    apply.finish().exits(0);
}

#[test]
fn a_queue_for_the_one_writer_holds_up_no_other_provider() {
    let (project, server) = logging_in(Kind::Sdk, 20);
    project.write(
        "local.tf",
        "resource \"local_file\" \"it\" {\n  count = 20\n  filename = \"out/${count.index}\"\n  content = \"x\"\n}\n",
    );
    let gate = server.delay("POST /things");
    let mut apply = project.start(APPLY);
    server.wait_for("POST /things");
    bulkhead_tests::wait_until("the files are written", || project.list("out").len() == 20);
    assert_eq!(server.objects("/things").len(), 1);
    gate.open();
    apply.finish().exits(0);
}
