//! The suite on a state file.

use std::fs::File;

use bulkhead_tests::LocalPlace;

use super::suite::signals::{PRESSES, make_fifo, press};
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
        let pipe = File::options().write(true).open(&snapshot).unwrap();
        press(&apply, presses, true);
        drop(pipe);
        apply.finish().exits(1);
        assert!(!site.project.path(".terraform.tfstate.lock.info").exists(), "the lock was not released");
        assert_eq!(addresses(&site.project), ALL);
        site.project.run(APPLY).exits(0);
        site.assert_one_of_each();
    }
}
