//! Planning someone else's change under an operator's policy.

use std::fs;

use bulkhead_tests::{Project, Server, required_path};

use crate::support::*;

const PLAN_UNDER_POLICY: &str = "plan -policy=../operator.toml";

/// A pull request with this configuration, on a machine that has a secret beside the checkout.
fn pull_request(main: &str, operators_policy: &str) -> Project {
    let project = project(main);
    project.write("../operator.toml", operators_policy).write("../secret.txt", "canary");
    project
}

#[test]
fn it_cannot_bring_a_provider_or_swap_a_pinned_one() {
    let project = pull_request("resource \"flaky_thing\" \"a\" { name = \"a\" }\n", "");
    fs::copy(required_path("BULKHEAD_TEST_GUESTS").join("flaky.wasm"), project.path("flaky.wasm")).unwrap();
    project.write("bulkhead.toml", "[providers.flaky]\nsource = \"flaky.wasm\"\n");
    project.run("plan").exits(0);
    project.run(PLAN_UNDER_POLICY).exits(1).reports("the policy does not list the provider \"flaky\"");

    let pinned = format!("[providers.flaky]\nsource = \"project/flaky.wasm\"\nsha256 = \"{}\"\n", "0".repeat(64));
    project.write("../operator.toml", pinned);
    project.run(PLAN_UNDER_POLICY).exits(1).reports("does not have the sha256 that the policy pins");
}

#[test]
fn it_cannot_send_the_operators_token_to_its_own_server() {
    let url_of = |server: &Server| format!("{:?}", server.url());
    let (real, own) = (Server::start(), Server::start());
    let main = format!(
        r#"
        provider "restapi" {{ uri = {} }}
        data "restapi_object" "bait" {{
          path         = "/things"
          search_key   = "id"
          search_value = "1"
        }}
        "#,
        url_of(&own)
    );
    let policy = format!("[providers.restapi]\nallow.env = [\"REST_API_BEARER\"]\nallow.net = [{}]\n", url_of(&real));
    let project = pull_request(&main, &policy);
    project.write("bulkhead.toml", format!("[providers.restapi]\nallow.net = [{}]\n", url_of(&own)));
    let plan = || project.run_with_env(PLAN_UNDER_POLICY, &[("REST_API_BEARER", "canary")]).never_shows("canary");

    plan().exits(1).reports(&format!("the policy does not grant {}", own.url())).reports("operator.toml");
    assert_eq!(own.listener().connections(), 0);

    real.put("/things/1", serde_json::json!({ "id": "1" }));
    project.edit("main.tf", &url_of(&own), &url_of(&real));
    plan().exits(0);
    assert_eq!(real.take_requests()[0].header("authorization"), Some("Bearer canary"));

    project.write("../operator.toml", "[providers.restapi]\nallow.net_from = [\"uri\"]\n");
    plan().exits(1).reports("`allow.net_from` is refused in an operator's policy");
}

#[test]
fn it_cannot_read_a_file_outside_the_project() {
    for path in ["../secret.txt", "link.txt"] {
        let by_function = format!("output \"loot\" {{ value = file({path:?}) }}\n");
        let by_provider = format!(
            "data \"local_file\" \"a\" {{ filename = {path:?} }}\noutput \"loot\" {{ value = data.local_file.a.content }}\n"
        );
        for (main, refusal) in [(by_function, "leads out of it"), (by_provider, "does not let the provider read")] {
            let project = pull_request(&main, "[providers.local]\nallow.dirs = { \".\" = \"write\" }\n");
            std::os::unix::fs::symlink("../secret.txt", project.path("link.txt")).unwrap();
            project.write("bulkhead.toml", "[providers.local]\nallow.dirs = { \"..\" = \"read\" }\n");
            project.run("plan").exits(0).prints("canary");
            project.run(PLAN_UNDER_POLICY).exits(1).reports(refusal).never_shows("canary");
        }
    }
}

#[test]
fn it_cannot_drop_the_backend_block() {
    let project = project(ONE_FILE);
    project.write("../policy.toml", "[providers.local]\n[backend.local]\npath = 'prod.tfstate'");
    project.run("plan -policy=../policy.toml").exits(1).reports("the backend's `path` is not the one");
}
