//! `terraform_data`, `dynamic` blocks, JSON and override files, each beside real OpenTofu.

use bulkhead_tests::{Project, Tool, required_path};
use serde_json::{Value as Json, json};

use crate::support::*;

const DATA: &str = r#"
variable "word" { default = "one" }
variable "trigger" { default = 1 }

resource "terraform_data" "empty" {}
resource "terraform_data" "typed_null" { input = tostring(null) }
resource "terraform_data" "nested" {
  input = { word = var.word, set = toset([2, 1]), map = tomap({ a = null }), third = 0.1, list = tolist([]) }
}
resource "terraform_data" "replaced" {
  input            = terraform_data.nested.output.word
  triggers_replace = [var.trigger]
}
resource "terraform_data" "only_if_known" { count = terraform_data.empty.output == null ? 1 : 0 }

resource "terraform_data" "imported" {}
import {
  to = terraform_data.imported
  id = "given"
}
"#;

/// Each resource's provider, attributes but the id, and first sensitive path; and the ids. OpenTofu
/// goes on to list the sensitive paths inside that one.
fn stored(project: &Project) -> (Json, Json) {
    let (mut objects, mut ids) = (json!({}), json!({}));
    for resource in project.state()["resources"].as_array().expect("resources") {
        let (name, mut attributes) =
            (resource["name"].as_str().expect("a name"), resource["instances"][0]["attributes"].clone());
        ids[name] = attributes["id"].take();
        objects[name] = json!([resource["provider"], attributes, resource["instances"][0]["sensitive_attributes"][0]]);
    }
    (objects, ids)
}

#[test]
fn terraform_data_is_stored_as_opentofu_stores_it() {
    let (ours, theirs) = (applied(DATA), project(DATA));
    theirs.tofu(APPLY).exits(0);
    let (mut objects, first) = stored(&ours);
    // The SDK has no null with a type, and OpenTofu does not compare `output`.
    objects["typed_null"][1]["output"] = json!({ "type": "string", "value": null });
    assert_eq!(objects, stored(&theirs).0);
    assert_eq!((first["imported"].as_str(), first["empty"].as_str().map(str::len)), (Some("given"), Some(36)));
    ours.tofu(PLAN).exits(0);
    theirs.run(PLAN).exits(0);

    ours.run(&format!("{APPLY} -var word=two")).exits(0);
    let (objects, updated) = stored(&ours);
    assert_eq!((&objects["replaced"][1]["output"]["value"], &updated), (&json!("two"), &first));
    ours.run(&format!("{APPLY} -var word=two -var trigger=2")).exits(0);
    let replaced = stored(&ours).1;
    assert!(replaced["replaced"] != first["replaced"] && replaced["nested"] == first["nested"]);
}

#[test]
fn terraform_data_needs_no_entry_in_an_operators_policy() {
    let project = project("resource \"terraform_data\" \"a\" {}");
    project.write("../policy.toml", "").run(&format!("{APPLY} -policy=../policy.toml")).exits(0);
    assert_eq!(addresses(&project), ["terraform_data.a"]);
}

#[test]
fn dynamic_blocks_json_and_overrides_give_what_opentofu_gives() {
    let native = r#"
        resource "terraform_data" "later" { input = { a = 1, b = 2 } }
        resource "shapes_parcel" "native" {
          name = "base"
          one_block { size = 1 }
          list_block { size = 9 }
          dynamic "list_block" {
            for_each = terraform_data.later.output
            content {
              size     = list_block.value
              material = list_block.key
            }
          }
          dynamic "map_block" {
            for_each = toset(["lid"])
            iterator = it
            labels   = [it.key]
            content { size = 3 }
          }
        }
        resource "shapes_parcel" "secret" {
          name = "secret"
          dynamic "list_block" {
            for_each = sensitive([for code in ["hunter"] : "${code}2"])
            content {
              size     = 1
              material = list_block.value
            }
          }
        }"#;
    let json = r#"{ "resource": { "shapes_parcel": { "json": {
        "//": "a comment", "name": "${shapes_parcel.native.name}!", "anything": { "//": "a key" },
        "list": [{ "size": 1 }], "list_block": [{ "size": 2, "//": "a comment" }], "map_block": { "lid": { "size": 3 } },
        "dynamic": { "set_block": { "for_each": [4, 4, 5], "content": { "size": "${set_block.value}" } } }
    } } } }"#;
    let over = r#"{ "resource": { "shapes_parcel": { "native": { "name": "over", "one_block": { "size": 7 } } } } }"#;
    let policy =
        format!("[providers.shapes]\nsource = {:?}\n", required_path("BULKHEAD_TEST_GUESTS").join("shapes.wasm"));
    let [ours, theirs] = [project(native), project(native)];
    for project in [&ours, &theirs] {
        project.requiring(&["shapes"]).write("bulkhead.toml", &policy);
        project.write("more.tf", "shadowed").write("more.tofu", "").write("more.tf.json", json);
        project.write("override.tf.json", over);
    }
    ours.run(APPLY).exits(0).never_shows("hunter2");
    theirs.mirror();
    theirs.tool(Tool::OpenTofu, "init").exits(0);
    theirs.tool(Tool::OpenTofu, APPLY).exits(0);
    assert_eq!(stored(&ours).0, stored(&theirs).0);
    theirs.run(PLAN).exits(0);
}

#[test]
fn a_sensitive_input_leaves_opentofu_nothing_to_do_and_its_output_stays_hidden_here() {
    let project = applied("resource \"terraform_data\" \"it\" { input = sensitive(\"canary\") }\n");
    project.tofu("init").exits(0);
    project.tofu(PLAN).exits(0);
    project.run(PLAN).exits(0);
    project.run("show").exits(0).never_shows("canary");
}
