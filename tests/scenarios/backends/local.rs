//! The suite on a state file.

use bulkhead_tests::LocalPlace;

use super::suite::signals::{PRESSES, hold_reader, make_fifo, press};
use super::suite::{ALL, Site};
use crate::support::*;

suite!(LocalPlace, without a server);

/// A write first looks at any snapshot that is there, and a pipe in its place keeps it looking.
#[test]
fn a_signal_while_saving() {
    for presses in PRESSES {
        let site = Site::on::<LocalPlace>();
        let snapshot = site.project.path("terraform.tfstate.snapshot");
        site.project.write("backend.tf", "");
        let (mut apply, gate) = site.applying_until("POST /last");
        make_fifo(&snapshot);
        gate.open();
        let pipe = hold_reader(&mut apply, &snapshot);
        press(&apply, presses, true);
        drop(pipe);
        apply.finish().exits(1);
        assert!(!site.project.path(".terraform.tfstate.lock.info").exists(), "the lock was not released");
        assert_eq!(addresses(&site.project), ALL);
        site.project.run(APPLY).exits(0);
        site.assert_one_of_each();
    }
}

#[test]
fn a_long_apply_folds_its_journal_and_keeps_what_is_unsettled() {
    let site = Site::on::<LocalPlace>();
    let (apply, _never) = site.applying_until("POST /named");
    let has_first = |state: Vec<u8>| state.starts_with(b"{") && String::from_utf8_lossy(&state).contains("/first");
    wait_until("the fold", || site.place.stored().is_some_and(has_first));
    kill(apply);
    site.project.run(APPLY).exits(0).reports("it has been found");
    site.assert_one_of_each();
}

#[test]
fn a_push_that_is_interrupted_while_it_reads_writes_nothing() {
    let project = applied(ONE_FILE);
    let (before, journal) = (project.read("terraform.tfstate"), project.path("terraform.tfstate.journal"));
    make_fifo(&journal);
    let mut push = project.write("blank", r#"{"version": 4}"#).start("state push -force blank");
    let _being_read = hold_reader(&mut push, &journal);
    press(&push, 1, false);
    push.finish().exits(1).reports("interrupted");
    assert_eq!(project.read("terraform.tfstate"), before);
}
