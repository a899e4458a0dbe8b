//! Signals and closed pipes end a run promptly, with the state whole and the lock free.

use std::process::Command;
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
    let bulkhead = project.command("apply");
    let mut env = Command::new("env");
    env.env_clear().envs(bulkhead.get_envs().filter_map(|(name, value)| Some((name, value?))));
    env.current_dir(project.path("")).arg(format!("--{disposition}-signal=HUP"));
    let apply = Process::start(env.arg(bulkhead.get_program()).args(bulkhead.get_args()));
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

/// An apply of three objects in a row, told to stop while the server sits on the second.
fn stopping_with_a_write_in_flight() -> (Project, Server, Process) {
    let (project, server) = rest_project(
        r#"
        resource "restapi_object" "done" {
          path = "/things"
          data = "{}"
        }
        resource "restapi_object" "stuck" {
          path = "/silent"
          data = jsonencode({ after = restapi_object.done.id })
        }
        resource "restapi_object" "never" {
          path = "/things"
          data = jsonencode({ after = restapi_object.stuck.id })
        }
        "#,
    );
    let apply = project.start(APPLY);
    server.wait_for("POST /silent");
    apply.signal(Signal::SIGINT);
    (project, server, apply)
}

#[track_caller]
fn assert_only_the_first_was_made(project: &Project, server: &Server, apply: Finished) {
    apply
        .prints("Apply interrupted. Resources: 1 added")
        .prints("restapi_object.stuck (create): pending")
        .prints("restapi_object.never (create): not started");
    assert_eq!(writes(server), ["POST /things", "POST /silent"]);
    assert_eq!(addresses(project), ["restapi_object.done"]);
    project.run("plan -refresh=false").exits(1).reports("may have created it").never_shows("locked");
}

#[test]
fn a_write_in_flight_gets_its_grace_even_if_the_signal_is_delivered_twice() {
    let (project, server, mut apply) = stopping_with_a_write_in_flight();
    let signalled = Instant::now();
    apply.signal(Signal::SIGTERM);
    let finished = apply.finish().exits(1).reports("Stopping.");
    assert!((4..15).contains(&signalled.elapsed().as_secs()), "took {:?}", signalled.elapsed());
    assert_only_the_first_was_made(&project, &server, finished);
}

#[test]
fn a_second_signal_abandons_a_write_and_what_was_done_is_saved() {
    let (project, server, mut apply) = stopping_with_a_write_in_flight();
    apply.wait_for("Stopping.");
    // Any sooner, and the two signals would count as one.
    thread::sleep(Duration::from_millis(250));
    assert_only_the_first_was_made(&project, &server, interrupt(&mut apply, Signal::SIGINT));
}

#[test]
fn a_wait_for_the_lock_ends_with_a_signal_or_with_the_lock() {
    let project = project(ONE_FILE);
    let mut holder = at_the_prompt(&project, "default");
    let [mut impatient, mut patient] = [(); 2].map(|()| project.start("plan -lock-timeout=5m -detailed-exitcode"));
    impatient.wait_for("Waiting for the state lock, held by ");
    patient.wait_for("Waiting for the state lock, held by ");
    interrupt(&mut impatient, Signal::SIGINT);

    holder.send("yes\n");
    holder.finish().exits(0);
    patient.finish().exits(0).prints("No changes.");
}

#[test]
fn the_lock_dies_with_a_killed_holder() {
    let project = project(ONE_FILE);
    let mut holder = at_the_prompt(&project, "default");
    holder.signal(Signal::SIGKILL);
    holder.finish();
    project.run(APPLY).exits(0);
}

#[test]
fn a_signal_while_compiling_ends_the_run_before_the_lock() {
    let project = project(ONE_FILE);
    let mut command = project.command(APPLY);
    let mut apply = Process::start(command.env("XDG_CACHE_HOME", project.path("../cold")).env("TF_LOG", "debug"));
    apply.wait_for("loading a provider");
    interrupt(&mut apply, Signal::SIGINT);
    assert_eq!(project.list(""), ["main.tf"]);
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
