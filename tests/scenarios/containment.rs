//! A provider that crashes or hangs costs one operation, and never the run.

use bulkhead_tests::{Process, Signal};

use crate::support::*;

const HUNDRED: &str = r#"
variable "trouble" {
  default = { 13 = "panic", 42 = "spin", 77 = "wait" }
}

resource "flaky_thing" "item" {
  count     = 100
  name      = "item-${count.index}"
  on_create = lookup(var.trouble, tostring(count.index), "ok")
}
"#;

/// The error about `subject`, up to the next error or warning.
#[track_caller]
fn error_about<'a>(stderr: &'a str, subject: &str) -> &'a str {
    let found = stderr.split("\nerror: ").skip(1).find(|error| error.starts_with(subject));
    found.and_then(|error| error.split("\nwarning: ").next()).unwrap_or_else(|| panic!("no {subject} in:\n{stderr}"))
}

#[test]
fn of_a_hundred_a_panic_a_spin_and_a_silent_server_each_fail_alone() {
    let (project, server) = flaky_project(HUNDRED, r#"write_timeout = "4s", idle_timeout = "1s""#);
    let run = project.run(APPLY).exits(1).prints("Apply failed. Resources: 97 added");

    assert_eq!(run.stderr.matches("\nerror: ").count(), 3, "{run}");
    let expectations = [
        ("flaky_thing.item[13]", ["panicked", "flaky_thing item-13 was told to panic"]),
        ("flaky_thing.item[42]", ["4s", "write_timeout"]),
        ("flaky_thing.item[77]", [&server.url()["http://".len()..], "idle_timeout"]),
    ]
    .map(|(subject, causes)| (subject, causes.map(str::to_owned)));
    for (subject, causes) in expectations {
        let error = error_about(&run.stderr, subject);
        assert!(causes.iter().all(|cause| error.contains(cause)) && error.contains("main.tf:5"), "{error}");
    }
    let healthy = (0..100).filter(|n| ![13, 42, 77].contains(n)).map(|n| format!("flaky_thing.item[{n}]"));
    assert_eq!(addresses(&project), healthy.collect::<Vec<_>>());

    project.edit("main.tf", r#"{ 13 = "panic", 42 = "spin", 77 = "wait" }"#, "{}");
    project.run(APPLY).exits(0).prints("3 added, 0 changed, 0 destroyed");
}

#[test]
fn a_panic_in_one_read_leaves_the_others_planned() {
    let main = r#"
        resource "flaky_thing" "bad" {
          name    = "bad"
          on_read = "panic"
        }
        resource "flaky_thing" "good" { name = "good" }
    "#;
    let (project, _server) = flaky_project(main, "");
    project.run(APPLY).exits(0);
    project.edit("main.tf", r#"name = "good""#, r#"name = "better""#);

    let run = project.run(PLAN).exits(1).prints("flaky_thing.good must be replaced").prints("Incomplete plan");
    assert!(error_about(&format!("\n{}", run.stderr), "flaky_thing.bad").contains("was told to panic"));
}

#[test]
fn a_silent_server_is_one_short_error_however_many_wait_for_it() {
    let main = r#"
        resource "flaky_thing" "item" {
          count   = 40
          name    = "item-${count.index}"
          on_read = "wait"
        }
    "#;
    let (project, server) = flaky_project(main, r#"idle_timeout = "1s""#);
    project.run(APPLY).exits(0);

    let run = project.run(PLAN).exits(1).reports(&server.url()["http://".len()..]).reports(" more");
    assert!(run.stderr.lines().count() < 30, "{run}");
}

#[test]
fn a_slow_operation_is_named_with_what_it_waits_for() {
    let main = r#"
        resource "flaky_thing" "slow" {
          name      = "slow"
          on_create = "wait"
        }
    "#;
    let (project, server) = flaky_project(main, "");
    let mut apply = project.start(APPLY);
    apply.wait_for("flaky_thing.slow: still in create after 1");
    apply.signal(Signal::SIGKILL);

    let run = apply.finish();
    let line = run.stderr.lines().find(|line| line.contains("still in create")).unwrap();
    assert!(line.contains("waiting for") && line.contains(&server.url()["http://".len()..]), "{line}");
}

/// The cap is less than one memory usually reserves.
#[test]
fn it_runs_with_too_little_address_space_for_the_pool() {
    let project = project("resource \"local_file\" \"all\" {\ncount = 100\nfilename = count.index\ncontent = \"\"\n}");
    // Threads reserve address space too, and there is one for each core.
    let capped = ["env", "MALLOC_ARENA_MAX=2", "prlimit", &format!("--as={}", 3u64 << 30)];
    Process::start(&mut project.command_under(&capped, APPLY)).finish().exits(0).prints("100 added");
    Process::start(&mut project.command_under(&capped, PLAN)).finish().exits(0);
}
