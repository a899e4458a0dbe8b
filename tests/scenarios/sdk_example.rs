//! The provider in `examples/providers/rust`: short, and yet complete.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use bulkhead_tests::{Response, Server, required_path};
use serde_json::json;

use crate::support::*;

fn example(file: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/providers/rust").join(file)
}

#[test]
fn it_is_one_formatted_file_of_at_most_70_lines() {
    assert_eq!(example("src").read_dir().unwrap().count(), 1);
    let source = fs::read_to_string(example("src/lib.rs")).unwrap();
    assert!(source.lines().count() <= 70, "it has {} lines", source.lines().count());
    assert!(!source.contains("rustfmt"));
    assert!(
        Command::new("rustfmt")
            .args(["--edition=2024", "--check"])
            .arg(example("src/lib.rs"))
            .status()
            .unwrap()
            .success()
    );
}

#[test]
fn it_manages_a_queue_through_its_whole_life() {
    let (project, server) = (project(&fs::read_to_string(example("example/main.tf")).unwrap()), Server::start());
    project.write("bulkhead.toml", fs::read(example("example/bulkhead.toml")).unwrap());
    let component = required_path("BULKHEAD_TEST_GUESTS").join("bulkhead_provider_acme.wasm");
    project.write("../acme.wasm", fs::read(component).unwrap());
    let run = |command| project.run_with_env(command, &[("ACME_TOKEN", "hunter2"), ("TF_VAR_endpoint", &server.url())]);

    run(APPLY).exits(0);
    assert_eq!(server.object("/queues/1"), Some(json!({ "id": "1", "note": "Orders to ship", "region": "west" })));
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer hunter2"));
    run(PLAN).exits(0);

    server.edit("/queues/1", |queue| queue["note"] = "edited".into());
    run(APPLY).exits(0);
    assert_eq!(writes(&server), ["PUT /queues/1"]);
    server.edit("/queues/1", |queue| queue["region"] = "east".into());
    run(APPLY).exits(0);
    assert_eq!(writes(&server), ["DELETE /queues/1", "POST /queues"]);

    run("state rm acme_queue.orders").exits(0);
    run("import acme_queue.orders 2").exits(0);
    run(PLAN).exits(0);

    server.intercept(|_| Some(Response::new(404, "<h1>Not Found</h1>")));
    run(PLAN).exits(1).reports("answered 404");
    server.behave();
    server.remove("/queues/2");
    run(APPLY).exits(0);
    run("destroy -auto-approve").exits(0);
    assert_eq!(writes(&server), ["POST /queues", "DELETE /queues/3"]);
}
