//! The suite on a state file.

use std::path::Path;
use std::process::Command;

use bulkhead_tests::{LocalPlace, Process};

use super::suite::signals::{PRESSES, press};
use super::suite::{ALL, Site};
use crate::support::*;

suite!(LocalPlace, without a server);

/// Makes an empty file whose opening hangs, as on a slow disk, until the returned process is dropped.
///
/// That process holds a lease on the file, and prints "opened" when the kernel asks for it back.
fn slow_file(path: &Path) -> Process {
    const HOLD_LEASE: &str = r#"
        use Fcntl qw(F_SETLEASE F_WRLCK);
        $| = 1;
        $SIG{IO} = sub { print "opened\n" };
        open(my $file, ">", $ARGV[0]) or die $!;
        fcntl($file, F_SETLEASE, F_WRLCK) or die $!;
        print "leased\n";
        sleep while 1;
    "#;
    let holder = Process::start(Command::new("perl").args(["-e", HOLD_LEASE]).arg(path));
    holder.wait_for("leased");
    holder
}

/// A write first looks at any snapshot that is there, and a slow one keeps it looking.
#[test]
fn a_signal_while_saving() {
    for presses in PRESSES {
        let site = Site::on::<LocalPlace>();
        let snapshot = site.project.path("terraform.tfstate.snapshot");
        site.project.write("backend.tf", "");
        let (mut apply, gate) = site.applying_until("POST /last");
        let slow = slow_file(&snapshot);
        gate.open();
        slow.wait_for("opened");
        press(&apply, presses, true);
        drop(slow);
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
    let slow = slow_file(&journal);
    let mut push = project.write("blank", r#"{"version": 4}"#).start("state push -force blank");
    slow.wait_for("opened");
    press(&push, 1, false);
    push.finish().exits(1).reports("interrupted");
    assert_eq!(project.read("terraform.tfstate"), before);
}
