//! The `s3` backend on MinIO: the suite, then its lease, its fencing and its journal's objects.

mod permissions;
mod settings;
mod stores;
mod table;

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use bulkhead_tests::{Place, Process, Project, S3Place, Signal, Verdict};

use crate::support::*;

suite!(S3Place);

/// It needs no provider, and so is quick.
const OUTPUT: &str = "output \"word\" {\n  value = \"one\"\n}\n";

fn applied_in_s3() -> (Project, S3Place) {
    let place = S3Place::fresh();
    let project = project(OUTPUT).kept_in(&place);
    project.run(APPLY).exits(0);
    (project, place)
}

/// An apply that holds the lock, and would change the word to "two".
fn at_the_prompt(project: &Project, lease: &str) -> Process {
    project.write("main.tf", OUTPUT.replace("one", "two"));
    let apply = Process::start(project.command("apply").env("BULKHEAD_LEASE", lease));
    apply.wait_for("Only `yes` approves");
    apply
}

#[test]
fn a_write_that_is_on_the_wire_during_a_takeover_does_not_land() {
    let (project, place) = applied_in_s3();
    let (before, relay) = (place.get("").expect("a state"), place.relay().expect("a relay"));
    let mut apply = at_the_prompt(&project, "2s");
    let (write, is_first) = (format!("PUT {} ", place.path("")), AtomicBool::new(true));
    relay.rule(move |it| if it.sends(&write) && is_first.swap(false, SeqCst) { Verdict::Hold } else { Verdict::Pass });
    apply.send("yes\n");
    relay.wait_for_catch();
    apply.signal(Signal::SIGSTOP);

    // This run has nothing to write, so only its takeover can keep the late write out.
    project.run("plan -lock-timeout=30s").exits(0);
    relay.behave();
    apply.signal(Signal::SIGCONT);
    apply.finish().exits(1).reports("was lost");
    assert_eq!(place.get("").expect("a state").trim_end(), before.trim_end());
}

#[test]
fn an_expired_lock_is_taken_without_waiting_but_never_one_of_terraforms() {
    let ((project, place), (other, theirs)) = (applied_in_s3(), applied_in_s3());
    let terraforms = r#"{"ID":"theirs","Who":"ann@laptop","Created":"2001-01-01T00:00:00Z"}"#;
    theirs.set(".tflock", Some(terraforms));
    // The holder's clock is far ahead, which must make no difference.
    place.set(".tflock", Some(r#"{"ID":"x","Expires":"2999-01-01T00:00:00Z","LeaseMillis":1000,"Heartbeat":""}"#));
    wait_until("the lease to run out", || project.run("plan").code == Some(0));
    assert!(!place.is_locked());

    other.run_with_env("plan", &[("BULKHEAD_LEASE", "1s")]).exits(1).reports("ann@laptop");
    assert_eq!(theirs.get(".tflock").as_deref(), Some(terraforms));

    // Nor does a clock that is far behind, or a shorter lease of the taker's own.
    place.set(".tflock", Some(r#"{"ID":"x","Expires":"2001-01-01T00:00:00Z","LeaseMillis":600000,"Heartbeat":""}"#));
    project.run_with_env("plan -lock-timeout=1500ms", &[("BULKHEAD_LEASE", "1s")]).exits(1).reports("is locked");
}

#[test]
fn a_holder_whose_lock_was_replaced_writes_nothing_and_leaves_the_new_lock() {
    let (project, place) = applied_in_s3();
    let (before, theirs) = (place.stored(), r#"{"ID":"theirs","Who":"ann@laptop"}"#);
    let mut apply = at_the_prompt(&project, "10m");
    place.set(".tflock", Some(theirs));
    apply.send("yes\n");
    apply.finish().exits(1).reports("now held by ann@laptop");
    assert_eq!((place.stored(), place.get(".tflock").as_deref()), (before, Some(theirs)));
}

#[test]
fn a_state_that_was_written_without_the_lock_is_not_overwritten() {
    let (project, place) = applied_in_s3();
    let theirs = place.get("").expect("a state").replace("\"one\"", "\"theirs\"");
    let mut apply = at_the_prompt(&project, "10m");
    place.set("", Some(&theirs));
    apply.send("yes\n");
    apply.finish().exits(1).reports("somebody else has changed the state");
    assert_eq!((place.get(""), place.is_locked()), (Some(theirs), false));
}

#[test]
fn a_lost_answer_is_made_up_for_by_looking() {
    for (method, suffix) in [("PUT", ".tflock"), ("PUT", ""), ("DELETE", ".tflock")] {
        let place = S3Place::fresh();
        let (project, relay) = (project(OUTPUT).kept_in(&place), place.relay().expect("a relay"));
        let line = format!("{method} {} ", place.path(suffix));
        let (is_sent, is_cut) = (AtomicBool::new(false), AtomicBool::new(false));
        relay.rule(move |traffic| {
            is_sent.fetch_or(traffic.sends(&line), SeqCst);
            let is_its_answer = !traffic.is_request && is_sent.load(SeqCst) && !is_cut.swap(true, SeqCst);
            if is_its_answer { Verdict::Cut } else { Verdict::Pass }
        });
        project.run_with_env(APPLY, &[("BULKHEAD_LEASE", "10m")]).exits(0);
        relay.wait_for_catch();
        assert_eq!((place.stored().is_some(), place.objects()), (true, 1), "{method} {suffix}");
    }
}

#[test]
fn an_empty_object_is_damage_that_only_a_forced_push_overwrites() {
    let (project, place) = applied_in_s3();
    project.write("good.tfstate", place.get("").expect("a state"));
    place.set("", Some(""));
    for command in [APPLY, "state list", "state push good.tfstate"] {
        project.run(command).exits(1).reports("it is empty");
    }
    project.run("state push -force good.tfstate").exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn a_damaged_journal_object_is_named_even_on_the_second_page() {
    let (project, place) = applied_in_s3();
    project.write("good.tfstate", place.get("").expect("a state"));
    // These sort first, and are not the journal's.
    (0..1000).for_each(|number| place.set(&format!(".journal/-{number}"), Some("")));
    let name = "000000000001-0123abcd-0000000001";
    place.set(&format!(".journal/{name}"), Some("0123456789abcdef {"));
    project.run("plan").exits(1).reports(&format!("{name} is damaged"));

    project.run("state push -force good.tfstate").exits(0);
    assert_eq!((place.get(&format!(".journal/{name}")), place.get(".journal/-0")), (None, Some(String::new())));
}
