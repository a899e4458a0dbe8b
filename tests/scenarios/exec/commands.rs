//! Which state a command line means, what is refused, and what a crashed run of Bulkhead has left.

use bulkhead_tests::PgPlace;
use serde_json::json;

use super::*;

#[test]
fn the_state_that_is_locked_is_the_one_that_the_child_uses() {
    let site = Site::local();
    site.exec("plan -out=saved").exits(0);
    let work = site.at_work();
    let is_kept_out =
        |command: &mut Command| drop(finish(command).exits(1).reports("Lock ID: ").never_shows("acquiring"));
    is_kept_out(&mut site.command("state mv a.b a.c"));
    is_kept_out(&mut site.command("state remove a.b"));
    is_kept_out(&mut site.command(&format!("import {ADDRESS} id")));
    is_kept_out(&mut site.command("state push other.tfstate"));
    is_kept_out(&mut site.command("init -migrate-state"));
    is_kept_out(site.command("-chdir=.. taint a.b").current_dir(site.project.path("work")));
    is_kept_out(site.command("-chdir=work plan").env("TF_DATA_DIR", "../.terraform"));
    // A saved plan needs no `init` to find its backend.
    is_kept_out(site.command("apply saved").env("TF_DATA_DIR", "none"));

    finish(site.command("plan").env("TF_WORKSPACE", "other")).exits(0);
    finish(site.command("plan").env("TF_CLI_ARGS_plan", "-state other.tfstate")).exits(0);
    site.exec("validate").exits(0);
    site.let_go();
    work.finish().exits(0);

    let work = site.at_work_with(site.command(&format!("{APPLY} -lock=true -state=other.tfstate")));
    assert!(!site.place.is_locked());
    finish(&mut site.plain("plan -state=other.tfstate")).exits(1).reports("Error acquiring the state lock");
    site.let_go();
    work.finish().exits(0);
    site.exec(&format!("state rm {ADDRESS}")).exits(0).prints("Removed");
    site.exec(&format!("import {ADDRESS} id")).exits(0);
    site.engine("state list").prints(ADDRESS);
}

#[test]
fn what_cannot_be_locked_is_refused_by_name() {
    let site = Site::local();
    site.exec("plan -out=saved").exits(0);
    let refused = |command: &mut Command, why| assert_eq!(finish(command).exits(1).reports(why).stdout, "");
    refused(&mut site.command("plan -lock=false"), "`-lock=false` is not supported");
    refused(site.command("plan").env("TF_CLI_ARGS", "-lock=0"), "`-lock=false` is not supported");
    refused(&mut site.command("apply -state-out=x"), "`-state-out` is not supported");
    refused(&mut site.command("plan -lock-timeout=soon"), "is not a duration");
    refused(&mut site.command("plan -out"), "`-out` needs a value");
    refused(&mut site.command("apply main.tf"), "not a saved plan");
    site.engine(&format!("plan -out={}", site.project.path("ours").display())).exits(0);
    refused(&mut site.command("apply ours"), "`bulkhead apply ours` carries it out");
    refused(site.command("apply saved").env("TF_WORKSPACE", "other"), "the plan is for the workspace `default`");
    refused(&mut site.project.command("exec -- terragrunt apply"), "not \"terragrunt\"");
    refused(&mut site.project.command("exec ./tofu version"), "cannot run \"./tofu\"");
    site.project.write("operator.toml", "[backend.pg]\n");
    refused(site.command("plan").env("BULKHEAD_POLICY", "operator.toml"), "does not permit the backend");
    for (mut record, why) in [
        (json!({ "backend": { "type": "gcs", "config": {} } }), "the `gcs` backend is not supported"),
        (json!({ "backend": { "type": "local", "config": { "novel": 1 } } }), "`novel` is not supported"),
        (json!({ "state_store": {} }), "`state_store` is not supported"),
    ] {
        record["version"] = 3.into();
        site.project.write(".terraform/terraform.tfstate", record.to_string());
        refused(&mut site.command("plan"), why);
    }
}

#[test]
fn a_push_repairs_what_stops_every_other_command() {
    let site = Site::local();
    site.exec(APPLY).exits(0);
    site.exec(&format!("{APPLY} -replace={ADDRESS}")).exits(0);
    let mut newer: serde_json::Value = serde_json::from_slice(&site.place.stored().unwrap()).unwrap();
    newer["serial"] = 99.into();
    site.project.write("errored.tfstate", newer.to_string());
    let hint = format!("bulkhead exec -- {} -chdir=.. state push errored.tfstate", site.tool.path().display());
    finish(site.command("-chdir=.. plan").current_dir(site.project.path("work"))).exits(1).reports(&hint);
    site.exec("state push errored.tfstate").exits(0);
    site.exec(PLAN).exits(0);

    // A kill in the middle of the tool's write leaves this.
    site.place.store(Some(b""));
    site.exec(PLAN).exits(1).reports("is empty, but its backup has objects");
    site.exec("state push errored.tfstate").exits(0);
    site.exec(PLAN).exits(0);
}

/// A migration leaves the old file empty beside its backup. To restore that would undo all later changes.
#[test]
fn a_migration_can_be_asked_for_again_in_a_fresh_checkout() {
    let site = Site { project: project(MAIN), place: Box::new(LocalPlace::fresh()), tool: Tool::Terraform };
    site.project.write("work/main.tf.json", WORK);
    site.exec("init").exits(0);
    site.exec(APPLY).exits(0);
    site.project.write("backend.tf", format!("terraform {{\n{}\n}}\n", site.place.block()));
    for _ in 0..2 {
        fs::remove_dir_all(site.project.path(".terraform")).unwrap();
        backends::migrate(&site).exits(0);
        assert_eq!(site.project.read("terraform.tfstate"), "");
        site.engine("state list").prints(ADDRESS);
    }
}

#[test]
fn an_encrypted_state_is_locked_without_being_read() {
    let encryption = r#"terraform {
      encryption {
        key_provider "pbkdf2" "it" {
          passphrase = "correct horse battery staple"
          iterations = 200000
        }
        method "aes_gcm" "it" { keys = key_provider.pbkdf2.it }
        state { method = method.aes_gcm.it }
      }
    }"#;
    // Here a first lock of Bulkhead's would leave an empty state in the clear.
    let site = Site::on::<PgPlace>();
    site.project.write("encryption.tf", encryption);
    site.exec(APPLY).exits(0);
    site.engine("state list").exits(1).reports("encrypted");
    let work = site.at_work_with(site.command(&format!("{APPLY} -replace={ADDRESS}")));
    site.engine("state rm a.b").exits(1).reports("for apply");
    site.let_go();
    work.finish().exits(0);
}

#[test]
fn the_child_sees_a_crashed_runs_journal_and_repeats_no_create() {
    let (project, server) = rest_project(
        r#"
        terraform {
          required_providers {
            restapi = { source = "registry.terraform.io/hashicorp/restapi" }
          }
        }
        resource "restapi_object" "first" {
          path = "/first"
          data = jsonencode({ id = "it" })
        }
        resource "restapi_object" "second" {
          path       = "/second"
          data       = jsonencode({ id = "it" })
          depends_on = [restapi_object.first]
        }"#,
    );
    let site = Site { project, place: Box::new(LocalPlace::fresh()), tool: Tool::OpenTofu };
    let (_gate, apply) = (server.delay("POST /second"), site.project.start(APPLY));
    server.wait_for("POST /second");
    kill(apply);
    server.behave();
    server.take_requests();

    site.exec("init").exits(0);
    site.exec("plan").exits(0).prints("1 to add").reports("did not finish").reports("restapi_object.second");
    site.exec(APPLY).exits(1).reports("would create them again").reports("restapi_object.second");
    site.exec("init -migrate-state").exits(1).reports("would create them again");
    site.project.run(APPLY).exits(0);
    site.exec(APPLY).exits(0).prints("0 added");
    assert_eq!(writes(&server), [""; 0]);
}
