//! What goes with an object besides its attributes, and the ways into the state besides a create.

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_tests::Tool;
use serde_json::json;

use super::{BOTH, Hosted, error_with};
use crate::support::{APPLY, PLAN};

const PARCEL: &str = r#"resource "shapes_parcel" "a" { name = "first" }"#;

#[test]
fn private_data_stays_with_its_own_object_through_a_replacement() {
    for tool in BOTH {
        let hosted = Hosted::new(tool, "shapes", PARCEL);
        hosted.run(APPLY).exits(0);
        hosted.edit("first", "second").run(APPLY).exits(0).prints("deleted with the notes: planned first, made");
        assert_eq!(hosted.instance("a")["private"], BASE64_STANDARD.encode("planned second, made"));
    }
}

#[test]
fn old_state_is_upgraded_unless_the_provider_refuses() {
    let hosted = Hosted::new(Tool::OpenTofu, "whole_sdk", r#"resource "yard_ship" "a" { name = "Argo" }"#);
    hosted.run(APPLY).exits(0);
    let now = hosted.instance("a");
    hosted.edit_first_instance(|ship| {
        ship["attributes"]["title"] = ship["attributes"].as_object_mut().unwrap().remove("name").unwrap();
        ship["schema_version"] = 0.into();
    });
    hosted.run(PLAN).exits(1).reports("this state is too old");
    hosted.edit_first_instance(|ship| ship["schema_version"] = 1.into());
    hosted.run(APPLY).exits(0).prints("0 added, 0 changed, 0 destroyed");
    assert_eq!(hosted.instance("a"), now);
}

#[test]
fn terraform_stores_upgrades_and_imports_by_an_identity() {
    let import = "\nimport {\n  to = shapes_parcel.a\n  identity = { name = \"FIRST\" }\n}\n";
    let hosted = Hosted::new(Tool::Terraform, "shapes", &format!("{PARCEL}{import}"));
    hosted.run(PLAN).exits(1).reports("can be imported by `id`, but not by `identity`");
    hosted.edit("FIRST", "first").run(APPLY).exits(0).prints("1 imported, 0 added, 0 changed");
    let identity = || ["identity_schema_version", "identity"].map(|key| hosted.instance("a")[key].clone());
    assert_eq!(identity(), [json!(1), json!({ "name": "first" })]);

    hosted.edit_first_instance(|parcel| {
        (parcel["identity_schema_version"], parcel["identity"]) = (0.into(), json!({ "label": "first" }));
    });
    hosted.run(APPLY).exits(0).prints("0 added, 0 changed, 0 destroyed");
    assert_eq!(identity(), [json!(1), json!({ "name": "first" })]);

    hosted.edit(r#""a" { name = "first""#, r#""a" { name = "second""#).run(APPLY).exits(0);
    assert_eq!(identity(), [json!(1), json!({ "name": "second" })]);
}

#[test]
fn an_object_is_imported_by_its_id() {
    let hosted = Hosted::new(Tool::OpenTofu, "shapes", PARCEL);
    hosted.run("import shapes_parcel.a lost").exits(1).reports(r#"there is no `shapes_parcel` with the id "lost""#);
    hosted.run("import shapes_parcel.a first").exits(0);
    hosted.run(PLAN).exits(0);
}

#[test]
fn a_provider_block_may_be_unknown_until_apply() {
    let main = r#"
        resource "terraform_data" "port" { input = "oslo" }
        provider "yard" { port = terraform_data.port.output }
        resource "yard_ship" "a" { name = "Titanic" }
        data "yard_tide" "noon" { depends_on = [yard_ship.a] }
        output "seen" { value = "${yard_ship.a.id} at ${data.yard_tide.noon.hour}: ${data.yard_tide.noon.metres}" }
    "#;
    for tool in BOTH {
        let hosted = Hosted::new(tool, "whole_sdk", main);
        hosted.run(APPLY).exits(0).prints("oslo/Titanic at 6: 1.5").prints("Warning: that name is unlucky");
        hosted.edit("oslo", "atlantis").run(PLAN).exits(1).reports("Hint: give this block a `depends_on`");
        let run = hosted.edit("[yard_ship.a]", "[terraform_data.port]").run(APPLY).exits(1);
        let run = run.prints("Warning: not refreshed");
        assert!(error_with(&run, "that port has sunk").contains("on main.tf line 2,"), "{run}");
    }
}
