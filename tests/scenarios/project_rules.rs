//! What a policy says about a project as a whole: its limits, and that its files stay inside it.

use std::fs;
use std::os::unix::fs::symlink;

use bulkhead_tests::Project;

use crate::support::*;

const UNDER_OPERATOR: &str = "apply -auto-approve -policy=../operator.toml";

fn operated() -> Project {
    let project = project(ONE_FILE);
    project.write("../operator.toml", "[providers.local]\nallow.dirs = { \".\" = \"write\" }\n");
    project
}

#[test]
fn the_limits_on_files_and_instances_name_their_settings() {
    let project = project(&ONE_FILE.replace("{\n", "{\n  count = 3\n"));
    project.write("bulkhead.toml", "[limits]\nconfig_file = \"20B\"\n");
    project.run(PLAN).exits(1).reports("main.tf is larger than the limit of 20 bytes").reports("`limits.config_file`");
    project.write("bulkhead.toml", "[limits]\ninstances = 2\n");
    project.run(PLAN).exits(1).reports("limit of 2 instances").reports("`limits.instances`");
    project.write("bulkhead.toml", "[limits]\ninstances = 3\n").run(PLAN).exits(2);
}

#[test]
fn under_an_operator_no_link_leads_out_of_the_project() {
    let files = ["extra.tf", "terraform.tfvars", "named.tfvars", "terraform.tfstate", "terraform.tfstate.backup"];
    let links = files.map(|name| (name, "../outside/environment")).into_iter().chain([(".terraform", "../outside")]);
    for (name, target) in links {
        let project = operated();
        project.write("../outside/environment", "a canary !");
        symlink(target, project.path(name)).unwrap();
        let named = if name == "named.tfvars" { " -var-file=named.tfvars" } else { "" };
        let refused = project.run(&format!("{UNDER_OPERATOR}{named}")).exits(1);
        refused.reports(name).reports("leads out of the project").never_shows("canary");
        assert_eq!(project.read("../outside/environment"), "a canary !");
    }
}

#[test]
fn links_within_the_project_and_files_that_the_operator_names_still_work() {
    let project = operated();
    project.write("shared/variables", "variable \"v\" {}\noutput \"v\" { value = var.v }");
    project.write("../operator.tfvars", "v = \"given\"");
    symlink("shared/variables", project.path("variables.tf")).unwrap();
    project.run(&format!("{UNDER_OPERATOR} -var-file=../operator.tfvars")).exits(0).prints("given");

    fs::rename(project.path("terraform.tfstate"), project.path("../kept.tfstate")).unwrap();
    symlink("../kept.tfstate", project.path("terraform.tfstate")).unwrap();
    project.run("plan -detailed-exitcode -var v=given").exits(0);
}

#[test]
fn what_a_protected_name_links_to_is_protected() {
    let project = project(&ONE_FILE.replace("motd.txt", "shared/settings"));
    project.write("shared/settings", "locals {}\n");
    symlink("shared/settings", project.path("settings.tf")).unwrap();
    project.run(APPLY).exits(1).reports(r#"no provider may write "shared/settings""#);
    assert_eq!(project.read("shared/settings"), "locals {}\n");
}
