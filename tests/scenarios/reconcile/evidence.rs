//! Nothing irreversible is done on thin evidence.

use std::fs;

use super::*;

#[test]
fn a_block_that_is_briefly_gone_keeps_its_object() {
    let both = object("things", "a", "1") + &object("things", "b", "1");
    let (reconciler, project, server) = running(&both, "-allow-destroy -destroy-delay=1h");
    project.write("main.tf", object("things", "a", "1"));
    assert_holds(&wait_for_condition(&reconciler, "b", "held_back")["reason"], "in case the files are half-saved");
    project.write("main.tf", both);
    wait_for_condition(&reconciler, "b", "in_sync");
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn a_block_that_stays_gone_loses_its_object_after_the_delay() {
    let both = object("things", "a", "1") + &object("things", "b", "1");
    let (reconciler, project, server) = running(&both, "-allow-destroy -destroy-delay=1s");
    project.write("main.tf", object("things", "a", "1"));
    reconciler.wait_until("the delete", || server.object("/things/b").is_none());
    assert_eq!(reconciler.events("held_back").len(), 1);
}

#[test]
fn a_file_that_has_just_changed_is_left_to_settle() {
    let (project, server) = rest_project(&object("things", "a", "file(\"size\")"));
    let reconciler = Reconciler::start(project.write("size", "large"), QUICK);
    reconciler.wait_for_sync();
    project.write("draft", "small");
    fs::rename(project.path("draft"), project.path("size")).unwrap();
    assert_holds(&reconciler.wait_for("held_back", 1)["message"], "a file that it reads has only just changed");
    reconciler.wait_until("the update", || size(&server, "/things/a") == "small");
}

#[test]
fn a_renamed_block_gets_no_second_object() {
    let (reconciler, project, server) = running(UNNAMED, "");
    project.edit("main.tf", "\"it\"", "\"new\"");
    assert_holds(&wait_for_condition(&reconciler, "new", "held_back")["reason"], "moved");
    project.write("moved.tf", "moved {\n  from = restapi_object.it\n  to = restapi_object.new\n}\n");
    wait_for_condition(&reconciler, "new", "in_sync");
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn a_server_that_undoes_each_write_is_not_fought() {
    let (reconciler, project, server) = running(&object("things", "a", "1"), "");
    server.intercept(|request| (request.method == "PUT").then(|| Response::new(200, &request.body)));
    project.edit("main.tf", "size = 1", "size = 2");
    assert_holds(&reconciler.wait_for("failing", 2)["message"], "3 times");
    assert_eq!(writes(&server), ["PUT /things/a"; 3]);

    server.behave();
    project.edit("main.tf", "size = 2", "size = 3");
    reconciler.wait_until("the next edit to be made", || size(&server, "/things/a") == 3);
}

#[test]
fn drift_alone_replaces_nothing_but_an_edit_does() {
    let main = |size| object("things", "a", size).replace("  path", "  force_new = [\"size\"]\n  path");
    let (reconciler, project, server) = running(&main("1"), "-allow-destroy -destroy-delay=0s");
    project.write("main.tf", main("2"));
    reconciler.wait_until("the replacement", || size(&server, "/things/a") == 2);
    reconciler.wait_for_passes(2);
    assert_eq!(writes(&server), ["DELETE /things/a", "POST /things"]);

    server.edit("/things/a", |object| object["size"] = json!(3));
    assert_holds(&wait_for_condition(&reconciler, "a", "held_back")["reason"], "caused only by drift");
    assert_eq!(writes(&server), [""; 0]);
}
