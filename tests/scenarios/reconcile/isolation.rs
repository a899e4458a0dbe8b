//! A resource that fails or is slow holds up only what depends on it.

use std::thread;
use std::time::Duration;

use super::*;

/// `bad` and its dependent in `/others`, and `good` in `/things`.
fn three() -> String {
    let dependent = object("dependents", "dependent", "restapi_object.bad.id");
    [object("others", "bad", "1"), dependent, object("things", "good", "1")].concat()
}

#[test]
fn a_failing_resource_backs_off_by_itself_and_recovers() {
    let (reconciler, _project, server) = running(&three(), "");
    server.intercept(|request| request.path.starts_with("/others").then(|| Response::new(403, "no entry")));
    reconciler.wait_for("failing", 6);
    let bad = reconciler.resource("restapi_object.bad");
    assert_holds(&bad["last_error"]["message"], "403");
    assert!(bad["next_try"].as_str() > bad["last_error"]["at"].as_str(), "{bad}");
    assert_eq!(wait_for_condition(&reconciler, "dependent", "waiting")["in_sync"], false);
    assert_repairs(&reconciler, &server, "/things/good");

    let requests = server.take_requests();
    let reads = |path| requests.iter().filter(|request| request.path == path).count();
    assert!(reads("/others/bad") < reads("/things/good"), "it was tried in every pass");

    server.behave();
    reconciler.wait_for_sync();
    let bad = reconciler.resource("restapi_object.bad");
    assert_eq!([&bad["failures"], &bad["next_try"]], [&json!(0), &Json::Null]);
    assert_holds(&bad["last_error"]["message"], "403");
}

#[test]
fn one_failing_instance_leaves_its_siblings_dependents_alone() {
    let main = r#"
        resource "restapi_object" "base" {
          count = 2
          path  = "/bases"
          data  = jsonencode({ id = "b${count.index}" })
        }
        resource "restapi_object" "top" {
          count = 2
          path  = "/tops"
          data  = jsonencode({ id = "t${count.index}", size = restapi_object.base[count.index].id })
        }
    "#;
    let (reconciler, _project, server) = running(main, "-allow-destroy");
    server.intercept(|request| (request.path == "/bases/b0").then(|| Response::new(403, "")));
    wait_for_condition(&reconciler, "top[0]", "waiting");
    assert_repairs(&reconciler, &server, "/tops/t1");
    assert_eq!(writes(&server), ["PUT /tops/t1"]);
}

#[test]
fn a_read_that_hangs_does_not_hold_up_the_others() {
    let (project, server) = rest_project(&three());
    project.write("bulkhead.toml", "[providers.restapi]\nlimits = { idle_timeout = \"1h\", read_timeout = \"1h\" }\n");
    let reconciler = Reconciler::start(&project, QUICK);
    reconciler.wait_for_sync();
    server.silence("/others");
    server.wait_for_hanging(1);
    (0..3).for_each(|_| assert_repairs(&reconciler, &server, "/things/good"));
    server.behave();
    assert_repairs(&reconciler, &server, "/others/bad");
    reconciler.stop();
}

#[test]
fn a_server_that_is_only_busy_is_not_asked_twice() {
    let main = "resource \"restapi_object\" \"all\" {\ncount = 30\npath = \"/things\"\ndata = \"{}\"\n}\n";
    let (project, server) = rest_project(main);
    project.run(APPLY).exits(0);
    // It answers one at a time, so most reads take longer than the interval.
    server.intercept(|_| {
        thread::sleep(Duration::from_millis(100));
        None
    });
    server.take_requests();
    let reconciler = Reconciler::start(&project, "-interval=1s");
    reconciler.wait_for("pass_ended", 1);
    let passes = reconciler.stop().stdout.matches("pass_began").count();
    assert!((30..=30 * passes).contains(&server.take_requests().len()));
}

#[test]
fn a_create_that_hangs_does_not_hold_up_the_others_and_is_sent_once() {
    let (project, server) = rest_project(&three());
    project.write("bulkhead.toml", "[providers.restapi]\nlimits = { idle_timeout = \"1h\" }\n");
    let (answer, reconciler) = (server.delay("POST /others"), Reconciler::start(&project, QUICK));
    wait_for_condition(&reconciler, "good", "in_sync");
    (0..3).for_each(|_| assert_repairs(&reconciler, &server, "/things/good"));
    assert_eq!(wait_for_condition(&reconciler, "bad", "working")["action"], "create");

    answer.open();
    reconciler.wait_for_sync();
    reconciler.stop();
    let mut creates: Vec<_> = writes(&server).into_iter().filter(|line| line.starts_with("POST")).collect();
    creates.sort();
    assert_eq!(creates, ["POST /dependents", "POST /others", "POST /things"]);
    project.run(PLAN).exits(0);
}

#[test]
fn a_broken_project_does_not_hold_up_another() {
    let project = project("");
    project.write("good/main.tf", ONE_FILE).write("bad/main.tf", "resource {");
    let reconciler = Reconciler::start(&project, &format!("{QUICK} bad good"));
    reconciler.wait_for("pass_ended", 1);
    assert_eq!(project.read("good/motd.txt"), "hello");
    assert_eq!(reconciler.request("GET /readyz"), (503, "bad: no valid configuration has been loaded\n".into()));

    project.write("bad/main.tf", ONE_FILE);
    reconciler.wait_for_sync();
    assert_eq!(reconciler.request("GET /readyz").0, 200);
}
