//! Whatever a Go provider does wrong costs one operation.

use bulkhead_tests::{Listener, Response, Signal};
use serde_json::json;

use crate::support::*;

/// Applies a faulty create among healthy ones, which must all succeed and leave the lock free. Returns the errors.
#[track_caller]
fn contain(kind: Kind, action: &str, argument: &str, policy: &str) -> bulkhead_tests::Finished {
    let healthy = "resource \"things_thing\" \"healthy\" {\n  count = 3\n  name = \"n${count.index}\"\n}\n";
    let (project, server) = project(kind, healthy, policy);
    project.write("faulty.tf", probe("resource", "a_fault", action, &argument.replace("SERVER", &server.url())));
    let failed = project.run(APPLY).exits(1).reports("things_probe.a_fault");
    assert_eq!(addresses(&project).len(), 3, "{failed}");
    project.write("faulty.tf", "");
    project.run(PLAN).exits(0);
    failed
}

#[test]
fn a_panic_shows_its_message_and_stack() {
    for kind in KINDS {
        for action in ["panic", "panic_elsewhere"] {
            contain(kind, action, "out of cheese", "")
                .reports("the provider panicked during create: out of cheese")
                .reports("api.explode")
                .reports("api/probes.go:");
        }
    }
}

#[test]
fn a_fatal_error_and_an_exit_are_named() {
    for kind in KINDS {
        contain(kind, "fatal", "", "").reports("fatal error: sync: unlock of unlocked mutex").reports("api/probes.go:");
        contain(kind, "exit", "last words", "")
            .reports("exited with status 1")
            .reports("last words")
            .never_shows("hidden-by-debugging");
    }
}

#[test]
fn endless_work_meets_a_limit() {
    for kind in KINDS {
        contain(kind, "spin", "", "limits.fuel = 2_000_000_000")
            .reports("the provider's computation is over the limit");
        contain(kind, "hoard", "", "").reports("the provider's memory is over the limit of 256 MiB");
        contain(kind, "recurse", "", "").reports("overflowed its stack");
    }
    contain(Kind::Sdk, "spin", "", "limits.write_timeout = \"5s\"\nlimits.fuel = 9_000_000_000_000")
        .reports("the create did not finish in 5s")
        .reports("It was computing.");
}

#[test]
fn a_deadlock_is_found_or_meets_the_deadline() {
    contain(Kind::Framework, "deadlock", "", "").reports("deadlock!").reports("api/probes.go:");
    contain(Kind::Mux, "deadlock", "", "").reports("deadlock!");
    // SDKv2 always has the timer of its own timeout running.
    contain(Kind::Sdk, "deadlock", "", "limits.write_timeout = \"5s\"").reports("`limits.write_timeout`");
}

#[test]
fn a_silent_server_is_named() {
    let silent = Listener::silent();
    let address = format!("127.0.0.1:{}", silent.port());
    let policy = format!("allow.net = [\"http://{address}\", \"tcp://{address}\"]\nlimits.idle_timeout = \"3s\"");
    for kind in KINDS {
        contain(kind, "get", &format!("http://{address}/"), &policy)
            .reports(&format!("http://{address} sent nothing for 3s"));
    }
    // The provider's own error does not say which server it was.
    let project = ungranted_project(Kind::Sdk, &probe("data", "it", "echo", &address), &policy);
    project.run("plan").exits(1).reports("run out of servers").reports(&format!("tcp://{address} sent nothing for 3s"));
}

#[test]
fn debugging_output_meets_no_limit() {
    let (project, _server) = project(Kind::Sdk, &probing("chatter", ""), "");
    assert_eq!(result_of(&project), "done");
}

#[track_caller]
fn assert_is_tainted(project: &bulkhead_tests::Project) {
    let instance = &project.state()["resources"][0]["instances"][0];
    assert_eq!((&instance["attributes"]["id"], &instance["status"]), (&json!("1"), &json!("tainted")));
}

#[test]
fn a_create_that_is_interrupted_while_it_polls_keeps_its_id() {
    for kind in KINDS {
        let (project, server) = project(kind, ONE_THING, "");
        server.intercept(|request| (request.method == "GET").then(|| Response::json(200, &json!({ "busy": true }))));
        let mut apply = project.start(APPLY);
        server.wait_for("GET /things/1");
        apply.signal(Signal::SIGINT);
        apply.finish().exits(1).reports("interrupted").never_shows("may exist");
        assert_is_tainted(&project);
        assert_eq!(server.take_requests().len(), 2, "nothing is sent after the interrupt");
    }
}

#[test]
fn a_create_that_is_interrupted_in_flight_gets_its_answer() {
    for kind in KINDS {
        let (project, server) = project(kind, ONE_THING, "");
        let gate = server.delay("POST /things");
        let mut apply = project.start(APPLY);
        server.wait_for("POST /things");
        apply.signal(Signal::SIGINT);
        apply.wait_for("Stopping.");
        gate.open();
        apply.finish().exits(1).reports("interrupted");
        assert_is_tainted(&project);
        assert_eq!(server.take_requests().len(), 1);
    }
}

#[test]
fn a_create_that_meets_its_deadline_keeps_its_id_and_names_the_limit() {
    let (project, server) = project(Kind::Sdk, ONE_THING, "limits.write_timeout = \"4s\"");
    server.silence("/things/1");
    project.run(APPLY).exits(1).reports("the create did not finish in 4s").reports("`limits.write_timeout`");
    assert_is_tainted(&project);
}

#[test]
fn a_timeouts_block_is_the_providers_own() {
    let (project, server) = project(Kind::Sdk, &ONE_THING.replace('}', "  timeouts { create = \"4s\" }\n}"), "");
    server.silence("/things/1");
    project.run(APPLY).exits(1).reports("context deadline exceeded");
    assert_is_tainted(&project);
}

#[test]
fn a_create_that_was_killed_is_on_the_record() {
    let (project, server) = project(Kind::Framework, ONE_THING, "");
    let _gate = server.delay("POST /things");
    let mut apply = project.start(APPLY);
    server.wait_for("POST /things");
    apply.signal(Signal::SIGKILL);
    apply.finish();
    server.behave();
    project.run(APPLY).exits(1).reports("things_thing.it");
    assert_eq!(server.objects("/things").len(), 1);
}
