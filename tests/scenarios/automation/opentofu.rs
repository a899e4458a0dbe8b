//! Bulkhead's JSON beside real OpenTofu's, for the same configuration and state.

use std::fs;

use bulkhead_tests::Project;
use serde_json::{Value as Json, json};

use super::{json, lines};
use crate::support::*;

const MAIN: &str = r#"
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "text" { default = "one" }
variable "copies" { default = 2 }
variable "key" {
  default   = "hush"
  sensitive = true
}
resource "local_file" "stays" {
  filename = "stays.txt"
  content  = "same"
}
resource "local_file" "drifts" {
  filename = "drifts.txt"
  content  = "same"
}
resource "local_file" "replaced" {
  filename = "${var.text}.txt"
  content  = var.text
  lifecycle { create_before_destroy = true }
}
resource "local_file" "counted" {
  count    = var.copies
  filename = "counted-${count.index}.txt"
  content  = local_file.stays.id
}
resource "local_file" "old" {
  filename = "moved.txt"
  content  = "moved"
}
data "local_file" "later" { filename = local_file.replaced.filename }
data "local_file" "now" { filename = "m/main.tf" }
module "m" {
  source   = "./m"
  for_each = toset(["a"])
  text     = "${var.text} ${var.key}"
}
output "plain" { value = var.text }
output "fixed" { value = [1, { a = true }] }
output "unknown" { value = local_file.replaced.id }
output "partly" { value = { id = local_file.replaced.id, list = [var.text, local_file.replaced.id] } }
output "hidden" {
  value     = var.key
  sensitive = true
}
"#;

const MODULE: &str = r#"
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "text" {}
resource "local_sensitive_file" "inner" {
  filename = "inner.txt"
  content  = var.text
}
"#;

/// Where two documents differ, apart from the fields that are `ignored`.
pub(crate) fn differences(at: &str, ours: &Json, theirs: &Json, ignored: &[&str], found: &mut Vec<String>) {
    match (ours, theirs) {
        (Json::Object(a), Json::Object(b)) => {
            let names = a.keys().chain(b.keys().filter(|name| !a.contains_key(*name)));
            for name in names.filter(|name| !ignored.contains(&name.as_str())) {
                let [a, b] = [a, b].map(|object| object.get(name).cloned().unwrap_or("(absent)".into()));
                differences(&format!("{at}.{name}"), &a, &b, ignored, found);
            }
        }
        (Json::Array(a), Json::Array(b)) if a.len() == b.len() => {
            a.iter()
                .zip(b)
                .enumerate()
                .for_each(|(n, (a, b))| differences(&format!("{at}[{n}]"), a, b, ignored, found));
        }
        (Json::Array(a), Json::Array(b)) => {
            let name = |it: &Json| it.get("address").or(it.get("@message")).unwrap_or(it).to_string();
            let [a, b] = [a, b].map(|all| all.iter().map(name).collect::<Vec<_>>().join(", "));
            found.push(format!("{at}: [{a}], but OpenTofu has [{b}]"));
        }
        _ if ours != theirs => found.push(format!("{at}: {ours}, but OpenTofu has {theirs}")),
        _ => {}
    }
}

/// The events of a run that plans, where Bulkhead does not tell of reading data.
fn events(stdout: &str) -> Json {
    events_but(stdout, |event| event["hook"]["action"] == "read")
}

/// The events of applying a saved plan, where OpenTofu does not repeat the moves.
fn saved_events(stdout: &str) -> Json {
    events_but(stdout, |event| event["change"]["action"] == "move")
}

/// Events in an order that does not depend on timing, without the kinds that only one tool has.
fn events_but(stdout: &str, is_left_out: fn(&Json) -> bool) -> Json {
    let (mut events, kinds) = (lines(stdout), ["refresh_start", "refresh_complete", "apply_progress", "log"]);
    events.retain(|event| !is_left_out(event) && !kinds.iter().any(|kind| event["type"] == *kind));
    events.sort_by_key(|it| {
        [&it["type"], &it["change"]["resource"], &it["hook"]["resource"], &it["hook"]["action"]].map(Json::to_string)
    });
    events.into()
}

/// A plan without the differences that the docs list.
fn plan(stdout: &str) -> Json {
    fn unmark_nulls(module: &mut Json) {
        for resource in module["resources"].as_array_mut().into_iter().flatten() {
            let values = resource["values"].clone();
            let marks = resource["sensitive_values"].as_object_mut().expect("marks");
            marks.retain(|name, _| values.get(name) != Some(&Json::Null));
        }
        module["child_modules"].as_array_mut().into_iter().flatten().for_each(unmark_nulls);
    }
    let mut plan = json(stdout);
    unmark_nulls(&mut plan["planned_values"]["root_module"]);
    plan["prior_state"]["values"]["outputs"]["plain"]["value"].take();
    for resource in plan["resource_changes"].as_array_mut().into_iter().flatten() {
        // These are a set.
        resource["change"]["replace_paths"].as_array_mut().into_iter().for_each(|it| it.sort_by_key(Json::to_string));
    }
    plan
}

/// Two projects with the same state and files, and changes of every kind to make.
fn twins() -> [Project; 2] {
    let [ours, theirs] = [project(MAIN), project(MAIN)];
    ours.write("m/main.tf", MODULE);
    theirs.write("m/main.tf", MODULE).tofu("init").exits(0);
    theirs.tofu(APPLY).exits(0);
    fs::remove_file(theirs.path("drifts.txt")).expect("a file that was just made");
    theirs.edit("main.tf", r#""local_file" "old""#, r#""local_file" "new""#);
    theirs.write("moved.tf", "moved {\nfrom = local_file.old\nto = local_file.new\n}\n");
    for name in theirs.list("").iter().filter(|name| theirs.path(name).is_file()) {
        fs::copy(theirs.path(name), ours.path(name)).expect("a copy with the same mode");
    }
    [ours, theirs]
}

#[test]
fn plans_states_and_events_are_the_same() {
    let ([ours, theirs], mut found) = (twins(), Vec::new());
    let mut compare = |arguments: &str, read: fn(&str) -> Json, ignored: &[&str]| {
        let [ours, theirs] = [ours.run(arguments), theirs.tofu(arguments)].map(|run| read(&run.exits(0).stdout));
        differences(arguments, &ours, &theirs, ignored, &mut found);
    };
    let in_events = ["@message", "@module", "@timestamp", "elapsed_seconds", "bulkhead", "terraform", "tofu"];
    let lacking = ["relevant_attributes"];
    let in_plans = [&lacking[..], &["terraform_version", "timestamp", "applyable", "complete"]].concat();

    compare("validate -json", json, &[]);
    compare("show -json", json, &["terraform_version"]);
    compare("plan -json -out=saved -var text=two -var copies=1 -replace=local_file.counted[0]", events, &in_events);
    compare("show -json saved", plan, &in_plans);
    compare("apply -json saved", saved_events, &in_events);
    compare("show -json", json, &["terraform_version"]);
    compare("plan -json -out=saved -destroy -var text=two -var copies=1", events, &in_events);
    compare("show -json saved", plan, &in_plans);
    compare("destroy -json -auto-approve", events, &in_events);
    assert!(found.is_empty(), "{}", found.join("\n"));

    fs::copy(theirs.path("saved"), ours.path("theirs")).unwrap();
    ours.run("apply theirs").exits(1).reports("theirs is a plan that Terraform or OpenTofu saved");
}

#[test]
fn a_diagnostic_has_the_same_fields() {
    let project = project("output \"a\" {\n  value = var.absent\n}\n");
    let [ours, theirs] =
        [project.run("validate -json"), project.tofu("validate -json")].map(|it| json(&it.exits(1).stdout));
    let mut found = Vec::new();
    differences("", &ours, &theirs, &["summary", "detail", "context"], &mut found);
    assert_eq!((found, &ours["error_count"]), (Vec::new(), &json!(1)));
}
