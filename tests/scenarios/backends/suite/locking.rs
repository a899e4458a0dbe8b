//! One holder at a time, and a lock that does not outlast its holder.

use bulkhead_tests::{Expiry, Signal};

use super::{ALL, Fresh, lock_id};
use crate::support::*;

/// What a busy machine and the pause between two tries may add to a lease, in seconds.
const SLACK: u64 = 3;

pub(crate) fn a_held_lock_is_reported_and_can_be_waited_for(fresh: Fresh) {
    let site = fresh();
    let (mut holder, other) = (site.at_the_prompt(), site.elsewhere());
    let refused = other.run(PLAN).exits(1).reports("is locked").reports("-lock-timeout");
    let report = refused.stderr.split_once("It is held by ").map_or("", |(_, report)| report);
    assert!(report.contains('@') && report.contains(" since 20"), "{refused}");
    assert_eq!(report.contains("It expires at 20"), matches!(site.place.expiry(), Expiry::Lease(_)), "{refused}");
    assert_ne!(report.contains("bulkhead force-unlock "), report.contains("It expires"), "{refused}");
    other.run("plan -lock-timeout=1s").exits(1).reports("Waiting for the state lock").reports("is locked");

    let mut patient = other.start("plan -lock-timeout=5m -detailed-exitcode");
    patient.wait_for("Waiting for the state lock, held by ");
    holder.send("yes\n");
    holder.finish().exits(0);
    patient.finish().exits(0).prints("No changes.");
    site.assert_unlocked();
}

pub(crate) fn force_unlock_ends_only_the_lock_that_it_names(fresh: Fresh) {
    let site = fresh();
    let (mut holder, other) = (site.at_the_prompt(), site.elsewhere());
    other.run("force-unlock -force 00000000-0000-4000-8000-000000000000").exits(1).reports("cannot unlock");
    let id = lock_id(&other.run(PLAN).exits(1)).expect("the lock's id");
    let forced = other.run(&format!("force-unlock -force {id}"));
    if site.place.relay().is_none() {
        // There is no server to overrule the operating system.
        forced.exits(1).reports("cannot unlock");
        return assert!(site.place.is_locked());
    }
    forced.exits(0);
    other.run(APPLY).exits(0);

    let stored = site.place.stored();
    site.server.take_requests();
    holder.send("yes\n");
    holder.finish().exits(1);
    assert_eq!((site.place.stored(), writes(&site.server)), (stored, vec![]));
}

pub(crate) fn after_sigkill_the_next_run_has_the_lock_and_every_change(fresh: Fresh) {
    let site = fresh();
    kill(site.applying_until("POST /named").0);
    let other = site.elsewhere();
    let patience = match site.place.expiry() {
        Expiry::Lease(lease) => lease.as_secs() + SLACK,
        Expiry::WithHolder => {
            site.assert_unlocked();
            0
        }
        Expiry::Never => {
            other.run(PLAN).exits(1).reports("is locked");
            site.clear_lock();
            0
        }
    };
    other.run(&format!("{APPLY} -lock-timeout={patience}s")).exits(0).reports("it has been found").prints("1 added");
    assert_eq!(writes(&site.server), ["POST /first", "POST /named", "POST /last"]);
    assert_eq!(addresses(&other), ALL);
}

pub(crate) fn a_paused_holder_keeps_its_lock_or_writes_nothing(fresh: Fresh) {
    let site = fresh();
    let ((mut holder, gate), other) = (site.applying_until("POST /named"), site.elsewhere());
    holder.signal(Signal::SIGSTOP);
    gate.open();
    let Some(lease) = site.place.patience() else {
        other.run(APPLY).exits(1).reports("is locked");
        holder.signal(Signal::SIGCONT);
        holder.finish().exits(0);
        return site.assert_one_of_each();
    };

    let mut successor = other.start(&format!("apply -lock-timeout={}s", lease.as_secs() + SLACK));
    successor.wait_for("Only `yes` approves");
    let stored = site.place.stored();
    site.server.take_requests();
    holder.signal(Signal::SIGCONT);
    holder.finish().exits(1).reports("was lost");
    assert_eq!((site.place.stored(), writes(&site.server)), (stored, vec![]));
    assert!(site.place.is_locked(), "it released its successor's lock");

    successor.send("yes\n");
    successor.finish().exits(0);
    site.assert_one_of_each();
    site.project.run("state push errored.tfstate").exits(1).reports("would overwrite");
    other.run(PLAN).exits(0).never_shows("did not finish");
}
