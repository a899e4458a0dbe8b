//! Everything ends, and the lock stays true.

use std::process::Command;

use bulkhead_tests::{HttpPlace, Place, Signal};

use super::*;

/// An expression that takes hours. It needs an object, so it is evaluated under the lock.
const ENDLESS: &str = r#"
output "slow" {
  value = length([for a in range(1000) : length([for b in range(1000) : length([
    for c in range(1000) : sha512("${a} ${b} ${c} ${restapi_object.it.id}")
  ])])])
}
"#;

#[test]
fn a_slow_expression_has_a_limit() {
    let (project, _server) = applied_on_server(UNNAMED);
    project.write("slow.tf", ENDLESS).write("bulkhead.toml", "limits.expression_timeout = \"1s\"\n");
    project.run("plan").exits(1).reports("the expression takes longer than the limit of 1s");
    project.write("slow.tf", ENDLESS.replace("1000", "3")).run("plan").exits(0);
}

#[test]
fn a_signal_ends_a_slow_expression_and_frees_the_lock() {
    let ((project, _server), place) = (rest_project(UNNAMED), HttpPlace::fresh());
    let project = project.kept_in(&place);
    project.run(APPLY).exits(0);

    let mut plan = project.write("slow.tf", ENDLESS).start("plan");
    plan.wait_for("Planning for");
    plan.signal(Signal::SIGINT);
    plan.finish().reports("nterrupted").never_shows("takes longer than");
    assert!(!place.is_locked());
}

#[test]
fn a_named_pipe_in_the_project_is_refused() {
    for name in ["extra.tf", "terraform.tfvars", "terraform.tfstate.backup", "terraform.tfstate.journal"] {
        let project = project(ONE_FILE);
        assert!(Command::new("mkfifo").arg(project.path(name)).status().unwrap().success());
        project.run("plan").exits(1).reports(&format!("{name}: it is not a regular file"));
    }
}

#[test]
fn without_a_lock_a_run_stops_when_another_has_written() {
    let (place, (project, server)) = (HttpPlace::fresh(), rest_project(&named("it", "a", "")));
    let backend = format!("terraform {{\n  backend \"http\" {{ address = \"{}/state\" }}\n}}\n", place.server().url());
    let (answer, mut apply) = (server.delay("POST /things"), project.write("backend.tf", &backend).start(APPLY));
    server.wait_for("POST /things");
    let others = br#"{"version": 4, "serial": 9, "lineage": "another run's"}"#;
    place.store(Some(others));
    answer.open();
    apply.finish().exits(1).reports("another run").reports("errored.tfstate");
    assert_eq!(place.stored().as_deref(), Some(&others[..]));
    assert!(project.read("errored.tfstate").contains("restapi_object"));

    project.run("state push -force errored.tfstate").exits(0);
    converge(project.write("more.tf", named("more", "b", "")), "1 added");
}

#[test]
fn a_state_that_comes_byte_by_byte_is_given_up_on() {
    let place = HttpPlace::fresh();
    let (project, state) = (project(ONE_FILE).kept_in(&place), place.state().clone());
    place.server().intercept(move |it| Some(if it.method == "GET" { Response::dripped() } else { state.answer(it) }));
    let refused = project.run_with_env("plan", &[("TF_HTTP_RETRY_MAX", "0")]).exits(1);
    refused.reports("sends its answer too slowly");
    assert!(!place.is_locked());
}

#[test]
fn compiling_has_a_limit() {
    let project = project(ONE_FILE);
    let plan = |limit: &str| {
        project.write("bulkhead.toml", format!("limits.compile_timeout = \"{limit}\"\n"));
        project.run_with_env("plan", &[("XDG_CACHE_HOME", &project.path("../cache").to_string_lossy())])
    };
    plan("1ms").exits(1).reports("compiling it takes longer than the limit of 1ms");
    plan("5m").exits(0);
}
