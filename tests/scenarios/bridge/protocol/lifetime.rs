//! The provider's processes: how they stop, how they end, and what they cost.

use std::fs;
use std::os::unix::process::CommandExt;

use bulkhead_tests::{Process, Server, Signal, Tool};
use nix::sys::signal::killpg;
use nix::unistd::Pid;

use super::{BOTH, Hosted, error_with, finish};
use crate::support::{APPLY, PLAN, kill, wait_until};

/// An applied project whose refresh would wait for longer than any test does.
fn stuck_in_refresh(tool: Tool, more: &str) -> (Hosted, Server) {
    let main = format!("resource \"flaky_thing\" \"a\" {{\n  name = \"a\"\n  on_read = \"wait\"\n}}\n{more}");
    let (hosted, server) = Hosted::with_server(tool, "flaky", &main, r#"idle_timeout = "1h", read_timeout = "1h""#);
    hosted.run(APPLY).exits(0);
    (hosted, server)
}

#[test]
fn ctrl_c_ends_a_waiting_read_whether_or_not_the_provider_gets_it_too() {
    for tool in BOTH {
        let (hosted, server) = stuck_in_refresh(tool, "");
        for to_the_group in [true, false] {
            let plan = Process::start(hosted.command(PLAN).process_group(0));
            server.wait_for_hanging(1);
            match to_the_group {
                true => killpg(Pid::from_raw(plan.id().cast_signed()), Signal::SIGINT).unwrap(),
                false => plan.signal(Signal::SIGINT),
            }
            let run = finish(plan).exits(1);
            assert!(error_with(&run, "with flaky_thing.a,").starts_with("interrupted"), "{run}");
            server.wait_for_hanging(0);
        }
    }
}

#[test]
fn no_process_has_to_be_killed_after_shutdown() {
    let hosted = Hosted::new(Tool::OpenTofu, "flaky", r#"resource "flaky_thing" "a" { name = "a" }"#);
    let run = finish(Process::start(hosted.command(APPLY).env("TF_LOG", "debug"))).exits(0);
    run.reports("plugin exited").never_shows("failed to exit gracefully");
}

#[test]
fn a_killed_parent_leaves_no_process_and_no_socket() {
    let (hosted, server) = stuck_in_refresh(Tool::OpenTofu, "");
    hosted.project.write("tmp/.keep", "");
    let sockets = || hosted.project.list("tmp").iter().filter(|name| name.starts_with("bulkhead-")).count();
    let plan = Process::start(hosted.command(PLAN).env("TMPDIR", hosted.project.path("tmp")));
    server.wait_for_hanging(1);
    assert_eq!((hosted.providers().len(), sockets()), (1, 1));

    kill(plan);
    wait_until("the provider to exit", || hosted.providers().is_empty());
    assert_eq!(sockets(), 0);
}

#[test]
fn the_process_of_an_alias_is_small_while_it_waits() {
    let alias = |n| {
        let provider = format!("provider \"flaky\" {{\n  alias = \"n{n}\"\n  endpoint = local.endpoint\n}}\n");
        let thing = format!("  provider = flaky.n{n}\n  name = \"n{n}\"\n  on_read = \"wait\"\n");
        format!("{provider}resource \"flaky_thing\" \"n{n}\" {{\n{thing}}}\n")
    };
    let (hosted, server) = stuck_in_refresh(Tool::OpenTofu, &String::from_iter((0..3).map(alias)));
    let plan = Process::start(&mut hosted.command(PLAN));
    server.wait_for_hanging(4);

    assert_eq!(hosted.providers().len(), 4);
    for process in hosted.providers() {
        // The rest of what is resident is the program, which all of them share.
        let status = fs::read_to_string(process.join("status")).unwrap();
        let own = status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB")).unwrap();
        assert!(own.trim().parse::<u64>().unwrap() < 16 << 10, "{own} kB");
    }
    plan.signal(Signal::SIGINT);
    finish(plan).exits(1);
}
