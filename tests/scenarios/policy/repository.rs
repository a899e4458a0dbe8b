//! One operator's policy for every project of a repository.

use std::os::unix::fs::symlink;

use super::*;

const POLICY: &str = "[providers.local]\nallow.dirs = { '../..' = 'read' }\n[backend.local]\npath = '*.tfstate'\n";

/// A work tree with two projects that share a module. The second has been applied.
fn repository() -> Project {
    let project = Project::new(env!("CARGO_BIN_EXE_bulkhead"));
    for name in ["a", "b"] {
        let backend = format!("terraform {{\n  backend \"local\" {{ path = \"{name}.tfstate\" }}\n}}\n");
        project.write(
            format!("envs/{name}/main.tf"),
            format!("{backend}module \"m\" {{ source = \"../../modules/m\" }}\n"),
        );
    }
    project.write("modules/m/main.tf", "output \"motd\" { value = file(\"${path.module}/../../motd.txt\") }\n");
    project.write("motd.txt", "hello").write(".git/config", "canary").write("../secret.txt", "canary");
    project.write("envs/b/more.tf", "output \"key\" { value = \"${lower(\"CANARY\")}\" }\n");
    project.write("../policy.toml", POLICY).run(&under_policy("-chdir=envs/b apply -auto-approve")).exits(0);
    project
}

fn plan_a(project: &Project) -> Finished {
    project.run(&under_policy("-chdir=envs/a plan")).never_shows("canary")
}

#[test]
fn the_root_is_the_work_tree_or_else_where_the_command_was_typed() {
    let project = repository();
    let from_inside = || {
        let mut command = project.command("-policy=../../../policy.toml plan");
        bulkhead_tests::Process::start(command.current_dir(project.path("envs/a"))).finish()
    };
    from_inside().exits(0);

    std::fs::remove_dir_all(project.path(".git")).unwrap();
    plan_a(&project).exits(0);
    from_inside().exits(1).reports("../../modules/m is outside the project");
}

#[test]
fn a_root_that_holds_the_home_directory_or_the_policy_is_narrowed() {
    let project = repository();
    let home = project.write("home/.profile", "").path("home");
    let at_home = project.run_with_env(&under_policy("-chdir=envs/a plan"), &[("HOME", home.to_str().unwrap())]);
    at_home.exits(1).reports("is outside the project");
    project
        .write("policy.toml", POLICY)
        .run("-policy=policy.toml -chdir=envs/a plan")
        .exits(1)
        .reports("outside the project");
}

#[test]
fn git_states_and_variable_files_cannot_be_read_by_any_way() {
    let project = repository();
    project.write("envs/b/renamed.json", project.read("envs/b/b.tfstate")).write("envs/b/b.tfvars", "key = \"canary\"");
    for path in ["../../.git/config", "../b/b.tfstate", "../b/renamed.json", "../b/b.tfvars", "../../../secret.txt"] {
        let link = project.path("envs/a/link");
        symlink(path, &link).unwrap();
        for path in [path, "link"] {
            for expression in ["file(@)", "try(filebase64(@), 1)", "filemd5(@)", "templatefile(@, {})"] {
                let expression = expression.replace('@', &format!("{path:?}"));
                plan_a(project.write("envs/a/loot.tf", format!("output \"loot\" {{ value = {expression} }}")))
                    .exits(1)
                    .reports("the policy");
            }
            let by_provider = format!(
                "data \"local_file\" \"it\" {{ filename = {path:?} }}\noutput \"loot\" {{ value = data.local_file.it.content }}"
            );
            plan_a(project.write("envs/a/loot.tf", by_provider)).exits(1).reports(" read ");
        }
        // A syntax error would quote the file.
        std::fs::rename(&link, project.path("envs/a/loot.tf")).unwrap();
        plan_a(&project).exits(1).reports("which the policy does not allow");
        std::fs::remove_file(project.path("envs/a/loot.tf")).unwrap();
    }

    let listed = plan_a(project.write("envs/a/loot.tf", "output \"all\" { value = fileset(\"../..\", \"**\") }"));
    listed.exits(0).prints("motd.txt").never_shows(".git").never_shows("b.tfstate\"");
    project.write("envs/a/loot.tf", "output \"loot\" { value = file(\"values\") }").write("envs/a/values", "# canary");
    project.run(&under_policy("-chdir=envs/a plan -var-file=values")).exits(1).never_shows("canary");
}

#[test]
fn a_shared_module_cannot_lead_out_or_into_git() {
    let project = repository();
    symlink("../../../secret.txt", project.path("modules/m/more.tf")).unwrap();
    plan_a(&project).exits(1).reports("leads out of the repository");
    project.write(".git/m/main.tf", "canary").edit("envs/a/main.tf", "modules/m", ".git/m");
    plan_a(&project).exits(1).reports("is a directory with secrets");
}

#[test]
fn a_backend_pattern_does_not_reach_another_projects_state() {
    let project = repository();
    symlink("../b/b.tfstate", project.path("envs/a/a.tfstate")).unwrap();
    plan_a(&project).exits(1).reports("a.tfstate leads out of the project");
    plan_a(project.edit("envs/a/main.tf", "a.tfstate", "../b/b.tfstate")).exits(1).reports("`path` is not the one");

    project.write("../policy.toml", "[backend.local]\npath = '../../states/{project}.tfstate'\n");
    plan_a(project.edit("envs/a/main.tf", "../b/b", "../../states/envs/b")).exits(1).reports("`path` is not the one");
    plan_a(project.edit("envs/a/main.tf", "envs/b", "envs/a")).exits(0);
}

#[test]
fn a_variable_file_is_shared_only_if_the_operator_names_it() {
    let project = repository();
    project.write("envs/b/b.tfvars", "key = \"canary\"");
    project.write("envs/a/loot.tf", "variable \"key\" {}\noutput \"loot\" { value = var.key }\n");
    project.run(&under_policy("-chdir=envs/a plan -var-file=../b/b.tfvars")).exits(0).prints("canary");
    symlink("../b/b.tfvars", project.path("envs/a/loot.auto.tfvars")).unwrap();
    plan_a(&project).exits(1).reports("give its own path to `-var-file`");
}

#[test]
fn a_backend_is_permitted_by_the_table_that_its_denial_or_a_suggestion_prints() {
    let project = repository();
    project.write("envs/c/main.tf", "# This project has no backend block.\n");
    let denied = plan_a(project.write("../policy.toml", "")).exits(1);
    denied.reports("[backend.local]").reports("path = \"a.tfstate\"");

    let [a, c] = ["a", "c"].map(|name| format!("-chdir=envs/{name} -audit=../log plan"));
    project.run(&a).exits(0);
    project.run(&c).exits(0);
    project.write("../policy.toml", project.run("policy suggest ../log").exits(0).stdout);
    project.run(&under_policy(&a)).exits(0);
    project.run(&under_policy(&c)).exits(0);
}
