//! What release 1.0 stored opens whole. `1.0/README.md` says how each project came to be as it is.

use bulkhead_tests::Project;
use serde_json::{Value as Json, json};

use super::{files, parse, sha256, thawed};
use crate::support::{APPLY, PLAN, addresses};

const APPLY_SAVED: &str = "apply main.tfplan";

/// Asserts that all that is in `part` is in `whole`, to which a later release may have added fields.
#[track_caller]
pub(super) fn assert_holds(whole: &Json, part: &Json, path: &str) {
    match (whole, part) {
        (Json::Object(_), Json::Object(fields)) => {
            fields.iter().for_each(|(name, part)| assert_holds(&whole[name], part, &format!("{path}/{name}")));
        }
        (Json::Array(wholes), Json::Array(parts)) if wholes.len() == parts.len() => {
            let pairs = wholes.iter().zip(parts).enumerate();
            pairs.for_each(|(index, (whole, part))| assert_holds(whole, part, &format!("{path}/{index}")));
        }
        _ => assert_eq!(whole, part, "at {path}"),
    }
}

#[test]
fn the_state_is_found_is_up_to_date_and_survives_a_rewrite() {
    let project = thawed("1.0/state");
    let mut frozen = parse(&project.read("kept.tfstate"));
    assert_eq!(addresses(&project).len(), 7);
    project.run(PLAN).exits(0);
    project.run("show").exits(0).prints("123456789012345678901234567890.5").never_shows("hush").never_shows("\"1234\"");
    assert_holds(&parse(&project.run("show -json").exits(0).stdout), &parse(&project.read("show.json")), "");

    project.write("more.tf", "output \"more\" { value = 1 }\n").run(APPLY).exits(0);
    let rewritten = parse(&project.read("kept.tfstate"));
    assert!(rewritten["serial"].as_u64() > frozen.as_object_mut().unwrap().remove("serial").unwrap().as_u64());
    assert_holds(&rewritten, &frozen, "");

    project.run("destroy -auto-approve").exits(0).prints("6 destroyed");
    assert!(project.list("things").is_empty() && !project.path("motd.txt").exists());
}

/// Edits the saved plan, and repairs its checksum.
fn edit_plan(project: &Project, edit: impl FnOnce(&mut Json)) {
    let mut plan = parse(project.read("main.tfplan").split_once('\n').unwrap().1);
    edit(&mut plan);
    project.write("main.tfplan", format!("bulkhead plan 1 {}\n{plan}", sha256(plan.to_string())));
}

/// Its providers are the frozen component and a bundled one, which every release builds anew.
#[test]
fn the_saved_plan_is_shown_and_applied() {
    let project = thawed("1.0/plan");
    let (shown, things) = (parse(&project.read("show.json")), project.list("things"));
    assert_holds(&parse(&project.run("show -json main.tfplan").exits(0).stdout), &shown, "");
    project.run("show main.tfplan").exits(0).prints("frozen_thing.shrunk must be replaced").never_shows("hush");

    project.run(APPLY_SAVED).exits(0).prints("1 imported, 5 added, 2 changed, 2 destroyed");
    let outputs = &project.state()["outputs"];
    assert_eq!(json!([outputs["late"]["value"], outputs["planned_at"]["value"]]), json!([1, shown["timestamp"]]));
    let new = parse(&project.read("things/new"));
    assert_eq!(json!([new["labels"], new["ports"]]), json!([{ "hidden": "hush" }, [2]]));
    let mut expected: Vec<_> = things.iter().map(String::as_str).filter(|it| *it != "removed").collect();
    expected.extend(["new", "vanished"]);
    expected.sort_unstable();
    assert_eq!(project.list("things"), expected);

    let again = parse(&{
        project.run("plan -var motto=hush -out=again").exits(0);
        project.run("show -json again").exits(0).stdout
    });
    assert!(again["resource_changes"].as_array().unwrap().iter().all(|it| it["change"]["actions"][0] == "no-op"));
}

#[test]
fn the_saved_plan_is_only_shown_once_a_bundled_type_has_another_schema() {
    let project = thawed("1.0/plan");
    edit_plan(&project, |plan| {
        let attributes = plan.pointer_mut("/premises/providers/terraform/bundled/terraform_data/type/1").unwrap();
        attributes.as_object_mut().unwrap().remove("output").unwrap();
    });
    let before = files(&project.path("things"));
    project.run(APPLY_SAVED).exits(1).reports("`terraform_data` has another schema");
    assert_eq!(files(&project.path("things")), before);
    project.run("show main.tfplan").exits(0).prints("terraform_data.place will be created");
}
