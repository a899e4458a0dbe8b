//! What came with audit log 1 opens whole. `1.1-audit/README.md` says how each fixture came to be as it is.

use super::stored::assert_holds;
use super::{parse, thawed};
use crate::support::PLAN;

const FOLDER: &str = "1.1-audit";

#[test]
fn the_log_suggests_the_same_policy() {
    let project = thawed(FOLDER);
    assert_eq!(project.run("policy suggest audit.jsonl").exits(0).stdout, project.read("suggested.toml"));
}

#[test]
fn the_policy_keeps_its_rules_and_its_binding() {
    let project = thawed(FOLDER);
    project.write("stack/main.tf", "provider \"restapi\" { uri = \"http://127.0.0.1:18080\" }\n");
    let shown = project.run("-policy=suggested.toml -chdir=stack policy show").exits(0);
    shown.prints("GET http://127.0.0.1:18080/things/*").prints("REST_API_BEARER").prints("send");
}

#[test]
fn the_component_still_suggests_its_read() {
    thawed(FOLDER).run("plugin inspect tickets.wasm").exits(0).prints("allow.http_read = [\"POST /tickets/search\"]");
}

#[test]
fn the_saved_plan_keeps_its_configuration_and_is_applied() {
    let project = thawed(&format!("{FOLDER}/project"));
    let shown = project.run("show -json main.tfplan").exits(0);
    assert_holds(&parse(&shown.stdout), &parse(&project.read("show.json")), "");
    project.run("apply main.tfplan").exits(0).prints("1 added");
    project.run(PLAN).exits(0);
}
