//! Whole runs against servers that are many, private or silent.

use std::time::{Duration, Instant};

use bulkhead_tests::{Authority, Process, Server};
use serde_json::json;

use crate::support::*;

fn objects(count: usize) -> String {
    format!(
        r#"
        resource "restapi_object" "item" {{
          count = {count}
          path  = "/things"
          data  = jsonencode({{ n = count.index }})
        }}
        "#
    )
}

#[test]
fn by_default_three_hundred_reads_of_a_silent_server_end_in_one_error_within_45_seconds() {
    let (project, server) = rest_project(&objects(300));
    project.run(APPLY).exits(0);
    server.silence("/");

    let started = Instant::now();
    let run = project.run(PLAN).exits(1).reports(&format!("{} sent nothing for 30s", server.url()));
    assert!(started.elapsed() < Duration::from_secs(45), "{:?}", started.elapsed());
    let (_progress, error) = run.stderr.split_once("error: ").unwrap();
    assert!(!error.contains("error: ") && error.contains(" more") && error.lines().count() < 20, "{run}");
    server.wait_for_hanging(0);
}

#[test]
fn the_systems_trust_store_is_used_and_may_be_empty() {
    let authority = Authority::generate();
    let ((project, plain), server) = (rest_project(&objects(1)), Server::start_with_tls(authority.server("127.0.0.1")));
    project.edit("provider.tf", &plain.url(), &server.url()).write("../store/roots.pem", "");
    let store = [("SSL_CERT_FILE", "../store/roots.pem"), ("SSL_CERT_DIR", "../store")];
    project.run_with_env(APPLY, &store).exits(1).reports("no trusted authority signed").never_shows("panicked");

    project.write("../store/roots.pem", authority.pem());
    project.run_with_env(APPLY, &store).exits(0);
}

#[test]
fn tf_log_has_a_span_for_each_host_call_within_its_operation() {
    let (project, server) = rest_project(&objects(1));
    let log = project.run_with_env(APPLY, &[("TF_LOG", "debug")]).exits(0).stderr;
    let call = format!("host{{waiting_for=\"an answer to POST {}/things\"}}", server.url());
    let parts = ["operation{name=\"create\" subject=restapi_object.item[0]}", &call, "time.idle"];
    assert!(log.lines().any(|line| parts.iter().all(|part| line.contains(part))), "{log}");
}

#[test]
fn a_hundred_aliases_compile_once_and_have_two_instances_at_parallelism_two() {
    let server = Server::start();
    server.put("/things/1", json!({ "id": "1" }));
    let alias = |n| {
        format!(
            r#"
            provider "restapi" {{
              alias = "a{n}"
              uri   = "{}"
            }}
            data "restapi_object" "d{n}" {{
              provider     = restapi.a{n}
              path         = "/things"
              search_key   = "id"
              search_value = "1"
            }}
            "#,
            server.url()
        )
    };
    let project = project(&(0..100).map(alias).collect::<String>());
    let mut command = project.command("plan -parallelism=2");
    command.env("XDG_CACHE_HOME", project.path("../cold")).env("TF_LOG", "trace");
    let log = Process::start(&mut command).finish().exits(0).stderr;

    assert_eq!(log.lines().filter(|line| line.contains("compile{") && line.contains("close")).count(), 1);
    let alive = log.lines().filter_map(|line| line.split_once("instances=")?.1.trim().parse::<usize>().ok());
    let alive: Vec<_> = alive.collect();
    assert!(alive.len() >= 200 && alive.iter().all(|alive| *alive <= 2), "{alive:?}");
}
