//! The state is kept, and is neither lost nor forked when its store fails or is damaged.

use super::{ALL, Fresh};
use crate::support::*;

pub(crate) fn a_state_makes_the_round_trip(fresh: Fresh) {
    let site = fresh();
    assert!(addresses(&site.project).is_empty());
    site.project.run(APPLY).exits(0).prints("3 added");
    site.assert_unlocked();
    let (state, other) = (site.state(), site.elsewhere());
    assert_eq!(state["resources"].as_array().map(Vec::len), Some(3));

    other.run(PLAN).exits(0).never_shows("did not finish");
    let pulled: serde_json::Value = serde_json::from_str(&other.run("state pull").exits(0).stdout).expect("JSON");
    assert_eq!((&pulled, &site.state()), (&state, &state));

    other.run("state mv restapi_object.last restapi_object.moved").exits(0);
    other.run("state rm restapi_object.named").exits(0);
    assert_eq!(addresses(&site.project), ["restapi_object.first", "restapi_object.moved"]);
    site.project.run("destroy -auto-approve").exits(0).prints("2 destroyed");
    assert_eq!(site.state()["lineage"], state["lineage"]);
    assert!(site.state()["serial"].as_u64() > state["serial"].as_u64());
}

pub(crate) fn workspaces_are_kept_apart_or_refused(fresh: Fresh) {
    let site = fresh();
    let in_staging = |arguments| site.project.run_with_env(arguments, &[("TF_WORKSPACE", "staging")]);
    if !site.place.has_workspaces() {
        in_staging(APPLY).exits(1).reports("workspace");
        return site.assert_no_request();
    }
    let mut holder = site.at_the_prompt();
    in_staging(APPLY).exits(0);
    holder.send("no\n");
    holder.finish().exits(1);
    assert_eq!(in_staging("state list").exits(0).stdout.lines().collect::<Vec<_>>(), ALL);
    assert!(addresses(&site.project).is_empty());
}

pub(crate) fn a_damaged_state_is_never_a_fresh_start(fresh: Fresh) {
    let site = fresh();
    site.project.run(APPLY).exits(0);
    site.server.take_requests();
    let whole = site.place.stored().expect("a state");
    for damaged in [&whole[..whole.len() / 2], b"{}", b"null", b" \n", b"<html>Please sign in</html>"] {
        site.place.store(Some(damaged));
        site.project.run(APPLY).exits(1).reports("cannot be used");
        site.assert_unlocked();
        assert_eq!(site.place.stored().as_deref(), Some(damaged));
    }
    site.assert_no_request();

    // Only a journal can tell a state that has gone from one that never was.
    if site.place.has_journal() {
        let site = fresh();
        kill(site.applying_until("POST /named").0);
        site.clear_lock();
        site.place.store(None);
        site.server.take_requests();
        let afresh = r#"echo '{"version": 4}' | bulkhead state push -force -"#;
        site.project.run(APPLY).exits(1).reports("its journal is still there").reports(afresh);
        site.assert_no_request();
        site.project.write("blank", r#"{"version": 4}"#).run("state push -force blank").exits(0);
        site.project.run(PLAN).exits(2).prints("3 to add");
    }
}

pub(crate) fn a_store_that_cannot_be_reached_is_never_a_fresh_start(fresh: Fresh) {
    let site = fresh();
    site.place.set_failing(true);
    site.project.run(APPLY).exits(1).reports("cannot");
    site.assert_no_request();
}

pub(crate) fn a_failing_store_stops_the_apply_and_leaves_a_recovery_copy(fresh: Fresh) {
    let site = fresh();
    let (mut apply, gate) = site.applying_until("POST /named");
    site.place.set_failing(true);
    gate.open();
    let failed = apply.finish().exits(1).reports("the state could not be saved");
    assert!(failed.stderr.trim_end().ends_with("errored.tfstate"), "{failed}");
    assert_eq!(writes(&site.server), ["POST /first", "POST /named"]);

    site.place.set_failing(false);
    site.clear_lock();
    site.project.run(APPLY).exits(1).reports("errored.tfstate is newer");
    site.assert_no_request();
    site.project.run("state push errored.tfstate").exits(0);
    site.project.run(APPLY).exits(0).prints("1 added");
    site.assert_one_of_each();
}

pub(crate) fn a_lost_state_is_never_a_fresh_start(fresh: Fresh) {
    let site = fresh();
    site.project.run(APPLY).exits(0);
    site.server.take_requests();
    let whole = site.place.stored().expect("a state");
    let another = br#"{"version": 4, "serial": 1, "lineage": "made by an init"}"#;
    for lost in [None, Some(&another[..])] {
        site.place.store(lost);
        site.project.run(APPLY).exits(1).reports("an earlier run in this directory found objects in it");
        site.assert_unlocked();
    }
    site.assert_no_request();

    site.place.store(None);
    site.project.write("kept", whole).run("state push kept").exits(0);
    site.project.run(PLAN).exits(0);

    site.place.store(None);
    site.project.write("blank", r#"{"version": 4}"#).run("state push -force blank").exits(0);
    site.project.run(PLAN).exits(2).prints("3 to add");
}

pub(crate) fn a_destroy_made_elsewhere_is_not_taken_for_a_loss(fresh: Fresh) {
    let site = fresh();
    site.project.run(APPLY).exits(0);
    site.elsewhere().run(DESTROY).exits(0).prints("3 destroyed");
    site.project.run(APPLY).exits(0).prints("3 added");
    site.assert_one_of_each();
}
