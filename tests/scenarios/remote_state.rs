//! `terraform_remote_state`, beside real OpenTofu and under an operator's policy. The backends' suite has the rest.

use bulkhead_tests::Project;

use crate::support::*;

const OTHER: &str = r#"
output "list" { value = [1, terraform.workspace] }
output "password" {
  value     = "canary"
  sensitive = true
}
"#;

const READER: &str = r#"
data "terraform_remote_state" "other" {
  backend   = "local"
  config    = { workspace_dir = "other/terraform.tfstate.d" }
  workspace = "prod"
  defaults  = { list = "unused", absent = 7 }
}
locals { outputs = data.terraform_remote_state.other.outputs }
output "seen" { value = [local.outputs.list, local.outputs.absent] }
"#;

fn reader() -> Project {
    let project = project(READER);
    project
        .write("other/main.tf", OTHER)
        .run_with_env(&format!("-chdir=other {APPLY}"), &[("TF_WORKSPACE", "prod")])
        .exits(0);
    project
}

#[test]
fn it_stores_what_opentofu_does_and_a_sensitive_output_stays_hidden() {
    let project = reader();
    project.tofu(APPLY).exits(0);
    let theirs = project.state();
    project.run(PLAN).exits(0).never_shows("canary");
    project.forget_state().run(APPLY).exits(0).never_shows("canary");
    let attributes = |state: &serde_json::Value| state["resources"][0]["instances"][0]["attributes"].clone();
    assert_eq!((attributes(&project.state()), &project.state()["outputs"]), (attributes(&theirs), &theirs["outputs"]));
    project.tofu(PLAN).exits(0);

    project.run("show").exits(0).never_shows("canary");
    project.write("leak.tf", "output \"leak\" { value = local.outputs.password }");
    project.run("plan").exits(1).reports("sensitive").never_shows("canary");
}

#[test]
fn it_is_read_during_the_apply_if_its_arguments_are_unknown() {
    let project = reader();
    project.edit("main.tf", "\"prod\"", "terraform_data.name.output");
    project.write("name.tf", "resource \"terraform_data\" \"name\" { input = \"prod\" }");
    project.run("plan -out=saved").exits(0).prints("known after apply");
    project.run("apply saved").exits(0).prints("\"prod\"").never_shows("canary");
}

#[test]
fn a_mistake_in_its_arguments_is_named() {
    for (right, wrong, cause) in [
        ("workspace_dir", "workspace_dri", "did you mean `workspace_dir`?"),
        ("\"other/terraform.tfstate.d\"", "[]", "must be of the type string"),
        ("\"local\"", "\"gcs\"", "the `gcs` backend is not supported"),
        ("\"prod\"", "\"../prod\"", "not the name of a workspace"),
        ("\"prod\"", "\"prdo\"", "there is no state in"),
        ("{ list = \"unused\", absent = 7 }", "7", "`defaults` must be an object"),
    ] {
        reader()
            .edit("main.tf", right, wrong)
            .run("plan")
            .exits(1)
            .reports(cause)
            .reports("data.terraform_remote_state.other");
    }
}

#[test]
fn under_an_operators_policy_only_listed_states_are_read_and_their_secrets_stay_unseen() {
    let project = reader();
    let plan = |policy: &str| {
        project.write("../operator.toml", policy).run("plan -policy=../operator.toml").never_shows("canary")
    };
    let table = "[[remote_state.local]]\nworkspace_dir = \"other/terraform.tfstate.d\"\n";
    let denial = plan("").exits(1).stderr;
    let suggested = &denial[denial.find("[[remote_state").expect("a table")..];
    plan(suggested).exits(0);
    plan(table).exits(1).reports("does not permit reading this state");
    plan(&format!("{}workspace = '*'", table.replace("other", "third"))).exits(1);

    project.write("leak.tf", "output \"leak\" { value = nonsensitive(local.outputs.password) }");
    plan(&format!("{table}{table}workspace = 'p*'")).exits(1).reports("nonsensitive");
}

#[test]
fn a_sensitive_setting_reaches_no_message() {
    let project = reader();
    project.edit("main.tf", "\"other/terraform.tfstate.d\"", "var.place");
    project.write("place.tf", "variable \"place\" { sensitive = true }").write("../operator.toml", "");
    project.run("plan -var place=canary-folder").exits(1).reports("there is no state in").never_shows("canary");
    let untrusted = project.run("plan -var place=canary-folder -policy=../operator.toml").exits(1);
    untrusted.reports("cannot be sensitive").never_shows("canary");
}

#[test]
fn a_change_cannot_look_at_a_secret_that_an_earlier_apply_has_copied() {
    let project = reader();
    project
        .write("copy.tf", "resource \"terraform_data\" \"copy\" { input = local.outputs.password }")
        .run(APPLY)
        .exits(0);
    project.write("../operator.toml", "[[remote_state.local]]\npath = 'any'");
    project.write("copy.tf", "resource \"terraform_data\" \"copy\" {\n  lifecycle { ignore_changes = all }\n}");
    project.write("main.tf", "output \"leak\" { value = nonsensitive(terraform_data.copy.output) }");
    project.run("plan -policy=../operator.toml").exits(1).reports("nonsensitive").never_shows("canary");
}
