//! `plugin call`: one operation at a time.

use bulkhead_tests::{Finished, Process, Project, Response, Server};
use serde_json::{Value as Json, json};

use crate::support::{project, writes};

/// Calls with `piped` on stdin, and `more` as an argument.
fn call(project: &Project, arguments: &str, piped: &Json, more: &Json) -> Finished {
    let mut process = Process::start(project.command(&format!("plugin call {arguments} -")).arg(more.to_string()));
    process.send(&piped.to_string());
    process.close_stdin();
    process.finish()
}

#[track_caller]
fn printed(finished: &Finished) -> Json {
    serde_json::from_str(&finished.stdout).unwrap_or_else(|error| panic!("{error}\n{finished}"))
}

fn rest(server: &Server, config: &Json) -> Json {
    let provider = json!({ "uri": server.url(), "write_returns_object": true, "bearer_token": "canary-token" });
    json!({ "provider": provider, "config": config })
}

#[test]
fn each_output_is_the_next_input() {
    let (project, server) = (project(""), Server::start());
    let run = |operation: &str, piped: &Json, size: u32| {
        let config = json!({ "path": "/things", "data": json!({ "size": size }).to_string() });
        printed(&call(&project, &format!("{operation} restapi_object"), piped, &rest(&server, &config)).exits(0))
    };
    let planned = run("plan", &json!({}), 1);
    assert_eq!(planned["action"], "create");
    assert!(planned["unknown"].as_array().unwrap().contains(&json!("/id")));
    assert!(writes(&server).is_empty());

    let created = run("create", &json!({}), 1);
    assert_eq!([&created["outcome"], &created["state"]["id"]], ["complete", "1"]);
    assert_eq!([&run("plan", &created, 1)["action"], &run("plan", &created, 2)["action"]], ["none", "update"]);
    let updated = run("update", &run("read", &created, 1), 2);
    assert_eq!(server.object("/things/1").unwrap()["size"], 2);
    assert_eq!(run("import", &json!({ "id": "/things/1" }), 2)["state"]["api_data"]["size"], "2");
    assert_eq!(run("delete", &updated, 2), json!({ "format_version": "1.0", "outcome": "gone", "state": null }));
    assert_eq!(run("read", &updated, 2), json!({ "format_version": "1.0", "state": null }));
    assert_eq!(project.list(""), ["main.tf"]);
}

#[test]
fn the_trace_has_each_host_call_and_what_the_operation_cost() {
    let project = project("");
    let input = json!({ "config": { "filename": "out/a.txt", "content": "hello" } });
    let created = call(&project, "create local_file", &input, &json!({})).exits(0);
    let lines: Vec<_> = created.stderr.lines().skip_while(|line| !line.starts_with("  ")).collect();
    let starts = [
        "  operation.checkpoint intended -> recorded ",
        "  files.write out/a.txt -> ",
        "  files.create-directories out -> done ",
        "  files.write out/a.txt -> done ",
        "create: ",
    ];
    assert!(lines.len() == 5 && lines.iter().zip(starts).all(|(line, start)| line.starts_with(start)), "{created}");
    let costs = lines[4]["create: ".len()..].split(", ").zip(["ms", " fuel", " KiB"]);
    let costs: Vec<f64> = costs.map(|(cost, unit)| cost.strip_suffix(unit).unwrap().parse().unwrap()).collect();
    assert!(costs.len() == 3 && costs.iter().all(|cost| *cost > 0.0), "{created}");

    let read = call(&project, "read-data local_file", &json!({ "config": { "filename": "out/a.txt" } }), &json!({}));
    assert_eq!(printed(&read.exits(0))["state"]["content"], "hello");
}

#[test]
fn secrets_stay_out_of_the_output_and_the_trace() {
    let (project, server) = (project(""), Server::start());
    let input = json!({ "config": { "filename": "a.txt", "content": "canary-text" } });
    let created = printed(&call(&project, "create local_sensitive_file", &input, &json!({})).never_shows("canary"));
    assert!(created["sensitive"].as_array().unwrap().contains(&json!("/content")));
    assert_eq!(project.read("a.txt"), "canary-text");

    server.intercept(|request| Some(Response::new(500, request.header("authorization").unwrap_or_default())));
    let config = json!({ "path": "/canary-token", "query_string": "key=unmarked", "data": "{}" });
    let failed = call(&project, "create restapi_object", &json!({}), &rest(&server, &config)).exits(1);
    assert_eq!(printed(&failed)["outcome"], "unknown");
    let traced = failed.stderr.lines().find(|line| line.starts_with("  http.send POST ")).expect("the request");
    assert!(traced.contains("-> 500, ") && !traced.contains("unmarked"), "{failed}");
    failed.never_shows("canary");
}

#[test]
fn bad_input_is_named() {
    let project = project("");
    let file = json!({ "filename": "a", "content": "b" });
    for (arguments, input, error) in [
        ("create local_fil", json!({}), "did you mean `local_file`?"),
        ("create acme_queue", json!({}), r#"there is no provider "acme""#),
        ("create local_file", json!([]), "stdin is not a JSON object"),
        ("create local_file", json!({ "confg": {} }), "did you mean `config`?"),
        ("create local_file", json!({ "config": { "filename": 1 } }), "`config` does not fit the schema"),
        ("validate local_file", json!({}), "`filename` is required"),
        ("read local_file", json!({}), "this operation needs `state`"),
        ("read local_file", json!({ "state": file, "private": "xyz" }), "hex digits"),
        ("import local_file", json!({ "id": 1 }), "`id` must be a string"),
        ("upgrade local_file", json!({ "state": file, "schema_version": 7 }), "schema version 7"),
        ("update local_file", json!({ "state": {}, "config": file }), "cannot be changed in place"),
    ] {
        assert_eq!(call(&project, arguments, &input, &json!({})).exits(1).reports(error).stdout, "");
    }
    project.run("plugin call create local_file {").exits(1).reports("input 1 is not JSON");
    assert_eq!(project.list(""), ["main.tf"]);
}
