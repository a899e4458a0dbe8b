//! What a pass does, what it holds back, and how the command ends.

use std::fs;
use std::os::unix::fs::MetadataExt;

use bulkhead_tests::Process;

use super::*;

#[test]
fn it_creates_and_then_repairs_what_is_changed_or_deleted() {
    let (reconciler, _project, server) = running(&object("things", "a", "1"), "");
    assert_repairs(&reconciler, &server, "/things/a");
    assert_eq!(reconciler.wait_for("drift", 1)["resource"], "restapi_object.a");
    server.remove("/things/a");
    reconciler.wait_for("changed", 3);
    assert_eq!(size(&server, "/things/a"), 1);
    let actions: Vec<_> = reconciler.events("changed").iter().map(|event| event["action"].clone()).collect();
    assert_eq!(actions, ["create", "update", "create"]);
    assert_eq!(reconciler.metric("bulkhead_drift_total", ""), 2.0);
    reconciler.stop();
}

#[test]
fn at_rest_it_writes_to_no_api_and_leaves_the_state_alone() {
    let rest =
        "data \"local_file\" \"own\" {\nfilename = \"main.tf\"\n}\noutput \"id\" {\nvalue = restapi_object.a.id\n}\n";
    let (reconciler, project, server) = running(&[&object("things", "a", "1"), ONE_FILE, rest].concat(), "");
    let stamp = |name| fs::metadata(project.path(name)).map(|it| (it.ino(), it.ctime(), it.ctime_nsec())).unwrap();
    reconciler.wait_for_passes(1);
    let before = ["terraform.tfstate", "motd.txt"].map(stamp);
    reconciler.wait_for_passes(10);
    assert_eq!(["terraform.tfstate", "motd.txt"].map(stamp), before);
    let requests = server.take_requests();
    assert!(requests.len() >= 10 && requests.iter().all(|request| request.method == "GET"));
    project.run("output -raw id").exits(0).prints("a");
}

#[test]
fn people_can_apply_between_passes_and_it_waits_for_them() {
    let (project, server) =
        rest_project(&format!("variable \"n\" {{\ndefault = 1\n}}\n{}", object("things", "a", "var.n")));
    let reconciler = Reconciler::start(&project, QUICK);
    reconciler.wait_for_sync();
    let mut apply = project.start("apply -var n=2 -lock-timeout=2m");
    apply.wait_for("Apply these changes?");
    reconciler.wait_for("locked", reconciler.events("locked").len() + 3);
    server.take_requests();
    apply.send("yes\n");
    apply.finish().exits(0);
    reconciler.wait_for("changed", 2);
    assert_eq!((writes(&server).len(), size(&server, "/things/a")), (2, json!(1)));
}

#[test]
fn deletes_and_replacements_wait_for_allow_destroy() {
    let kept = object("things", "kept", "1");
    let (reconciler, project, server) = running(&[&kept, &object("things", "gone", "1"), ONE_FILE].concat(), "");
    project.write("main.tf", kept + &ONE_FILE.replace("hello", "bye"));
    assert_eq!(wait_for_condition(&reconciler, "gone", "held_back")["action"], "delete");
    assert_repairs(&reconciler, &server, "/things/kept");
    reconciler.wait_for_passes(2);

    let file = reconciler.resource("local_file.motd");
    assert_eq!(
        [&file["condition"], &file["action"], &file["in_sync"]],
        [&json!("held_back"), &json!("replace"), &json!(false)]
    );
    assert_eq!((project.read("motd.txt"), writes(&server)), ("hello".into(), vec!["PUT /things/kept".into()]));
    assert_eq!(reconciler.events("held_back").len(), 2, "each is said once");
    reconciler.stop();

    Reconciler::start(&project, "-allow-destroy").wait_for_sync();
    assert_eq!((project.read("motd.txt"), server.object("/things/gone")), ("bye".into(), None));
}

#[test]
fn prevent_destroy_holds_under_allow_destroy() {
    let guarded = ONE_FILE.replace('}', "lifecycle {\nprevent_destroy = true\n}\n}");
    let (reconciler, project, server) = running(&(guarded + &object("things", "a", "1")), "-allow-destroy");
    project.edit("main.tf", "hello", "bye");
    assert_holds(&reconciler.wait_for("failing", 1)["message"], "prevent_destroy");
    assert_repairs(&reconciler, &server, "/things/a");
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn an_observer_reports_and_changes_nothing() {
    let (project, server) = rest_project(&object("things", "a", "1"));
    project.run(APPLY).exits(0);
    project.write("more.tf", object("things", "b", "1"));
    let state = project.read("terraform.tfstate");
    server.edit("/things/a", |object| object["size"] = json!(2));
    server.take_requests();

    let reconciler = Reconciler::start(&project, &format!("{QUICK} -observe"));
    assert_eq!(wait_for_condition(&reconciler, "a", "differs")["action"], "update");
    assert_eq!(wait_for_condition(&reconciler, "b", "differs")["action"], "create");
    reconciler.wait_for_passes(3);
    assert_eq!(reconciler.metric("bulkhead_drift_total", ""), 1.0);
    server.edit("/things/a", |object| object["size"] = json!(1));
    wait_for_condition(&reconciler, "a", "in_sync");
    reconciler.stop();
    assert_eq!((writes(&server), project.read("terraform.tfstate")), (vec![], state));
}

#[test]
fn moves_and_imports_are_made_once() {
    let (reconciler, project, server) = running(&object("things", "a", "1"), "");
    server.put("/things/b", json!({ "id": "b", "size": 1 }));
    let moved = "moved {\nfrom = restapi_object.a\nto = restapi_object.z\n}\n";
    let import = "import {\nto = restapi_object.b\nid = \"/things/b\"\n}\n";
    let renamed = object("things", "a", "1").replacen("\"a\" {", "\"z\" {", 1);
    project.write("main.tf", [&renamed, &object("things", "b", "1"), moved, import].concat());
    wait_for_condition(&reconciler, "z", "in_sync");
    reconciler.wait_for_passes(3);
    assert_eq!(reconciler.events("changed").len(), 3);
    reconciler.stop();
    assert_eq!(addresses(&project), ["restapi_object.b", "restapi_object.z"]);
    assert!(writes(&server).iter().all(|line| line == "PUT /things/b"));
}

#[test]
fn a_state_that_disappears_is_not_taken_for_a_fresh_start() {
    let (reconciler, project, server) =
        running("resource \"restapi_object\" \"it\" {\npath = \"/things\"\ndata = \"{}\"\n}\n", "");
    // The lock keeps a pass from writing it again.
    let mut holder = project.start("destroy -lock-timeout=2m");
    holder.wait_for("Destroy all of this?");
    fs::rename(project.path("terraform.tfstate"), project.path("away")).unwrap();
    holder.send("no\n");
    holder.finish();
    assert_holds(&reconciler.wait_for("diagnostic", 1)["message"], "is empty or missing");
    reconciler.wait_for("pass_failed", 3);
    fs::rename(project.path("away"), project.path("terraform.tfstate")).unwrap();
    reconciler.wait_for_sync();
    assert_eq!(writes(&server), [""; 0]);
}

#[test]
fn sigterm_lets_a_write_finish_records_it_and_frees_the_lock() {
    let (project, server) = rest_project(&object("things", "a", "1"));
    let (answer, mut reconciler) = (server.delay("POST /things"), Reconciler::start(&project, QUICK));
    server.wait_for("POST /things");
    reconciler.process.signal(Signal::SIGTERM);
    reconciler.wait_until("it to stop", || reconciler.request("GET /readyz") == (503, "stopping\n".into()));
    answer.open();
    reconciler.process.finish().exits(0).prints(r#""event":"stopped""#);
    project.run(PLAN).exits(0);
}

#[test]
fn sigterm_ends_a_rest_and_a_silent_read_at_once() {
    let (project, server) = rest_project(&object("things", "a", "1"));
    let resting = Reconciler::start(&project, "-interval=1h");
    resting.wait_for_sync();
    resting.stop();
    project.write("bulkhead.toml", "[providers.restapi]\nlimits = { idle_timeout = \"1h\", read_timeout = \"1h\" }\n");
    server.silence("/things");
    let reading = Reconciler::start(&project, "-interval=1h");
    server.wait_for_hanging(1);
    reading.stop();
}

#[test]
fn people_get_a_line_for_each_piece_of_news_and_none_at_rest() {
    let (project, server) = rest_project(&object("things", "a", "1"));
    let mut process = project.start(&format!("reconcile {QUICK}"));
    process.wait_for("1 in sync");
    server.edit("/things/a", |object| object["size"] = json!(2));
    process.wait_for("updated");
    for _ in 0..3 {
        server.take_requests();
        server.wait_for("GET /things/a");
    }
    process.signal(Signal::SIGTERM);
    let mut finished = process.finish();
    finished.stderr = finished.stderr.lines().map(|line| format!("{}\n", line.split_once("Z ").unwrap().1)).collect();
    snapshot("reconcile", &finished);
}

#[test]
fn a_terminal_has_a_live_summary() {
    let (project, server) = rest_project(&(object("things", "a", "1") + &object("others", "b", "1")));
    let mut process = Process::start_on_terminal(project.command(&format!("reconcile {QUICK}")));
    process.wait_for("1 of 1 project in sync");
    server.intercept(|request| request.path.starts_with("/others").then(|| Response::new(403, "")));
    process.wait_for("0 of 1 project in sync");
    process.wait_for("1 in sync, 1 failing");
    process.signal(Signal::SIGINT);
    assert!(process.finish().exits(0).stdout.ends_with("\r\u{1b}[J"), "the summary is erased");
}

#[test]
fn what_cannot_work_is_refused_at_the_start() {
    let project = project(ONE_FILE);
    for name in ["one", "two"] {
        project
            .write(format!("{name}/main.tf"), "terraform {\nbackend \"local\" {\npath = \"../shared.tfstate\"\n}\n}\n");
    }
    project.write("empty/notes.txt", "");
    for (arguments, error) in [
        (". ./", "are the same directory"),
        ("one two", "both keep their state in"),
        ("absent", "cannot work in"),
        ("empty", "there are no .tf files"),
        ("-interval=0s", "between 100ms and 7d"),
        ("-observe -allow-destroy", "cannot be used with"),
        ("-listen=9090", "cannot listen on `9090`"),
        ("-var-file=/dev/null", "is not a regular file"),
    ] {
        project.run(&format!("reconcile {arguments}")).exits(1).reports(error);
    }
    assert!(!project.path("motd.txt").exists());
}
