//! What came with contract 1.1 opens whole. `1.1/README.md` says how each fixture came to be as it is.

use std::fs;

use bulkhead_tests::{HttpPlace, Place, Reconciler};

use super::stored::assert_holds;
use super::{fixture, parse, thawed};
use crate::support::{APPLY, PLAN, addresses, project};

const PROJECT: &str = "1.1/project";

#[test]
fn the_saved_plan_keeps_its_warning_and_is_applied() {
    let project = thawed(PROJECT);
    let shown = project.run("show -json main.tfplan").exits(0).prints("`days` is lowered");
    assert_holds(&parse(&shown.stdout), &parse(&project.read("show.json")), "");
    project.run("apply main.tfplan").exits(0).prints("1 changed");
    assert_eq!(project.read("shelf/ci"), "7");
    project.run(PLAN).exits(0);
}

#[test]
fn the_object_is_known_to_live_where_it_does() {
    let project = thawed(PROJECT);
    let refused = project.edit("main.tf", "= \"shelf\"", "= \"other\"").run(APPLY).exits(1);
    refused.reports("it lives at shelf, but its provider now points to other");
}

#[test]
fn the_state_is_known_to_have_had_objects() {
    let project = thawed(PROJECT);
    fs::remove_file(project.path("kept.tfstate")).unwrap();
    project.run(APPLY).exits(1).reports("an earlier run in this directory found objects in it");
}

#[test]
fn the_remembered_file_of_settings_stays_hidden() {
    let project = thawed(PROJECT);
    project.write("read.tf", "data \"local_file\" \"it\" { filename = \"settings.conf\" }\n");
    project.run("plan").exits(1).reports("no provider may read");
}

#[test]
fn the_report_is_read_and_the_component_says_what_discards_data() {
    let project = thawed(PROJECT);
    let reconciler = Reconciler::start(&project, "-interval=100ms");
    reconciler.wait_for_passes(1);
    assert_eq!(reconciler.resource("vault_token.ci")["reason"], "it discards data: `days` is lowered");
    // The report has said so already.
    assert!(reconciler.events("held_back").is_empty());
    assert_eq!(project.read("shelf/ci"), "30");
}

#[test]
fn a_state_with_an_old_claim_is_read_and_written() {
    let place = HttpPlace::fresh();
    place.store(Some(&fs::read(fixture("1.1/claimed.tfstate")).unwrap()));
    let project = project("output \"a\" { value = 1 }\n").kept_in(&place);
    assert_eq!(addresses(&project), ["terraform_data.it"]);
    project.run(APPLY).exits(0).prints("1 destroyed");
}
