//! The incident "stuck lock": Terraform acknowledged an early Ctrl-C, then took its Azure lock and
//! refreshed for three minutes, and a second Ctrl-C left the lock behind.

use std::time::Instant;

use bulkhead_tests::{AzurermPlace, Expiry};

use super::suite::Site;
use super::suite::signals::{self, PRESSES, ends_promptly, press};
use crate::support::*;

const OBJECTS: &str = "resource \"restapi_object\" \"many\" {\ncount = 200\npath = \"/many\"\ndata = \"{}\"\n}\n";

#[test]
fn stuck_lock() {
    signals::a_signal_at_start_up(Site::on::<AzurermPlace>);

    let site = Site::on::<AzurermPlace>();
    site.project.write("main.tf", OBJECTS).run(APPLY).exits(0);
    site.server.silence("/many");
    let refreshing = || {
        site.server.wait_for_hanging(0);
        let apply = site.project.start("apply -auto-approve -parallelism=10");
        site.server.wait_for_hanging(10);
        site.server.take_requests();
        assert!(site.place.is_locked());
        apply
    };
    for presses in PRESSES {
        let apply = refreshing();
        press(&apply, presses, false);
        ends_promptly(apply).reports("interrupted");
        site.assert_unlocked();
        site.assert_no_request();
    }

    // This lease is the older, so the wait for the other to run out shows that it is being renewed.
    let living = Site::on::<AzurermPlace>();
    let mut holder = living.at_the_prompt();

    kill(refreshing());
    let Expiry::Lease(lease) = site.place.expiry() else { panic!("Azure's locks are leases") };
    let killed = Instant::now();
    assert!(site.place.is_locked());
    wait_until("the lease to run out", || !site.place.is_locked());
    assert!(killed.elapsed().as_secs() <= lease.as_secs() + 1, "took {:?}", killed.elapsed());
    site.server.behave();
    site.project.run(PLAN).exits(0);

    living.project.run(PLAN).exits(1).reports("is locked");
    holder.send("yes\n");
    holder.finish().exits(0).prints("3 added");
}
