//! Real OpenTofu and Bulkhead on one state.

use bulkhead_tests::{Expiry, Process, Project};

use super::{ALL, Fresh, Site, lock_id};
use crate::support::*;

/// The site's configuration, set up for OpenTofu.
fn theirs(site: &Site) -> Project {
    let project = site.elsewhere();
    project.tofu("init").exits(0);
    project
}

pub(crate) fn opentofu_and_bulkhead_exclude_and_follow_each_other(fresh: Fresh) {
    let site = fresh();
    let (ours, theirs) = (&site.project, theirs(&site));
    let mut holder = site.at_the_prompt();
    theirs.tofu("plan").exits(1).reports("Error acquiring the state lock");
    holder.send("yes\n");
    holder.finish().exits(0);
    let lineage = site.state()["lineage"].clone();

    let mut holder = Process::start(&mut theirs.tofu_command("apply -replace=restapi_object.last"));
    holder.wait_for("Enter a value");
    ours.run("plan -lock-timeout=1s").exits(1).reports("is locked");
    holder.send("yes\n");
    holder.finish().exits(0).prints("1 added, 0 changed, 1 destroyed");
    ours.run(PLAN).exits(0);
    site.assert_one_of_each();
    assert_eq!(site.state()["lineage"], lineage);
}

pub(crate) fn opentofu_follows_a_crash_that_bulkhead_has_cleared_up(fresh: Fresh) {
    let site = fresh();
    let theirs = theirs(&site);
    kill(site.applying_until("POST /named").0);
    site.clear_lock();
    // Even a plan puts the journal into the state, but only an apply records what it has found.
    site.project.run(PLAN).exits(2);
    assert_eq!(theirs.tofu("state list").exits(0).stdout.trim(), "restapi_object.first");
    site.project.run("import restapi_object.named /named/it").exits(0);

    theirs.tofu(APPLY).exits(0).prints("1 added");
    site.assert_one_of_each();
    site.project.run(PLAN).exits(0).never_shows("did not finish");
}

/// OpenTofu cannot see the journal, so it makes `first` again and finds the name of `named` taken.
pub(crate) fn opentofu_follows_a_crash_directly_and_no_object_is_lost(fresh: Fresh) {
    let site = fresh();
    let (ours, theirs) = (&site.project, theirs(&site));
    let (apply, _gate) = site.applying_until("POST /named");
    let id = lock_id(&ours.run(PLAN).exits(1)).expect("the lock's id");
    kill(apply);
    if site.place.expiry() != Expiry::WithHolder {
        theirs.tofu(&format!("force-unlock -force {id}")).exits(0);
    }
    site.assert_unlocked();
    theirs.tofu(APPLY).exits(1).reports("409");
    if !site.place.has_journal() {
        // Here the state has every change. OpenTofu had none to write, so it left the unsettled create in it.
        ours.run(APPLY).exits(0).reports("it has been found");
    } else {
        assert_eq!(site.server.objects("/first").len(), 2);
        ours.run(APPLY)
            .exits(1)
            .reports("restapi_object.first: its id is \"1\"")
            .reports("under the id \"it\"")
            .reports("bulkhead import restapi_object.named ID");
        site.server.remove("/first/1");
        ours.run("import restapi_object.named /named/it").exits(0);
    }
    ours.run(APPLY).exits(0);
    site.assert_one_of_each();
    assert_eq!(addresses(ours), ALL);
}
