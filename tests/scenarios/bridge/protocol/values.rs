//! Every shape of value, through a plan, an apply and the state. The tools check each answer themselves.

use bulkhead_tests::Tool;
use serde_json::json;

use super::{BOTH, Hosted, error_with};
use crate::support::{APPLY, PLAN};

const EVERY_SHAPE: &str = r#"
resource "terraform_data" "later" { input = 2 }

locals {
  two     = terraform_data.later.output
  # This is what 1 / 3 rounds to in the host.
  rounded = tonumber("0.${join("", [for _ in range(153) : 3])}4")
  numbers = [1 / 3, local.rounded, 1208925819614629174706176, 0.1, -0.5, pow(2, 0.5), 1 / 25 * 25, 1]
}

resource "shapes_parcel" "nested" {
  name = "nested"
  one  = { size = 1 }
  list = [{ size = 3 }, { size = local.two }]
  set  = [{ size = 2 }, { size = local.two }, { size = 4 }]
  map  = { "a/b" = { size = 5 } }
  tags = ["2", local.two, "é"]

  one_block { size = 6 }
  list_block { size = 7 }
  list_block { size = local.two }
  set_block { size = 8 }
  set_block { size = local.two }
  map_block "lid" { size = 9 }
}

resource "shapes_parcel" "unknown" {
  name     = "unknown"
  anything = local.two
  notes    = [{ says = 1 }, {}, { says = local.two }]
  list     = local.two == 2 ? [{ size = 1 }] : []

  dynamic "list_block" {
    for_each = range(local.two)
    content { size = list_block.value + 1 }
  }
}

resource "shapes_parcel" "exact" {
  name     = "exact"
  numbers  = local.numbers
  anything = { set = toset([1 / 3]), tuple = [true, null, local.two], map = tomap({ a = "b" }), none = tostring(null) }
}

resource "shapes_pallet" "bare" { load = 1 }

resource "shapes_pallet" "strapped" {
  load = shapes_pallet.bare.side[0].metres

  secret_sizes = [{ metres = 4 }]
  strap { metres = 2 }
}

output "numbers" { value = local.numbers }
"#;

#[test]
fn every_shape_survives_a_saved_plan_and_then_plans_nothing() {
    for tool in BOTH {
        let hosted = Hosted::new(tool, "shapes", EVERY_SHAPE);
        hosted.run("plan -out saved").exits(0);
        hosted.run("apply saved").exits(0);
        hosted.run(PLAN).exits(0);

        let stored = |name| hosted.instance(name)["attributes"].clone();
        let part = |size| json!({ "size": size, "material": "wood" });
        let nested = json!({
            "id": "nested", "name": "nested", "anything": null, "numbers": null, "notes": null, "tags": ["2", "é"],
            "one": part(1), "list": [part(3), part(2)], "set": [part(2), part(4)], "map": { "a/b": part(5) },
            "one_block": part(6), "list_block": [part(7), part(2)], "set_block": [part(2), part(8)],
            "map_block": { "lid": part(9) },
        });
        assert_eq!(stored("nested"), nested);
        assert_eq!(stored("unknown")["list_block"], json!([part(1), part(2)]));
        assert_eq!(stored("unknown")["anything"], json!({ "value": 2, "type": "number" }));
        assert_eq!(stored("unknown")["notes"][2]["says"], stored("unknown")["anything"]);
        assert_eq!(stored("exact")["numbers"], hosted.project.state()["outputs"]["numbers"]["value"]);
        let types = json!({
            "map": ["map", "string"], "none": "string", "set": ["set", "number"],
            "tuple": ["tuple", ["bool", "dynamic", "number"]],
        });
        assert_eq!(stored("exact")["anything"]["type"], json!(["object", types]));
        let pallet = |load, strap| json!({ "load": load, "strap": [{ "metres": strap }], "side": [{ "metres": load }], "secret_sizes": null });
        assert_eq!(stored("bare"), pallet(1, 5));

        hosted.edit("load = 1", "load = 3").edit("size = 9", "size = 10");
        hosted.run(APPLY).exits(0).prints("0 added, 3 changed, 0 destroyed");
        assert_eq!(stored("strapped"), pallet(3, 2));
    }
}

#[test]
fn the_attribute_that_forces_a_replacement_is_marked() {
    let main = r#"
        resource "shapes_parcel" "a" {
          name = "a"
          one  = { size = 1, material = "one-old" }
          list = [{ size = 1, material = "list-old" }]
          map  = { k = { size = 1, material = "map-old" } }
          map_block "lid" {
            size     = 1
            material = "block-old"
          }
        }
        resource "shapes_parcel" "b" {
          name = "b"
          set_block {
            size     = 1
            material = "set-old"
          }
        }
        resource "shapes_parcel" "ignored" {
          name = "ignored-old"
          one  = { size = 1, material = "ignored-old" }
          lifecycle { ignore_changes = all }
        }
    "#;
    let hosted = Hosted::new(Tool::OpenTofu, "shapes", main);
    hosted.run(APPLY).exits(0);
    let mut plan = hosted.edit("-old", "-new").run(PLAN).exits(2).prints("2 to add, 0 to change, 2 to destroy");
    for place in ["one", "list", "map", "block"] {
        plan = plan.prints(&format!(r#""{place}-old" -> "{place}-new" # forces replacement"#));
    }
    plan.prints("set_block { # forces replacement");
}

#[test]
fn write_only_values_reach_the_provider_and_no_file_and_sensitive_ones_no_screen() {
    let main = r#"
        variable "password" {
          default   = "swordfish"
          ephemeral = true
        }
        resource "yard_ship" "a" {
          name     = "Argo"
          password = var.password
          crew     = { jason = { pay = 987654 } }
          mast {
            height = 30
            key    = "hunter2"
          }
        }
    "#;
    for tool in BOTH {
        let hosted = Hosted::new(tool, "whole_sdk", main);
        let run = hosted.run(APPLY).exits(0).prints("pay = (sensitive value)");
        run.never_shows("987654").never_shows("swordfish").never_shows("hunter2");
        let ship = hosted.instance("a")["attributes"].clone();
        let log = ship["log"].as_str().unwrap();
        assert!(log.contains(r#""password":9"#) && log.contains(r#""keys":[7]"#), "{log}");
        assert_eq!(ship["mast"], json!([{ "height": 30, "sails": 3, "key": null }]));
        assert!(!hosted.project.read("terraform.tfstate").contains("swordfish"));
        hosted.run(PLAN).exits(0);
    }
}

#[test]
fn a_diagnostic_points_at_its_line() {
    let main = r#"resource "shapes_parcel" "a" {
          name = "a"
          list_block { size = 1 }
          list_block { size = 0 }
          map_block "lid" { size = 0 }
          one = { size = 0 }
          set_block { size = 0 }
          list = [
            { size = 1 },
            { size = 0 },
          ]
        }
        resource "shapes_parcel" "endless" {
          name    = "endless"
          numbers = [1 / 0]
        }
    "#;
    for tool in BOTH {
        let run = Hosted::new(tool, "shapes", main).run("validate").exits(1);
        let lines = [
            ("list_block[1].size", 4),
            (r#"map_block["lid"].size"#, 5),
            ("one.size", 6),
            ("list[1].size", 10),
            ("finite", 15),
        ];
        for (mark, line) in lines {
            assert!(error_with(&run, mark).contains(&format!("on main.tf line {line},")), "{mark}: {run}");
        }
        assert!(error_with(&run, "set_block[0].size").contains("must be at least 1"), "{run}");
    }
}

#[test]
fn an_attribute_of_ten_mebibytes_is_planned_applied_and_destroyed() {
    let main = r#"
        resource "shapes_parcel" "big" {
          name     = "big"
          anything = sensitive(file("big.txt"))
        }
    "#;
    let (hosted, big) = (Hosted::new(Tool::OpenTofu, "shapes", main), "0123456789abcde\n".repeat(10 << 16));
    hosted.project.write("big.txt", &big);
    hosted.run(APPLY).exits(0);
    assert!(hosted.instance("big")["attributes"]["anything"]["value"] == *big);
    hosted.run("destroy -auto-approve").exits(0).prints("1 destroyed");
}
