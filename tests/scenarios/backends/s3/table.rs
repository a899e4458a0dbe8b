//! `dynamodb_table` on moto, against an OpenTofu that knows nothing of the lock file.

use bulkhead_tests::{Moto, Process, Project};
use serde_json::json;

use super::at_the_prompt;
use super::settings::{moto_with_bucket, project_at};
use crate::support::*;

/// An applied project whose bucket and table both have this name.
pub(super) fn applied_with_table(name: &str) -> Project {
    let moto = moto_with_bucket(name);
    let table = json!({
        "TableName": name,
        "BillingMode": "PAY_PER_REQUEST",
        "KeySchema": [{ "AttributeName": "LockID", "KeyType": "HASH" }],
        "AttributeDefinitions": [{ "AttributeName": "LockID", "AttributeType": "S" }],
    });
    let headers = [("x-amz-target", "DynamoDB_20120810.CreateTable"), ("content-type", "application/x-amz-json-1.0")];
    assert_eq!(moto.send("dynamodb", "us-east-1", "POST /", &headers, &table.to_string()).0, 200);
    let project = project_at(&moto.url(), &format!("bucket = {name:?}\nkey = \"k\"\ndynamodb_table = {name:?}"));
    project.run(APPLY).exits(0);
    project
}

#[test]
fn opentofu_and_bulkhead_share_the_tables_lock_and_digest() {
    let project = applied_with_table("shared");
    project.tofu("init").exits(0);
    let apply = at_the_prompt(&project, "1s");
    project.tofu("plan").exits(1).reports("Error acquiring the state lock").reports("bulkhead");

    // The takeover clears the item, and gives the state other bytes and so another digest.
    kill(apply);
    project.run("plan -lock-timeout=30s").exits(0);
    let mut theirs = Process::start(&mut project.tofu_command("apply"));
    theirs.wait_for("Enter a value");
    project.run("plan").exits(1).reports("is locked");
    theirs.send("yes\n");
    theirs.finish().exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn a_state_that_does_not_match_its_digest_is_refused() {
    let project = applied_with_table("digest");
    let s3 = |line, body| Moto::shared().send("s3", "us-east-1", line, &[("content-type", "application/json")], body).1;
    let state = s3("GET /digest/k", "");
    let edited = state.replace("\"one\"", "\"edited\"");
    s3("PUT /digest/k", &edited);
    project.run("plan").exits(1).reports("does not have the MD5 digest");
    s3("DELETE /digest/k", "");
    project.run("plan").exits(1).reports("it is missing");
    project.write("good.tfstate", &state).run("state push -force good.tfstate").exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn a_missing_table_is_an_error_and_leaves_no_lock() {
    let moto = moto_with_bucket("tableless");
    let project = project_at(&moto.url(), "bucket = \"tableless\"\nkey = \"k\"\ndynamodb_table = \"nonesuch\"");
    project.run("plan").exits(1).reports("DynamoDB table").reports("ResourceNotFoundException");
    assert_eq!(moto.send("s3", "us-east-1", "GET /tableless/k.tflock", &[], "").0, 404);
}

#[test]
fn exec_holds_the_tables_lock_and_its_child_keeps_the_digest() {
    let project = applied_with_table("exec");
    project.tofu("init").exits(0);
    let tofu = project.tofu_command("destroy");
    let mut exec = project.command("exec --");
    exec.arg(tofu.get_program()).args(tofu.get_args());
    let mut destroy = Process::start(exec.envs(tofu.get_envs().filter_map(|(name, value)| Some((name, value?)))));
    destroy.wait_for("Enter a value");
    project.tofu("plan").exits(1).reports("Error acquiring the state lock").reports("bulkhead");
    destroy.send("yes\n");
    destroy.finish().exits(0);
    project.run(PLAN).exits(2);
}
