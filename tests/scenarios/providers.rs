//! Provider configurations, and the policy that says where providers come from and what they may do.

use bulkhead_tests::Server;

use crate::support::*;

const ONE_THING: &str = "resource \"flaky_thing\" \"a\" {\n  name      = \"a\"\n  on_create = \"wait\"\n}\n";

#[test]
fn each_alias_talks_to_its_own_server_even_after_its_resources_are_removed() {
    let (project, east) = rest_project(
        r#"
        resource "restapi_object" "east" {
          path = "/things"
          data = jsonencode({ id = "e" })
        }
        resource "restapi_object" "west" {
          provider = restapi.west
          path     = "/things"
          data     = jsonencode({ id = "w" })
        }
        "#,
    );
    let west = Server::start();
    project.write("west.tf", format!("provider \"restapi\" {{\n  alias = \"west\"\n  uri = \"{}\"\n}}\n", west.url()));
    project.run(APPLY).exits(0);
    assert_eq!([writes(&east), writes(&west)], [["POST /things"]; 2]);

    project.write("main.tf", "");
    project.run(APPLY).exits(0);
    assert_eq!([writes(&east), writes(&west)], [["DELETE /things/e"], ["DELETE /things/w"]]);
}

#[test]
fn init_names_the_providers_and_leaves_the_project_alone() {
    let project = project(ONE_FILE);
    project.run("init -input=false").exits(0).prints("Provider local ").prints("Ready.");
    assert_eq!(project.list(""), ["main.tf"]);

    project.write("more.tf", "resource \"acme_queue\" \"jobs\" {}\n");
    snapshot("error_unknown_provider", &project.run("init").exits(1));
}

#[test]
fn a_provider_reaches_no_server_that_it_was_not_granted() {
    let (project, server) = flaky_project(ONE_THING, "");
    project.edit("bulkhead.toml", "allow.net_from = [\"endpoint\"]\n", "");
    project.run(APPLY).exits(1).reports("flaky_thing.a").reports("allow.net");
    assert!(server.take_requests().is_empty());
}

#[test]
fn an_operators_policy_is_the_only_source_of_providers() {
    let (project, _server) = flaky_project(ONE_THING, "");
    project.run("validate").exits(0);
    project.write("../operator.toml", "");
    project.run("validate -policy=../operator.toml").exits(1).reports("does not list the provider \"flaky\"");
    project.run_with_env("validate", &[("BULKHEAD_POLICY", "../operator.toml")]).exits(1).reports("flaky");
    project.run("validate -policy=absent.toml").exits(1).reports("absent.toml");
}

#[test]
fn a_relative_policy_is_never_taken_from_the_project() {
    let project = project("");
    project.write("change/main.tf", ONE_FILE).write("change/operator.toml", "[providers.local]\n");
    project.run("-chdir=change validate -policy=operator.toml").exits(1).reports("operator.toml");
    project.write("operator.toml", "[providers.local]\n");
    project.run("-chdir=change validate -policy=operator.toml").exits(0);
}

#[test]
fn no_provider_can_overwrite_a_variable_file() {
    let project = project(&ONE_FILE.replace("motd.txt", "settings"));
    project.write("settings", "# none\n");
    project.run("apply -auto-approve -var-file=settings").exits(1).reports("local_file.motd");
    assert_eq!(project.read("settings"), "# none\n");
}
