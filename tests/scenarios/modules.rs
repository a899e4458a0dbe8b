//! What modules and lifecycle rules do that OpenTofu cannot be the judge of. The rest is in `differential`.

use std::os::unix::fs::symlink;

use bulkhead_tests::Response;

use crate::support::*;

const OUTPUT: &str = "output \"word\" { value = \"canary\" }\n";

fn calling(source: &str) -> String {
    format!("module \"m\" {{ source = {source:?} }}\noutput \"word\" {{ value = module.m.word }}\n")
}

#[test]
fn a_remote_module_must_have_been_fetched_for_this_source() {
    let project = project("");
    let source = |name: &str| calling(&format!("file::{}", project.path(name).display()));
    project.write("one/main.tf", OUTPUT).write("two/main.tf", OUTPUT).write("main.tf", source("one"));
    project.run("plan").exits(1).reports("the module \"m\" is not installed").reports("`tofu get`");
    project.run("init").exits(1).reports("cannot download the source").reports("`tofu get`");

    project.tofu("get").exits(0);
    project.run("init").exits(0);
    project.run("plan").exits(0).prints("canary");

    project.write("main.tf", source("two"));
    project.run("plan").exits(1).reports("fetched for another `source`").reports("`tofu get`");
}

#[test]
fn under_a_policy_no_module_is_read_from_outside_the_project() {
    let project = project("");
    let manifest = r#"{"Modules": [{"Key": "m", "Source": "example.com/m", "Dir": "../outside"}]}"#;
    project.write("../operator.toml", "").write("../outside/main.tf", OUTPUT).write("inside/other.tf", "");
    project.write(".terraform/modules/modules.json", manifest);
    symlink("../outside", project.path("link")).unwrap();
    symlink("../../outside/main.tf", project.path("inside/main.tf")).unwrap();
    for source in ["../outside", "./link", "./inside", "example.com/m"] {
        project.write("main.tf", calling(source));
        project.run("plan").exits(0).prints("canary");
        project
            .run("plan -policy=../operator.toml")
            .exits(1)
            .reports("the policy does not allow")
            .never_shows("canary");
    }
}

#[test]
fn a_provider_cannot_write_a_modules_files() {
    for name in ["m/main.tf", "m/new.tf", "shared.txt", "data/modules/modules.json"] {
        let project = project(&(calling("./m") + &ONE_FILE.replace("motd.txt", name)));
        project.write("shared.txt", OUTPUT).write("m/main.tf", "");
        symlink("../shared.txt", project.path("m/linked.tf")).unwrap();
        project.run_with_env(APPLY, &[("TF_DATA_DIR", "data")]).exits(1).reports("no provider");
        assert_ne!(std::fs::read_to_string(project.path(name)).unwrap_or_default(), "hello");
    }
}

#[test]
fn modules_without_end_are_refused() {
    let call = |name: &str, source: &str| format!("module \"{name}\" {{\n  source = \"{source}\"\n}}\n");
    let project = project(&call("a", "./m0"));
    project.write("m0/main.tf", call("a", "../m1")).write("m1/main.tf", call("a", "../m0"));
    project.run("validate").exits(1).reports("the module in m0 calls itself");

    let levels = |depth: usize, calls: &dyn Fn(&str) -> String| {
        for level in 0..depth {
            project.write(format!("m{level}/main.tf"), calls(&format!("../m{}", level + 1)));
        }
        project.write(format!("m{depth}/main.tf"), "");
    };
    levels(70, &|next| call("a", next));
    project.run("validate").exits(1).reports("nested deeper than the limit of 64");
    levels(40, &|next| call("a", next) + &call("b", next));
    project.run("validate").exits(1).reports("the limit of 100000 `module` blocks");
    levels(3, &|next| call("a", next).replace('}', "  count = 10000\n}"));
    project.write("bulkhead.toml", "[limits]\ninstances = 50000\n");
    project.run("plan").exits(1).reports("the limit of 50000 instances");
}

#[test]
fn a_kill_at_either_half_of_a_replacement_loses_neither_object() {
    let main = r#"
        variable "name" {}
        resource "restapi_object" "it" {
          path = "/things"
          data = jsonencode({ id = var.name })
          lifecycle { create_before_destroy = true }
        }
    "#;
    for request in ["POST /things", "DELETE /things/old"] {
        let (project, server) = rest_project(main);
        project.run(&format!("{APPLY} -var name=old")).exits(0);
        let (replace, gate) = (format!("{APPLY} -var name=new"), server.delay(request));
        server.intercept(|it| (it.method == "DELETE").then(|| Response::json(500, &serde_json::json!({}))));
        server.take_requests();
        let run = project.start(&replace);
        server.wait_for(request);
        kill(run);
        drop(gate);
        server.behave();
        assert_eq!(server.objects("/things").len(), 2);

        server.take_requests();
        project.run(&replace).exits(0).prints("deposed object");
        assert_eq!(writes(&server), ["DELETE /things/old"]);
        project.run(&format!("{PLAN} -var name=new")).exits(0);
    }
}

#[test]
fn creating_first_can_be_turned_on_while_a_dependency_is_renamed() {
    let main = |name: &str, first: bool| {
        format!(
            "resource \"terraform_data\" \"{name}\" {{}}\nresource \"terraform_data\" \"user\" {{\n\
             triggers_replace = terraform_data.{name}.id\nlifecycle {{ create_before_destroy = {first} }}\n}}\n"
        )
    };
    let project = applied(&main("old", false));
    let log = project.write("main.tf", main("new", true)).run(APPLY).exits(0).prints("2 added, 0 changed, 2 destroyed");
    let lines = ["new: created", "user: creating", "user: created", "user: destroying"];
    assert!(lines.map(|line| log.stderr.find(line).expect(line)).is_sorted(), "{log}");
    project.run(PLAN).exits(0);
}

#[test]
fn a_value_that_becomes_sensitive_is_hidden_though_its_changes_are_ignored() {
    let project = project("variable \"word\" { default = \"canary\" }");
    let resource = "resource \"terraform_data\" \"a\" {\n  triggers_replace = var.word\n  input = 1\n  \
                    lifecycle { ignore_changes = [triggers_replace] }\n}\n";
    project.write("a.tf", resource).run(APPLY).exits(0);
    project.write("main.tf", "variable \"word\" { sensitive = true }").edit("a.tf", "= 1", "= 2");
    let secretly = [("TF_VAR_word", "canary"), ("TF_LOG", "trace")];
    project.run_with_env(APPLY, &secretly).exits(0).prints("1 changed").never_shows("canary");
    project.run("show").exits(0).never_shows("canary");
}

#[test]
fn a_destroy_spares_what_is_to_be_forgotten() {
    let project = applied(ONE_FILE);
    project.write("main.tf", "removed {\n  from = local_file.motd\n  lifecycle { destroy = false }\n}\n");
    project.run("destroy -auto-approve").exits(0).prints("1 to forget");
    assert_eq!(project.read("motd.txt"), "hello");
    assert!(addresses(&project).is_empty());
}
