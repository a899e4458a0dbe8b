//! Signals and closed pipes end a run promptly, with the state whole and the lock free.

use std::time::{Duration, Instant};
use std::{io, thread};

use bulkhead_tests::{Finished, Process, Project, Server, Signal};

use crate::support::*;

/// Far below every deadline and grace period, yet enough for a busy machine.
const AT_ONCE: Duration = Duration::from_secs(3);

#[track_caller]
fn interrupt(process: &mut Process, signal: Signal) -> Finished {
    let sent = Instant::now();
    process.signal(signal);
    let finished = process.finish();
    assert!(sent.elapsed() < AT_ONCE, "took {:?}\n{finished}", sent.elapsed());
    finished.exits(1).reports("interrupted")
}

#[track_caller]
fn assert_unlocked(project: &Project) {
    assert!(!project.list("").iter().any(|name| name.ends_with(".lock.info")), "the lock was not released");
    project.run("plan -refresh=false").exits(0);
}

fn interrupt_a_read(behaviour: &str, request: &str, signal: Signal) {
    let main = format!("resource \"flaky_thing\" \"a\" {{\n  name = \"a\"\n  on_read = \"{behaviour}\"\n}}\n");
    let (project, server) = flaky_project(&main, "");
    project.run(APPLY).exits(0);
    let state = project.read("terraform.tfstate");

    let mut plan = project.start("plan");
    server.wait_for(request);
    project.run("plan -refresh=false").exits(1).reports("locked");
    interrupt(&mut plan, signal).never_shows("No changes");
    assert_unlocked(&project);
    assert_eq!(project.read("terraform.tfstate"), state);
}

#[test]
fn ctrl_c_ends_a_spinning_read() {
    interrupt_a_read("spin", "GET /spinning", Signal::SIGINT);
}

#[test]
fn ctrl_c_ends_a_waiting_read() {
    interrupt_a_read("wait", "GET /silent", Signal::SIGINT);
}

#[test]
fn sigterm_does_the_same() {
    interrupt_a_read("wait", "GET /silent", Signal::SIGTERM);
}

/// `bulkhead apply` at its prompt, started with SIGHUP ignored or not, whichever the tests have.
fn at_the_prompt(project: &Project, disposition: &str) -> Process {
    let apply = Process::start(&mut project.command_under(&["env", &format!("--{disposition}-signal=HUP")], "apply"));
    apply.wait_for("Only `yes` approves");
    apply
}

#[test]
fn every_signal_ends_the_prompt_while_stdin_stays_open() {
    let project = project(ONE_FILE);
    for signal in [Signal::SIGINT, Signal::SIGTERM, Signal::SIGHUP] {
        interrupt(&mut at_the_prompt(&project, "default"), signal);
        assert_unlocked(&project);
        assert!(!project.path("motd.txt").exists());
    }
}

#[test]
fn under_nohup_a_hangup_is_ignored() {
    let project = project(ONE_FILE);
    let mut apply = at_the_prompt(&project, "ignore");
    apply.signal(Signal::SIGHUP);
    apply.send("yes\n");
    apply.finish().exits(0);
}

/// An apply of five objects in a row, while the server sits on the third.
fn with_a_write_in_flight() -> (Project, Server, Process) {
    let block = |n| {
        let path = if n == 3 { "/silent" } else { "/things" };
        let after = if n > 1 { format!("depends_on = [restapi_object.n{}]", n - 1) } else { String::new() };
        format!("resource \"restapi_object\" \"n{n}\" {{\npath = {path:?}\ndata = \"{{}}\"\n{after}\n}}\n")
    };
    let (project, server) = rest_project(&(1..=5).map(block).collect::<String>());
    let apply = Process::start(&mut project.command_under(&["env", "--default-signal=HUP"], APPLY));
    server.wait_for("POST /silent");
    (project, server, apply)
}

#[track_caller]
fn assert_stopped_at_the_third(project: &Project, server: &Server, apply: Finished) {
    apply
        .prints("Apply interrupted. Resources: 2 added")
        .prints("restapi_object.n3 (create): pending")
        .prints("restapi_object.n4 (create): not started")
        .prints("restapi_object.n5 (create): not started");
    assert_eq!(writes(server), ["POST /things", "POST /things", "POST /silent"]);
    assert_eq!(addresses(project), ["restapi_object.n1", "restapi_object.n2"]);
    assert!(!project.list("").iter().any(|name| name.ends_with(".lock.info")), "the lock was not released");
    project.run("plan -refresh=false").exits(1).reports("may have created it").never_shows("locked");
}

/// These come 5 ms apart, and must leave the write its whole grace and no more.
fn stop_gracefully(signals: &[Signal]) {
    let (project, server, mut apply) = with_a_write_in_flight();
    let signalled = Instant::now();
    for signal in signals {
        apply.signal(*signal);
        thread::sleep(Duration::from_millis(5));
    }
    let finished = apply.finish().exits(1).reports("Stopping.");
    assert!((5..10).contains(&signalled.elapsed().as_secs()), "took {:?}", signalled.elapsed());
    assert_stopped_at_the_third(&project, &server, finished);
}

#[test]
fn a_write_in_flight_gets_its_grace_after_sigterm_a_hangup_or_a_ctrl_c_that_is_delivered_twice() {
    thread::scope(|scope| {
        for signals in [&[Signal::SIGTERM][..], &[Signal::SIGHUP], &[Signal::SIGINT, Signal::SIGINT]] {
            scope.spawn(|| stop_gracefully(signals));
        }
    });
}

#[test]
fn a_second_signal_abandons_a_write_and_what_was_done_is_saved() {
    let (project, server, mut apply) = with_a_write_in_flight();
    let signalled = Instant::now();
    apply.signal(Signal::SIGINT);
    thread::sleep(Duration::from_secs(2));
    let finished = interrupt(&mut apply, Signal::SIGINT);
    assert!(signalled.elapsed() < Duration::from_secs(5), "it waited out the grace");
    assert_stopped_at_the_third(&project, &server, finished);
}

#[test]
fn a_closed_stdout_stops_an_apply_before_it_changes_anything() {
    let project = project(ONE_FILE);
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    Process::start_with_stdout(&mut project.command(APPLY), writer).finish().exits(1).never_shows("panicked");
    assert!(!project.path("motd.txt").exists());
    assert_unlocked(&project);
}

#[test]
fn a_reader_that_stops_reading_does_not_hold_up_an_interrupt() {
    let project = project(&ONE_FILE.replace("hello", &"more than a pipe holds\\n".repeat(20_000)));
    let (mut reader, writer) = io::pipe().unwrap();
    let mut apply = Process::start_with_stdout(&mut project.command(APPLY), writer);
    io::Read::read_exact(&mut reader, &mut [0]).unwrap();
    interrupt(&mut apply, Signal::SIGINT);
    assert!(!project.path("motd.txt").exists());
    assert_unlocked(&project);
}
