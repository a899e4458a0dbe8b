//! Terraform's module registry protocol. Real OpenTofu uses the same server, so it vouches for the server's answers.

use std::sync::Arc;

use bulkhead_tests::{GitRepository, Process, Response, Server};
use serde_json::json;
use tar::EntryType::Regular;

use super::archives::{project_and_server, tar_gz};
use super::*;

/// Serves `acme/queue/aws` in these `versions`. Each version's output is the version and `suffix`.
fn serve(server: &Server, versions: &[&str], suffix: &'static str) {
    let versions: Arc<[_]> = versions.iter().map(|version| json!({ "version": version })).collect();
    server.intercept(move |request| {
        if let Some(version) = request.path.strip_prefix("/archives/") {
            let main = module_saying(&format!("{}{suffix}", version.trim_end_matches(".tgz")));
            return Some(Response::bytes(tar_gz(&[
                ("queue-1/modules/a/main.tf", Regular, &main),
                ("queue-1/main.tf", Regular, ""),
            ])));
        }
        if request.path == "/.well-known/terraform.json" {
            return Some(Response::json(200, &json!({ "modules.v1": "/api/" })));
        }
        if request.header("authorization") != Some("Bearer canary") {
            return Some(Response::json(401, &json!({ "errors": ["no token"] })));
        }
        Some(match request.path.strip_prefix("/api/acme/queue/aws/").map(|rest| rest.trim_end_matches("/download")) {
            Some("versions") => Response::json(200, &json!({ "modules": [{ "versions": *versions }] })),
            Some("3.0.0") => Response::json(200, &json!({ "location": "git::https://git.test/queue?ref=v3" })),
            Some(version) => {
                Response::new(204, "").header("x-terraform-get", &format!("/archives/{version}.tgz//queue-1"))
            }
            None => Response::new(404, ""),
        })
    });
}

fn call(project: &Project, server: &Server, version: &str) {
    let host = server.url().replace("https://", "");
    project.write("main.tf", calling(&format!("source = \"{host}/acme/queue/aws//modules/a\"\nversion = {version:?}")));
}

#[test]
fn it_chooses_the_version_that_opentofu_does_and_a_version_never_changes() {
    let (project, server) = project_and_server();
    let host = server.url().replace("https://", "");
    serve(&server, &["1.2.0", "1.10.0", "2.0.0", "2.1.0-beta"], "");
    call(&project, &server, "~> 1.2");
    refuses(&project, "init", &format!("tofu login {host}"));
    let credentials = json!({ "credentials": { &host: { "token": "canary" } } });
    project.write("../home/.terraform.d/credentials.tfrc.json", credentials.to_string());

    let tofu = |arguments: &str| {
        Process::start(project.tofu_command(arguments).env_remove("TF_CLI_CONFIG_FILE")).finish().exits(0)
    };
    for (constraint, version) in
        [(">= 1", "2.0.0"), ("2.1.0-beta", "2.1.0-beta"), ("~> 1.2.0", "1.2.0"), ("~> 1.2", "1.10.0")]
    {
        call(&project, &server, constraint);
        forget_downloads(&project);
        tofu("get").prints(&format!("acme/queue/aws {version} for m"));
        forget_downloads(&project);
        server.take_requests();
        project.run("init -upgrade").exits(0).prints(&format!("Module m {version}\n")).never_shows("canary");
        plans_word(&project, version);
        tofu("get").never_shows("Downloading");
        let download = server.take_requests().into_iter().find(|request| request.path.starts_with("/archives/"));
        assert_eq!(download.unwrap().header("authorization"), None);
    }

    serve(&server, &["1.10.0", "1.11.0"], "");
    forget_downloads(&project);
    project.run("init").exits(0).prints("Module m 1.10.0");
    call(&project, &server, ">= 1.11");
    refuses(&project, "plan", "at 1.10.0, which does not meet \">= 1.11\"");
    refuses(&project, "init", "init -upgrade");

    call(&project, &server, "1.10.0");
    serve(&server, &["1.10.0"], " republished");
    refuses(&project, "init -upgrade", "have changed since they were locked");
    project.edit("main.tf", "acme/queue", "acme/other");
    refuses(&project, "init", "has no module acme/other/aws");
}

#[test]
fn a_version_can_be_in_git_and_the_settings_can_name_the_api() {
    let (project, server) = project_and_server();
    serve(&server, &["3.0.0"], "");
    let repository = GitRepository::create();
    let commit = repository.commit(&[("main.tf", &module_saying("from git"))]);
    repository.git("tag v3");
    repository.stand_in_for("https://git.test/queue", &project);

    let services = format!("services = {{ \"modules.v1\" = \"{}/api/\" }}", server.url());
    project.write(
        "../home/.tofurc",
        format!("host \"localhost:1\" {{\n{services}\n}}\ncredentials \"localhost:1\" {{\ntoken = \"canary\"\n}}\n"),
    );
    project.write("main.tf", calling_source("localhost:1/acme/queue/aws"));
    project.write("../operator.toml", "[modules]\nallow = ['localhost:1/acme/*/*']\n");
    project.run(&format!("init {OPERATOR}")).exits(0);
    plans_word(&project, "from git");
    assert!(project.read("bulkhead.lock").contains(&format!("version = \"3.0.0\"\ncommit = \"{commit}\"")));
}

#[test]
fn a_web_page_can_point_to_a_module() {
    let (project, server) = project_and_server();
    server.intercept(|request| {
        Some(match (&*request.path, request.query.as_deref()) {
            ("/page", Some("terraform-get=1")) => {
                Response::new(200, r#"<meta name="terraform-get" content="./m.tgz" />"#)
            }
            ("/loop", _) => Response::new(204, "").header("x-terraform-get", "/loop"),
            ("/m.tgz", _) => Response::bytes(tar_gz(&[("main.tf", Regular, &module_saying("one"))])),
            _ => Response::new(200, "Welcome"),
        })
    });
    for (path, cause) in
        [("loop", "points onwards more than 5 times"), ("repository.git", "needs `git::` before its URL")]
    {
        refuses(project.write("main.tf", calling_source(&format!("{}/{path}", server.url()))), "init", cause);
    }
    project.write("main.tf", calling_source(&format!("{}/page", server.url()))).run("init").exits(0);
    plans_word(&project, "one");
}
