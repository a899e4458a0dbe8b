//! Signals and the terminal, which are the same on every backend.

use super::*;

/// An option of `env`, for tests that a script has started in the background, with SIGINT ignored.
const HEED_INT: &str = "--default-signal=INT";

#[test]
fn a_signal_before_the_child_starts_nothing() {
    let site = Site::local();
    let holder = site.at_work();
    let mut waiter =
        Process::start(site.command("plan -lock-timeout=1m").env("TF_LOG_PATH", "log").env("TF_LOG", "info"));
    waiter.wait_for("Waiting for the state lock");
    waiter.signal(Signal::SIGTERM);
    waiter.finish().exits(1).reports("interrupted");
    assert!(!site.project.read("log").contains("OpenTofu version"));
    site.let_go();
    holder.finish().exits(0);

    // This one is pending from before Bulkhead's first line.
    let early = [HEED_INT, "--block-signal=INT", "bash", "-c", r#"kill -INT $$; exec "$@""#, "sh"];
    finish(&mut site.command_under(&early, "destroy -auto-approve")).exits(1).reports("interrupted");
    site.engine("state list").prints(ADDRESS);
}

#[test]
fn a_signal_to_bulkhead_alone_lets_the_child_save_its_state() {
    for signal in [Signal::SIGTERM, Signal::SIGHUP] {
        let site = Site::local();
        // The tests may be running under `nohup`.
        let work = site.at_work_with(site.command_under(&["--default-signal=HUP"], APPLY));
        work.bulkhead.signal(signal);
        work.finish().exits(1).prints("Gracefully shutting down").never_shows("Two interrupts");
        site.engine("state list").prints(ADDRESS);
    }
}

#[test]
fn the_lock_outlasts_a_child_that_will_not_end() {
    let site = Site::local();
    let work = site.at_work();
    work.signal_twice();
    wait_until("the lock to be free", || !site.place.is_locked());
    assert!(!is_alive(work.child) && !is_alive(work.provisioner));
    assert_eq!(work.finish().code, None);
}

#[test]
fn after_sigkill_the_lock_outlasts_the_child() {
    let site = Site::local();
    let work = site.at_work();
    send(work.child, Signal::SIGSTOP);
    work.bulkhead.signal(Signal::SIGKILL);
    wait_until("the lock to be free", || !site.place.is_locked());
    assert!(!is_alive(work.child) && !is_alive(work.provisioner));
}

#[test]
fn sigkill_of_the_locks_keeper_ends_everything() {
    let site = Site::local();
    let work = site.at_work();
    let (keeper, provisioner) = (status(work.child, "PPid").and_then(|pid| pid.parse().ok()), work.provisioner);
    send(keeper.expect("the child's parent"), Signal::SIGKILL);
    assert_eq!(work.finish().code, None);
    assert!(!is_alive(provisioner) && !site.place.is_locked());
}

#[test]
fn an_orphan_that_has_ended_is_gone() {
    let site = Site::local();
    let orphan = "(sh -c 'echo $$ > orphan' &); echo $PPID";
    site.project.edit("work/main.tf.json", "echo $PPID", orphan).write("orphan", "");
    let work = site.at_work();
    wait_until("the orphan to go", || {
        site.project.read("orphan").trim().parse().is_ok_and(|pid| status(pid, "State").is_none())
    });
    site.let_go();
    work.finish().exits(0);
}

#[test]
fn the_prompt_and_colours_pass_through_a_terminal() {
    let site = Site::local();
    let mut command = site.command_under(&["setsid", "--ctty"], "apply");
    command.env_remove("TF_CLI_ARGS");
    let mut apply = Process::start_on_terminal(command);
    apply.wait_for("Enter a value");
    apply.send("yes\n");
    apply.finish().exits(0).prints("\x1b[32m").prints("1 added");
}

/// A real tool would be gone before a second signal could show, so a script counts them.
#[test]
fn ctrl_c_reaches_the_child_exactly_once() {
    let project = project("");
    let script = "trap 'echo got INT' INT; trap 'echo got TERM; exit 7' TERM; echo ready; while :; do sleep 0.02; done";
    project.write("tofu", format!("#!/bin/sh\n{script}\n"));
    let install = r#"cp tofu tofu-1; chmod +x tofu-1; exec "$@""#;
    let wrapper = ["env", HEED_INT, "setsid", "--ctty", "sh", "-c", install, "sh"];
    let mut run = Process::start_on_terminal(project.command_under(&wrapper, "exec -- ./tofu-1 apply"));
    run.wait_for("ready");
    // A signal is passed on in any case if it may have come before the child did, and one that
    // follows another closely counts as its echo. Neither time has an event to wait for.
    let pause = || std::thread::sleep(std::time::Duration::from_millis(700));
    pause();
    run.send("\x03");
    run.wait_for("got INT");
    pause();
    run.signal(Signal::SIGTERM);
    let finished = run.finish().exits(7);
    assert_eq!(finished.stdout.matches("got INT").count(), 1, "{finished}");
}
