//! A secret stays secret. Each one here has `canary` in it.

use std::os::unix::fs::PermissionsExt;

use super::*;

const VARIABLE: &str = "variable \"secret\" { sensitive = true }\n";

fn run_with_secret(project: &Project, arguments: &str) -> Finished {
    project.run_with_env(arguments, &[("TF_VAR_secret", "canary<@ 47/11")]).never_shows("canary")
}

fn mode(project: &Project, name: &str) -> u32 {
    project.path(name).metadata().expect("a file").permissions().mode() & 0o777
}

#[test]
fn a_quoted_line_hides_a_literal_that_may_be_secret() {
    for main in [
        "locals {\n  address = \"amqp://app:canary@${var.hots}\"\n}\n",
        "variable \"api_token\" {\n  type = number\n  default = \"canary\"\n}\n",
        "provider \"restapi\" {\n  uri = \"https://app:canary@${var.hots}\"\n}\n",
    ] {
        project(main).run("validate").exits(1).reports("main.tf:").never_shows("canary");
    }
    project("output \"a\" { value = var.hots }\n").run("validate").exits(1).reports("value = var.hots }");
}

#[test]
fn a_secret_inside_a_longer_string_is_hidden_when_a_server_repeats_it() {
    let main = named("it", "a", "").replace("id = \"a\"", "login = \"ann:${var.secret}@db\"");
    let (project, server) = rest_project(&(main + VARIABLE));
    server.intercept(|_| Some(Response::json(400, &json!({ "error": "canary<@ 47/11 is too weak" }))));
    run_with_secret(&project, APPLY).exits(1).reports("is too weak");
}

#[test]
fn an_id_that_holds_a_secret_is_hidden() {
    let (project, _server) = rest_project(&(named("it", "${var.secret}", "") + VARIABLE));
    for command in [APPLY, "show", PLAN, DESTROY] {
        // `jsonencode` escapes the `&`, and the id does not.
        project.run_with_env(command, &[("TF_VAR_secret", "canary&4711")]).exits(0).never_shows("canary");
    }
}

#[test]
fn the_output_of_terraform_data_is_as_sensitive_as_its_input() {
    let project = project(&format!("{VARIABLE}resource \"terraform_data\" \"it\" {{ input = var.secret }}\n"));
    run_with_secret(&project, APPLY).exits(0);
    run_with_secret(&project, "show").exits(0).prints("(sensitive value)");
    project.edit("main.tf", "var.secret }", "\"plain\" }");
    run_with_secret(&project, APPLY).exits(0);
    run_with_secret(&project, "show").exits(0).prints("\"plain\"");
}

#[test]
fn a_file_with_a_secret_is_private_even_if_it_was_there_before() {
    for type_name in ["local_file", "local_sensitive_file"] {
        let main = ONE_FILE.replace("local_file", type_name).replace("\"hello\"", "var.secret");
        let project = project(&(main + VARIABLE));
        project.write("motd.txt", "public");
        fs::set_permissions(project.path("motd.txt"), fs::Permissions::from_mode(0o644)).unwrap();
        run_with_secret(&project, APPLY).exits(0);
        assert_eq!(mode(&project, "motd.txt") & 0o077, 0, "{type_name}");
        run_with_secret(&project, PLAN).exits(0);

        fs::set_permissions(project.path("motd.txt"), fs::Permissions::from_mode(0o755)).unwrap();
        run_with_secret(&project, APPLY).exits(0);
        assert_eq!(mode(&project, "motd.txt") & 0o077, 0, "{type_name}");
    }
}

#[test]
fn a_directory_grant_opens_no_file_that_holds_secrets() {
    let project = applied(ONE_FILE);
    project.write("terraform.tfvars", "").write("prod.tfbackend", "").write("more.auto.tfvars.json", "{}");
    std::os::unix::fs::symlink("terraform.tfstate", project.path("alias")).unwrap();
    let read = |name: &str| {
        project.write("read.tf", format!("data \"local_file\" \"it\" {{ filename = \"{name}\" }}\n")).run("plan")
    };
    project.run("plan -out=saved").exits(0);
    let variable_files = ["./terraform.tfvars", "more.auto.tfvars.json"];
    for name in variable_files.into_iter().chain(["terraform.tfstate", "prod.tfbackend", "alias", "saved"]) {
        read(name).exits(1).reports("no provider may read");
    }
    read("motd.txt").exits(0);
}

#[test]
fn encryption_that_the_environment_asks_for_is_not_ignored() {
    let project = project(ONE_FILE);
    let refused = project.run_with_env(APPLY, &[("TF_ENCRYPTION", "state { enforced = true }")]).exits(1);
    refused.reports("TF_ENCRYPTION is set, and Bulkhead cannot encrypt a state or a plan");
    assert_eq!(project.list(""), ["main.tf"]);
    project.run_with_env(APPLY, &[("TF_ENCRYPTION", "")]).exits(0);
}

#[test]
fn a_secret_in_a_path_is_hidden_in_errors_and_hints() {
    let (project, server) = rest_project(&(named("it", "a", "object_id = var.secret") + VARIABLE));
    server.intercept(|_| Some(Response::new(403, "")));
    run_with_secret(&project, APPLY).exits(1).reports("403");

    project.write("main.tf", ONE_FILE.replace("motd.txt", "../${var.secret}") + VARIABLE);
    run_with_secret(&project, APPLY).exits(1).reports("allow.dirs");
}
