//! `-listen`.

use std::io::Write;
use std::net::TcpStream;
use std::process::Command;

use bulkhead_tests::Process;

use super::*;

/// Prints each sample as JSON. This parser refuses whatever is not valid OpenMetrics.
const PARSE: &str = "
import json, sys
from prometheus_client.openmetrics.parser import text_string_to_metric_families as parse
print(json.dumps([[s.name, s.labels, s.value] for family in parse(sys.stdin.read()) for s in family.samples]))
";

#[test]
fn prometheus_reads_the_metrics() {
    let thing =
        |name: &str| format!("resource \"flaky_thing\" \"{name}\" {{\nname = \"{name}\"\non_read = \"{name}\"\n}}\n");
    let (project, _server) = flaky_project(&["ok", "panic", "wait"].map(thing).concat(), "read_timeout = \"500ms\"");
    let odd = "a\"b\\c";
    project.write(format!("{odd}/main.tf"), ONE_FILE);
    let reconciler = Reconciler::start(&project, &format!("{QUICK} . {odd}"));
    reconciler.wait_until("both failures", || reconciler.metric("bulkhead_resources", "failing") == 2.0);

    let mut python = Process::start(Command::new(required_path("BULKHEAD_TEST_PROMETHEUS")).args(["-c", PARSE]));
    python.send(&reconciler.request("GET /metrics").1);
    python.close_stdin();
    let samples: Vec<(String, Json, f64)> = serde_json::from_str(&python.finish().exits(0).stdout).unwrap();
    for (name, labels) in [
        ("passes_total", json!({ "project": ".", "result": "ended" })),
        ("pass_duration_seconds_count", json!({ "project": "." })),
        ("last_pass_timestamp_seconds", json!({ "project": "." })),
        ("changes_total", json!({ "project": odd, "action": "create" })),
        ("loads_total", json!({ "project": odd, "result": "accepted" })),
        ("resources", json!({ "project": ".", "condition": "failing" })),
        ("operation_duration_seconds_sum", json!({ "provider": "flaky", "operation": "read" })),
        ("traps_total", json!({ "provider": "flaky" })),
        ("timeouts_total", json!({ "provider": "flaky" })),
        ("fuel_total", json!({ "provider": "local" })),
    ] {
        let sample = samples.iter().find(|sample| sample.0 == format!("bulkhead_{name}") && sample.1 == labels);
        assert!(sample.is_some_and(|sample| sample.2 > 0.0), "{name} {labels}: {sample:?}");
    }
    assert!(samples.contains(&("bulkhead_traps_total".into(), json!({ "provider": "local" }), 0.0)));
}

#[test]
fn it_is_healthy_at_once_and_ready_after_a_pass() {
    let (project, server) = rest_project(&object("things", "a", "1"));
    let (answer, reconciler) = (server.delay("POST /things"), Reconciler::start(&project, QUICK));
    server.wait_for("POST /things");
    assert_eq!(reconciler.request("GET /healthz"), (200, "ok\n".into()));
    assert_eq!(reconciler.request("GET /readyz"), (503, ".: no pass has ended yet\n".into()));
    answer.open();
    reconciler.wait_for_sync();
    assert_eq!(reconciler.request("GET /readyz?verbose"), (200, "ok\n".into()));
    let in_sync = json!({
        "in_sync": true, "condition": "in_sync", "action": null, "reason": null,
        "failures": 0, "last_error": null, "next_try": null,
    });
    assert_eq!(reconciler.resource("restapi_object.a"), in_sync);
}

#[test]
fn bad_clients_harm_nobody() {
    let (reconciler, _project, server) = running(&object("things", "a", "1"), "");
    let mut clients: Vec<_> = (0..20).map(|_| TcpStream::connect(&reconciler.address).unwrap()).collect();
    clients[0].write_all(b"\x00\xff\r\n\r\n").unwrap();
    clients[1].write_all(b"GET /status HTTP/1.1\r\nhost").unwrap();
    assert_eq!(["GET /", "POST /status", "HEAD /healthz"].map(|line| reconciler.request(line).0), [404, 405, 200]);
    assert_repairs(&reconciler, &server, "/things/a");
    reconciler.stop();
}

#[test]
fn no_sensitive_value_is_logged_or_served() {
    let secret = "variable \"secret\" {\ndefault = \"the-canary\"\nsensitive = true\n}\n";
    let (reconciler, project, server) = running(&format!("{secret}{}", object("things", "a", "var.secret")), "");
    assert_repairs(&reconciler, &server, "/things/a");
    server.intercept(|request| (request.method == "PUT").then(|| Response::new(400, &request.body)));
    server.edit("/things/a", |object| object["size"] = json!(2));
    wait_for_condition(&reconciler, "a", "failing");
    project.edit("main.tf", "\"the-canary\"", "\"the-canary\" oops");
    reconciler.wait_for("load_failed", 1);
    assert!(!reconciler.status().to_string().contains("canary"));
    reconciler.stop().never_shows("canary");
    assert!(!project.read("terraform.tfstate.report").contains("canary"));
}
