//! Replacements, triggers, moves and repeated creates, while something is slow or failing.

use std::thread;
use std::time::Duration;

use super::*;

/// `/others/b`, with this in its body too.
fn dependent(size: &str, rest: &str) -> String {
    object("others", "b", size).replace("\n}\n", &format!("\n{rest}\n}}\n"))
}

const TRIGGERED: &str = "lifecycle {\nreplace_triggered_by = [restapi_object.a]\n}";

/// Makes every read of `path` take longer than a first round waits.
fn slow_down(server: &Server, path: &'static str) {
    server.intercept(move |request| {
        if request.method == "GET" && request.path == path {
            thread::sleep(Duration::from_millis(1200));
        }
        None
    });
}

/// A project that has been applied, and in which `a` is now to be updated, and so `b` to be replaced.
fn triggered() -> (Project, Server) {
    let (project, server) = rest_project(&(object("things", "a", "1") + &dependent("0", TRIGGERED)));
    project.run(APPLY).exits(0);
    project.edit("main.tf", "size = 1", "size = 2");
    server.take_requests();
    (project, server)
}

const UPDATE_AND_REPLACE: [&str; 3] = ["DELETE /others/b", "PUT /things/a", "POST /others"];

#[test]
fn a_trigger_that_is_slow_to_read_still_replaces() {
    let (project, server) = triggered();
    let answer = server.delay("GET /things/a");
    let reconciler = Reconciler::start(&project, &format!("{QUICK} -allow-destroy"));
    wait_for_condition(&reconciler, "a", "working");
    answer.open();
    reconciler.wait_for_sync();
    assert_eq!(writes(&server), UPDATE_AND_REPLACE);
}

#[test]
fn a_trigger_waits_while_what_it_replaces_is_failing() {
    let (project, server) = triggered();
    server.intercept(|request| (request.path == "/others/b").then(|| Response::new(403, "")));
    let reconciler = Reconciler::start(&project, &format!("{QUICK} -allow-destroy"));
    reconciler.wait_for_passes(1);
    assert_eq!(writes(&server), [""; 0]);
    server.behave();
    reconciler.wait_for_sync();
    assert_eq!(writes(&server), UPDATE_AND_REPLACE);
}

#[test]
fn a_read_that_hangs_holds_up_nothing_just_because_it_has_a_trigger() {
    let (project, server) = rest_project(&(object("things", "a", "1") + &dependent("0", TRIGGERED)));
    project.write("more.tf", object("things", "c", "1"));
    project.write("bulkhead.toml", "[providers.restapi]\nlimits = { idle_timeout = \"1h\", read_timeout = \"1h\" }\n");
    let reconciler = Reconciler::start(&project, &format!("{QUICK} -allow-destroy"));
    reconciler.wait_for_sync();
    server.silence("/others");
    server.wait_for_hanging(1);
    (0..2).for_each(|_| assert_repairs(&reconciler, &server, "/things/c"));
}

#[test]
fn a_replacement_is_made_though_its_dependent_is_always_slow() {
    for lifecycle in ["", "lifecycle {\ncreate_before_destroy = true\n}\n"] {
        let main = format!("resource \"terraform_data\" \"a\" {{\ntriggers_replace = 1\n{lifecycle}}}\n");
        let (project, server) = rest_project(&(main + &dependent("terraform_data.a.triggers_replace", "")));
        project.run(APPLY).exits(0);
        project.edit("main.tf", "triggers_replace = 1", "triggers_replace = 2");
        slow_down(&server, "/others/b");
        Reconciler::start(&project, &format!("{QUICK} -allow-destroy")).wait_for_sync();
        assert_eq!(size(&server, "/others/b"), 2);
    }
}

#[test]
fn a_delete_that_is_held_back_does_not_starve_a_slow_dependent() {
    let main = "resource \"terraform_data\" \"a\" {\ncount = 2\n}\n";
    let (project, server) = rest_project(&format!("{main}{}", dependent("1", "depends_on = [terraform_data.a]")));
    project.run(APPLY).exits(0);
    project.edit("main.tf", "count = 2", "count = 1");
    slow_down(&server, "/others/b");
    wait_for_condition(&Reconciler::start(&project, QUICK), "b", "in_sync");
}

#[test]
fn a_move_that_becomes_possible_during_a_pass_loses_no_record() {
    let slow = object("things", "slow", "1");
    let (project, server) = rest_project(&(object("things", "a", "1") + &slow));
    project.run(APPLY).exits(0);
    // Once it is there, `b[0]` is implied to move to `b`.
    let moved = "moved {\nfrom = restapi_object.a\nto = restapi_object.b[0]\n}\n";
    let unnamed = "resource \"restapi_object\" \"new\" {\npath = \"/news\"\ndata = \"{}\"\n}\n";
    project.write("main.tf", [&slow, &dependent("restapi_object.slow.id", ""), moved, unnamed].concat());
    let (answer, reconciler) = (server.delay("GET /things/slow"), Reconciler::start(&project, "-interval=1s"));
    wait_for_condition(&reconciler, "new", "in_sync");
    answer.open();
    reconciler.wait_for("pass_ended", 2);
    assert_eq!(server.objects("/news").len(), 1);
}

#[test]
fn objects_that_cannot_be_read_back_do_not_pile_up() {
    let (project, server) =
        rest_project("resource \"restapi_object\" \"it\" {\npath = \"/things\"\ndata = \"{}\"\n}\n");
    server.intercept(|request| request.path.starts_with("/things/").then(|| Response::new(404, "")));
    let reconciler = Reconciler::start(&project, QUICK);
    assert_holds(&reconciler.wait_for("failing", 3)["message"], "has never shown it");
    server.behave();
    reconciler.wait_for_sync();
    assert_eq!(server.objects("/things").len(), 1);
}

#[test]
fn an_object_with_a_name_is_made_again_however_often_it_goes() {
    let (reconciler, _project, server) = running(&object("things", "a", "1"), "");
    for _ in 0..6 {
        server.remove("/things/a");
        reconciler.wait_until("the object to be back", || server.object("/things/a").is_some());
        reconciler.wait_for_passes(2);
    }
    assert_eq!(reconciler.events("failing"), [Json::Null; 0]);
}

#[test]
fn tainted_objects_do_not_pile_up() {
    let main =
        "resource \"tickets_ticket\" \"it\" {\nlabel = \"trap\"\nlifecycle {\ncreate_before_destroy = true\n}\n}\n";
    let (project, server) = (project(main), Server::start());
    add_tickets(&project, &server);
    let reconciler = Reconciler::start(&project, &format!("{QUICK} -allow-destroy"));
    assert_holds(&reconciler.wait_for("failing", 5)["message"], "3 tainted objects");
    reconciler.stop();
    assert_eq!(server.objects("/tickets").len(), 3);
    project.edit("main.tf", "trap", "fine");
    project.run(APPLY).exits(0);
    assert_eq!(server.objects("/tickets").len(), 1);
}
