//! One crash, as release 1.0 left it on each backend. `1.0/README.md` says how it came about.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_tests::{AzurermPlace, Azurite, HttpPlace, PgPlace, Place, Postgres, Project, S3Place};
use serde_json::Value as Json;

use super::{files, fixture, parse, thawed};
use crate::support::{APPLY, PLAN};

const REPLAYED: &str = "an earlier run did not finish";

/// Each object that the state has, as its id and anything that is amiss with it.
fn objects(project: &Project) -> Vec<String> {
    let state = parse(&project.run("state pull").exits(0).stdout);
    let instances = state["resources"].as_array().unwrap().iter().flat_map(|it| it["instances"].as_array().unwrap());
    let describe = |instance: &Json| {
        let id = instance["attributes"]["id"].as_str().unwrap().trim_start_matches("things/");
        let flaw = instance["status"].as_str().or(instance["deposed"].as_str().map(|_| "deposed"));
        flaw.map_or_else(|| id.to_owned(), |flaw| format!("{id} ({flaw})"))
    };
    let mut objects: Vec<_> = instances.map(describe).collect();
    objects.sort();
    objects
}

/// The first plan must give this `warning`.
fn recovers(project: &Project, warning: &str) {
    let ticket = project.list("things").into_iter().find(|name| name.contains('-')).unwrap();
    project.run("plan -detailed-exitcode -lock-timeout=1m").exits(2).reports(warning);
    let replayed =
        ["aside_new", "aside_old (deposed)", "complete", "exists (tainted)", "finished", "swapped_new", "updated"];
    assert_eq!(objects(project), replayed);

    // The ticket is repeated with its token, `intended` is created, `exists` is replaced, and `sent` is only found.
    project.run(APPLY).exits(0).prints("3 added, 0 changed, 2 destroyed");
    let mut all =
        ["aside_new", "complete", "exists", "finished", "intended", "sent", "swapped_new", "updated", &ticket];
    all.sort_unstable();
    assert_eq!(objects(project), all);
    assert_eq!(project.list("things"), all);
    project.run(PLAN).exits(0);
}

#[test]
fn a_local_crash_is_recovered_from() {
    recovers(&thawed("1.0/crash"), REPLAYED);
}

#[test]
fn the_holder_of_a_local_lock_is_named() {
    const NOTE: &str = ".terraform.tfstate.lock.info";
    let project = thawed("1.0/crash");
    let (note, holder) = (project.read(NOTE), project.start("apply"));
    holder.wait_for("Only `yes` approves");
    project.write(NOTE, note).run("plan").exits(1).reports("user@host");
}

#[test]
fn a_crash_on_s3_is_recovered_from_once_its_lease_is_over() {
    let place = S3Place::fresh();
    for (key, bytes) in files(&fixture("1.0/crash-s3/bucket")) {
        place.set(key.strip_prefix("terraform.tfstate").unwrap(), Some(str::from_utf8(&bytes).unwrap()));
    }
    let project = thawed("1.0/crash-s3").kept_in(&place);
    project.run("force-unlock -force another").exits(1).reports("user@host");
    recovers(&project, REPLAYED);
    assert_eq!(place.objects(), 1, "the lock and the journal are gone");
}

#[test]
fn a_crash_on_azurerm_is_recovered_from_once_its_lease_is_over() {
    let place = AzurermPlace::fresh();
    for (name, bytes) in files(&fixture("1.0/crash-azurerm/container")) {
        let blob = format!("{}/{name}", place.container());
        Azurite::shared().send("PUT", &blob, &[("x-ms-blob-type", "BlockBlob")], &bytes).success();
    }
    let project = thawed("1.0/crash-azurerm").kept_in(&place);
    let note = project.read("terraformlockid.json");
    let (id, encoded) = (&parse(&note)["ID"], BASE64_STANDARD.encode(&note));
    place.send("PUT", "main.tfstate?comp=metadata", &[("x-ms-meta-terraformlockid", &encoded)]).success();
    let id = ("x-ms-proposed-lease-id", id.as_str().unwrap());
    let lease = [("x-ms-lease-action", "acquire"), ("x-ms-lease-duration", "15"), id];
    place.send("PUT", "main.tfstate?comp=lease", &lease).success();

    project.run("plan").exits(1).reports("user@host");
    recovers(&project, REPLAYED);
    assert_eq!((place.blobs(), place.note()), (vec!["main.tfstate".into()], None));
}

#[test]
fn a_crash_on_pg_is_recovered_from() {
    // A database of its own, because the frozen row's id is the key of its lock.
    Postgres::shared().sql("CREATE DATABASE frozen");
    let mut database = Postgres::shared().session("frozen");
    database.run(&fs::read_to_string(fixture("1.0/crash-pg/dump.sql")).unwrap());
    let place = PgPlace::fresh();
    let project = thawed("1.0/crash-pg").kept_in(&place);
    project.edit("backend.tf", "/postgres?", "/frozen?").edit("backend.tf", place.schema(), "terraform_remote_state");

    recovers(&project, REPLAYED);
    assert_eq!(database.run("SELECT count(*) FROM terraform_remote_state.states_journal"), "0");
}

#[test]
fn a_crash_on_http_is_recovered_from_once_its_lock_is_forced() {
    let place = HttpPlace::fresh();
    let project = thawed("1.0/crash-http").kept_in(&place);
    let lock = parse(&project.read("server/lock"));
    place.store(Some(project.read("server/state").as_bytes()));
    place.state().set_holder(lock.clone());

    project.run("plan").exits(1).reports("user@host");
    project.run(&format!("force-unlock -force {}", lock["ID"].as_str().unwrap())).exits(0);
    recovers(&project, "an earlier run may have created it");
    assert!(!String::from_utf8(place.stored().unwrap()).unwrap().contains("bulkhead_unsettled"));
}
