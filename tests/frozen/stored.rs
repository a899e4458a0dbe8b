//! What release 1.0 stored opens whole. `1.0/README.md` says how each project came to be as it is.

use bulkhead_tests::{Place, Project, S3Place};
use serde_json::{Value as Json, json};

use super::{files, fixture, parse, sha256, thawed};
use crate::support::{APPLY, PLAN, addresses};

const APPLY_SAVED: &str = "apply main.tfplan";

/// Asserts that all that is in `part` is in `whole`, to which a later release may have added fields.
#[track_caller]
fn assert_holds(whole: &Json, part: &Json, path: &str) {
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

fn recovers(project: &Project) {
    let ticket = project.list("things").into_iter().find(|name| name.contains('-')).unwrap();
    project.run("plan -detailed-exitcode -lock-timeout=1m").exits(2).reports("an earlier run did not finish");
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
    recovers(&thawed("1.0/crash"));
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
    recovers(&project);
    assert_eq!(place.objects(), 1, "the lock and the journal are gone");
}

/// Edits the saved plan, and mends its checksum.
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
