//! With `-json`, whatever happens is an event on stdout.

use bulkhead_tests::{Finished, Response, Signal};
use serde_json::json;

use super::{json, lines};
use crate::support::*;

const THING: &str = r#"
variable "key" {
  default   = "canary"
  sensitive = true
}
resource "restapi_object" "a" {
  path = "/things"
  data = jsonencode({ id = "a", key = var.key })
}
output "key" {
  value     = var.key
  sensitive = true
}
"#;

/// The kinds of the events, but for those that only a slow machine adds.
#[track_caller]
fn kinds(finished: &Finished) -> String {
    assert_eq!(finished.stderr, "");
    let events = lines(&finished.stdout);
    events.iter().filter_map(|it| it["type"].as_str()).filter(|kind| *kind != "log").collect::<Vec<_>>().join(" ")
}

#[test]
fn no_event_holds_a_sensitive_value() {
    let (project, server) = rest_project(THING);
    server.intercept(|request| Some(Response::new(400, &request.body)));
    let failed = project.run("apply -auto-approve -json").exits(1).never_shows("canary");
    assert_eq!(kinds(&failed), "version planned_change change_summary outputs apply_start apply_errored diagnostic");

    server.behave();
    project.run("plan -json -out=saved").exits(0).never_shows("canary");
    let applied = project.run("apply -json saved").exits(0).never_shows("canary");
    assert_eq!(kinds(&applied), "version planned_change apply_start apply_complete change_summary outputs");
    project.run("show saved").exits(0).never_shows("canary");

    project.edit("main.tf", "sensitive = true", "sensitive = true\n  type = number");
    project.run("validate -json").exits(1).never_shows("canary");
    project.run("plan -json").exits(1).never_shows("canary");
}

#[test]
fn errors_before_any_work_are_events_too() {
    let project = project(ONE_FILE);
    assert_eq!(kinds(&project.run("apply -json").exits(1).prints("nobody can be asked")), "version diagnostic");
    assert_eq!(kinds(&project.run("-chdir=absent plan -json").exits(1)), "version diagnostic");
    project.write("main.tf", "output \"é\" { value = var.absent }\n");
    let verdict = json(&project.run("validate -json").exits(1).stdout);
    assert_eq!(verdict["diagnostics"][0]["range"]["start"], json!({ "line": 1, "column": 22, "byte": 22 }));
}

#[test]
fn an_interrupt_is_the_last_event() {
    let (project, server) = rest_project(THING);
    project.run(APPLY).exits(0);
    server.take_requests();
    let (_never, mut plan) = (server.delay("GET /things/a"), project.start("destroy -auto-approve -json"));
    server.wait_for("GET /things/a");
    plan.signal(Signal::SIGTERM);
    assert_eq!(kinds(&plan.finish().exits(1).prints("Error: interrupted")), "version diagnostic");
}
