//! IAM policies, which MinIO enforces on temporary keys.

use bulkhead_tests::{Finished, Project, S3Place};
use serde_json::{Value as Json, json};

use super::settings::project_at;
use crate::support::*;

const KEY: &str = "network/terraform.tfstate";

fn project_in(bucket: &str) -> Project {
    assert_eq!(S3Place::server().send("PUT", &format!("/{bucket}"), "").0, 200);
    let project = project_at(&S3Place::server().url(), &format!("bucket = {bucket:?}\nkey = {KEY:?}"));
    project.write("file.tf", ONE_FILE);
    project
}

fn run_with(project: &Project, command: &str, statements: &[Json]) -> Finished {
    let policy = json!({ "Version": "2012-10-17", "Statement": statements });
    let variables = S3Place::server().variables_limited_to(&policy.to_string());
    let variables: Vec<_> = variables.iter().map(|(name, value)| (*name, value.as_str())).collect();
    project.run_with_env(command, &variables)
}

fn allow(actions: &[&str], resource: &str) -> Json {
    json!({ "Effect": "Allow", "Action": actions, "Resource": format!("arn:aws:s3:::{resource}") })
}

#[test]
fn the_documented_policy_is_enough_in_every_workspace() {
    let page = include_str!("../../../../docs/reference/backends/s3.md");
    let policy: Json =
        serde_json::from_str(page.split("```json").nth(1).unwrap().split("```").next().unwrap()).unwrap();
    // MinIO has no DynamoDB.
    let statements = policy["Statement"].as_array().unwrap().iter().filter(|it| !it.to_string().contains("dynamodb"));
    let (project, statements) = (project_in("acme-states"), statements.cloned().collect::<Vec<_>>());
    for workspace in ["default", "blue"] {
        project.write(".terraform/environment", workspace);
        run_with(&project, APPLY, &statements).exits(0).prints("1 added");
        run_with(&project, DESTROY, &statements).exits(0).prints("1 destroyed");
    }
}

#[test]
fn outputs_need_only_the_state_and_each_refusal_names_the_object_and_the_action() {
    let project = project_in("least");
    project.run(APPLY).exits(0);
    let mut statements = vec![allow(&["s3:GetObject"], &format!("least/{KEY}"))];
    run_with(&project, "init", &statements).exits(0);
    run_with(&project, "output word", &statements).exits(0).prints("one");

    project.edit("file.tf", "hello", "goodbye");
    for (refusal, action, resource) in [
        (format!("s3:PutObject on least/{KEY}.tflock"), "s3:*", format!("least/{KEY}.tflock")),
        (format!("s3:ListBucket on least for the prefix {KEY}.journal/"), "s3:ListBucket", "least".into()),
        (format!("s3:PutObject on least/{KEY};"), "s3:PutObject", format!("least/{KEY}")),
        (format!("s3:PutObject on least/{KEY}.journal/"), "s3:*", format!("least/{KEY}.journal/*")),
    ] {
        run_with(&project, APPLY, &statements).exits(1).reports(&refusal);
        statements.push(allow(&[action], &resource));
    }
    assert_eq!(project.read("motd.txt"), "hello");
}
