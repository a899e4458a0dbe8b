//! What holds on every backend, and what is special to some.

use std::os::unix::fs::symlink;

use bulkhead_tests::{AzurermPlace, HttpPlace, PgPlace, S3Place};
use parking_lot::RwLock;
use serde_json::json;

use super::*;

macro_rules! on {
    ($backend:ident, $place:ty: $($test:ident),+) => {
        mod $backend {$(
            #[test]
            fn $test() {
                super::$test(&super::Site::on::<$place>());
            }
        )+}
    };
}

on!(local, bulkhead_tests::LocalPlace: others_are_excluded, no_ending_leaves_the_lock, a_lost_lock_ends_the_child);
on!(s3, bulkhead_tests::S3Place:
    others_are_excluded, no_ending_leaves_the_lock, a_lost_lock_ends_the_child, a_state_is_pushed_in_and_migrated_out);
on!(pg, bulkhead_tests::PgPlace:
    others_are_excluded, no_ending_leaves_the_lock, a_lost_lock_ends_the_child, a_state_is_pushed_in_and_migrated_out);
on!(azurerm, bulkhead_tests::AzurermPlace:
    others_are_excluded, no_ending_leaves_the_lock, a_state_is_pushed_in_and_migrated_out);
on!(http, bulkhead_tests::HttpPlace:
    others_are_excluded, no_ending_leaves_the_lock, a_state_is_pushed_in_and_migrated_out);

/// While a migration runs anywhere on this host, no lock that a child has left can be proved to be that child's.
static MIGRATION: RwLock<()> = RwLock::new(());

pub(super) fn migrate(site: &Site) -> Finished {
    let _alone = MIGRATION.write();
    site.exec("init -force-copy")
}

fn without_migration<T>(work: impl FnOnce() -> T) -> T {
    let _shared = MIGRATION.read();
    work()
}

impl AtWork {
    /// Signals the child, and waits for Bulkhead's end.
    fn end_by(self, signal: Signal) -> Finished {
        without_migration(|| {
            send(self.child, signal);
            self.finish()
        })
    }
}

/// It applies a saved plan, so the lock is that of the plan's backend.
fn others_are_excluded(site: &Site) {
    site.exec("plan -detailed-exitcode -out saved").exits(2);
    let work = site.at_work_with(site.command("apply saved"));
    finish(&mut site.plain("plan")).exits(1).reports("Error acquiring the state lock");
    site.engine("state rm a.b").exits(1).reports("is locked");
    assert!(!site.project.read("variables").contains("-lock"), "a provisioner's own runs would not lock");
    site.let_go();
    work.finish().exits(0).prints("1 added");
    site.assert_unlocked();
    site.engine("state list").exits(0).prints(ADDRESS);
}

fn no_ending_leaves_the_lock(site: &Site) {
    let work = site.at_work();
    let provisioner = work.provisioner;
    assert_eq!(work.end_by(Signal::SIGKILL).never_shows("Another run").code, None);
    assert!(!is_alive(provisioner));
    site.assert_unlocked();

    // This is how Go's runtime ends on any fatal error.
    let work = site.at_work();
    let provisioner = work.provisioner;
    work.end_by(Signal::SIGQUIT).exits(2).never_shows("Another run");
    assert!(!is_alive(provisioner));
    site.assert_unlocked();

    let work = site.at_work();
    work.signal_twice();
    assert!(site.place.is_locked());
    work.end_by(Signal::SIGCONT).exits(1).never_shows("Another run");
    site.assert_unlocked();

    let work = site.at_work_with(site.command(&format!("{APPLY} -replace={ADDRESS}")));
    without_migration(|| {
        work.bulkhead.signal(Signal::SIGKILL);
        wait_until("the lock to be free", || !site.place.is_locked());
    });
    assert_eq!(work.finish().code, None);
    site.let_go();
}

fn a_lost_lock_ends_the_child(site: &Site) {
    let work = site.at_work();
    if site.place.relay().is_none() {
        site.place.store(None);
    } else {
        let refusal = site.engine("state rm a.b").exits(1).stderr;
        let id = refusal.split_once("Lock ID: ").and_then(|(_, rest)| rest.split_whitespace().next());
        site.engine(&format!("force-unlock -force {}", id.expect("the lock's id"))).exits(0);
    }
    let provisioner = work.provisioner;
    work.finish().exits(1).reports("was lost");
    assert!(!is_alive(provisioner));
    site.engine("state list").never_shows(ADDRESS);
}

fn a_state_is_pushed_in_and_migrated_out(site: &Site) {
    let mut state = json!({ "version": 4, "terraform_version": "1.11.5", "lineage": "pushed", "serial": 7 });
    state["resources"] = json!([{
        "mode": "managed", "type": "terraform_data", "name": "old",
        "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{ "attributes": { "id": "1" } }],
    }]);
    site.project.write("pushed.json", state.to_string());
    site.exec("state push pushed.json").exits(0);
    site.exec(&format!("import {ADDRESS} 2")).exits(0);
    site.assert_unlocked();
    site.engine("state list").exits(0).prints("terraform_data.old").prints(ADDRESS);

    site.project.write("backend.tf", "");
    migrate(site).exits(0);
    site.assert_unlocked();
    assert_eq!(site.project.state()["resources"][0]["name"], "old");
}

#[test]
fn a_lease_that_cannot_be_renewed_ends_the_child() {
    let site = Site::on::<S3Place>();
    let work = site.at_work();
    site.place.set_failing(true);
    wait_until("the child to end", || !is_alive(work.child));
    site.place.set_failing(false);
    work.finish().reports("was lost").exits(1);
}

#[test]
fn terraform_is_run_in_the_same_way() {
    others_are_excluded(&Site::with::<S3Place>(Tool::Terraform));
}

/// Both lock a workspace to create it, whatever `-lock` says.
#[test]
fn a_new_workspace_does_not_wait_for_our_own_lock() {
    for site in [Site::on::<S3Place>(), Site::on::<PgPlace>()] {
        finish(site.command(APPLY).env("TF_WORKSPACE", "fresh")).exits(0).prints("1 added");
        site.exec("workspace new other").exits(0);
        site.engine("state list").never_shows(ADDRESS);
    }
}

#[test]
fn a_lease_stays_while_another_run_could_be_its_holder() {
    let site = Site::on::<AzurermPlace>();
    // It is known by its file, whatever name it is started by.
    let alias = site.project.path("tf");
    symlink(site.tool.path(), &alias).unwrap();
    let rival = Process::start(&mut like(&site.plain("apply -lock=false"), Command::new(alias)));
    rival.wait_for("Only 'yes' will be accepted");
    site.at_work().end_by(Signal::SIGKILL).reports("Another run on this host may be using that state");
    assert!(site.place.is_locked());
}

#[test]
fn a_run_that_began_after_the_lease_was_taken_is_not_its_holder() {
    let site = Site::on::<AzurermPlace>();
    let work = site.at_work();
    wait_for_start_times_to_differ();
    let later = Process::start(&mut site.plain("apply -lock=false"));
    later.wait_for("Only 'yes' will be accepted");
    work.end_by(Signal::SIGKILL).reports("the lock has been released");
    site.assert_unlocked();
}

/// The system tells when a process began only roughly, so a run that began just after a lock may be its holder.
fn wait_for_start_times_to_differ() {
    std::thread::sleep(std::time::Duration::from_millis(100));
}

#[test]
fn a_lock_that_is_not_the_childs_stays() {
    let place = HttpPlace::fresh();
    let server = place.state().clone();
    let site = Site::at(place, Tool::OpenTofu);
    for (field, value, why) in
        [("Who", "ada@elsewhere", "another user"), ("Created", "2020-01-01T00:00:00Z", "not taken while")]
    {
        let work = site.at_work();
        let mut holder = server.holder().expect("the child's lock");
        holder[field] = json!(value);
        server.set_holder(holder.clone());
        let unlock = format!("force-unlock {}", holder["ID"].as_str().expect("an id"));
        let hint = format!("{} {unlock}", site.tool.path().display());
        work.end_by(Signal::SIGKILL).reports(why).reports(&hint);
        site.exec("plan").exits(1).reports(&hint);
        assert_eq!(server.holder().as_ref(), Some(&holder));
        finish(&mut site.plain(&unlock.replace(' ', " -force "))).exits(0);
    }
}
