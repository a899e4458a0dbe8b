//! What a check leaves alone, and what it leaves behind.

use std::thread;
use std::time::Duration;

use bulkhead_tests::{Response, Signal};

use super::*;
use crate::support::{APPLY, writes};

#[test]
fn the_examples_backend_is_never_used() {
    let ((project, server), backend) = (planted("none", THING), Server::start());
    project.write("backend.tf", format!("terraform {{\n  backend \"http\" {{ address = {:?} }}\n}}\n", backend.url()));
    let files = project.list("");
    check(&project).exits(0);
    assert!(!writes(&server).is_empty());
    assert!(backend.take_requests().is_empty());
    assert_eq!(project.list(""), files);
}

#[test]
fn a_provider_is_loaded_once() {
    let (project, _server) = planted("none", THING);
    let log = Process::start(command(&project).env("TF_LOG", "trace")).finish().exits(0).stderr;
    assert_eq!(log.lines().filter(|line| line.contains("describe") && line.contains("instantiating")).count(), 1);
}

#[test]
fn an_example_that_would_cost_the_user_an_object_is_refused() {
    let (project, server) = planted("none", THING);
    project.run(APPLY).exits(0);
    let state = project.read("terraform.tfstate");
    server.take_requests();
    check(&project).exits(1).reports("the example has been applied").reports(" destroy");
    assert_eq!(project.read("terraform.tfstate"), state);

    fs::remove_file(project.path("terraform.tfstate")).unwrap();
    project.write("import.tf", "import {\n  to = planted_thing.it\n  id = \"1\"\n}\n");
    check(&project).exits(1).reports("the example imports this object");

    project.write("import.tf", "").edit("main.tf", "text = var.text", "text = 1\nlifecycle { prevent_destroy = true }");
    check(&project).exits(1).reports("cannot clean up a resource with `prevent_destroy`");
    assert!(writes(&server).is_empty());
}

#[test]
fn an_example_with_nothing_to_check_does_not_pass() {
    let (project, _server) = planted("none", "");
    check(&project).exits(1).reports("the example has no resource");
    project.write("main.tf", THING).write("update.tfvars", "text = \"one\"\n");
    check(&project).exits(1).reports("update.tfvars changes no object");
    project.run("plugin check ../home").exits(1).reports("there are no .tf files");
    project.run("plugin check").exits(1).reports("is not in a provider's folder").reports("plugin check DIR");
}

#[test]
fn an_interrupt_sees_a_create_through_and_deletes_its_object() {
    let (project, server) = planted("none", THING);
    let gate = server.delay("POST /things");
    let mut process = Process::start(&mut command(&project));
    process.wait_for("This check makes real objects");
    server.wait_for("POST /things");
    process.signal(Signal::SIGINT);
    process.wait_for("Stopping, and deleting");
    gate.open();
    process.finish().exits(1).prints("Interrupted. Nothing is left behind.").never_shows("FAIL");
    assert_eq!(writes(&server), ["POST /things", "DELETE /things/1"]);
    assert!(project.list("../tmp").is_empty());
}

#[test]
fn an_interrupt_among_the_faults_leaves_nothing() {
    let (project, server) = planted("none", THING);
    let gate = server.delay("PUT /things/3");
    let mut process = Process::start(&mut command(&project));
    server.wait_for("PUT /things/3");
    process.signal(Signal::SIGINT);
    process.wait_for("Stopping, and deleting");
    gate.open();
    process.finish().exits(1).prints("second delete").prints("Interrupted. Nothing is left behind.");
    assert_eq!(server.objects("/things").len(), 0);
}

#[test]
fn a_second_interrupt_gives_up_and_names_what_is_left() {
    let (project, server) = planted("none", THING);
    let _gate = server.delay("POST /things");
    let mut process = Process::start(&mut command(&project));
    server.wait_for("POST /things");
    process.signal(Signal::SIGINT);
    process.wait_for("Interrupt again");
    // Signals within 200 ms count as one.
    thread::sleep(Duration::from_millis(300));
    process.signal(Signal::SIGINT);
    process.finish().exits(1).reports("planted_thing.it, if its create went through");
}

#[test]
fn an_object_that_cannot_be_deleted_is_named_and_its_state_kept() {
    let (project, server) = planted("none", THING);
    server.intercept(|request| (request.method == "DELETE").then(|| Response::new(403, "not yours")));
    let failed = check(&project).exits(1).prints("FAIL  delete").reports("could not remove all that it made");
    let kept = project.list("../tmp").concat();
    failed.reports(r#"planted_thing.it with the id "1""#).reports(&format!("{kept} have their attributes"));
    assert!(project.read(&format!("../tmp/{kept}/terraform.tfstate")).contains(r#""two""#));
}
