//! A plan only reads, and a plan that passes can be applied.

use bulkhead_tests::{Nomad, Sqs, Tool};
use serde_json::json;

use super::*;

const JOBS: &str = r#"
resource "nomad_job" "worker" {
  for_each = toset(["a", "b"])
  jobspec  = <<-JOB
    job "worker-${each.key}" {
      group "g" {
        task "t" { driver = "exec" }
      }
    }
  JOB
}
"#;

const DELETING_READ: &str = r#"
data "restapi_object" "it" {
  path         = "/things/prod"
  search_key   = "id"
  search_value = "prod"
}
"#;

#[test]
fn a_plan_sends_no_delete_under_any_engine() {
    let (project, server) = rest_project(DELETING_READ);
    project.edit("provider.tf", "write_returns_object = true", "read_method = \"DELETE\"");
    server.put("/things/prod", json!({ "id": "prod" }));
    let line = format!("allow.http_read = [\"DELETE {}/things/prod\"]", server.url());

    project.run("plan").exits(1).reports(&line);
    project.requiring(&["restapi"]).mirror().exits(0);
    for tool in [Tool::OpenTofu, Tool::Terraform] {
        project.tool(tool, "init").exits(0);
        project.tool(tool, "plan").exits(1).reports(&line);
    }
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn a_read_by_post_works_with_the_line_that_its_denial_prints() {
    let (project, server) = rest_project(THING);
    project.run(APPLY).exits(0);
    project.edit("provider.tf", "uri", "read_method = \"POST\"\n  uri");
    server.intercept(|_| Some(bulkhead_tests::Response::json(200, &json!({ "id": "a" }))));

    let denied = project.run(PLAN).exits(1).reports("Allow it only if this request changes nothing");
    project.write("bulkhead.toml", block_to_paste(&denied)).run(PLAN).exits(0);
}

#[test]
fn an_endpoint_that_is_not_granted_fails_the_plan_and_gets_no_request() {
    let unknown_data = THING.replace("\"a\"", "timestamp()");
    for main in [THING, &unknown_data] {
        let (project, server) = operated(main, "[providers.restapi]\n");
        let denied = project.run(&under_policy("plan")).exits(1);
        project.write("../policy.toml", block_to_paste(&denied));
        project.run(&under_policy("plan")).exits(0).prints("1 to add");
        assert_eq!(server.listener().connections(), 0);
    }
}

#[test]
fn the_method_and_the_path_of_each_kind_of_change_are_checked_by_the_plan() {
    let (project, server) = operated(THING, "[providers.restapi]\nallow.http = ['GET @/things/*']\n");
    let allow_and_apply = |request: &str| {
        let request = request.replace('@', &server.url());
        let denied = project.run(&under_policy(APPLY)).exits(1).reports(&format!("does not grant {request}"));
        assert_eq!(writes(&server), [""; 0]);
        project.write("../policy.toml", block_to_paste(&denied)).run(&under_policy(APPLY)).exits(0);
        assert_eq!(writes(&server), [request.replace(&server.url(), "")]);
    };

    allow_and_apply("POST @/things");
    project.edit("main.tf", "\"a\" }", "\"a\", size = 2 }");
    allow_and_apply("PUT @/things/a");
    project.write("main.tf", "# Nothing is left.\n");
    allow_and_apply("DELETE @/things/a");
}

#[test]
fn a_known_path_is_checked_although_what_is_written_there_is_not_known() {
    let children = r#"
resource "terraform_data" "parent" {}
resource "restapi_object" "child" {
  path = "/users"
  data = jsonencode({ id = "b", parent = terraform_data.parent.id })
}
resource "restapi_object" "nested" {
  path = "/things/${terraform_data.parent.id}/parts"
  data = jsonencode({ id = "c" })
}
resource "local_file" "known" {
  filename = "out/id"
  content  = terraform_data.parent.id
}
resource "local_file" "unknown" {
  filename = "out/${terraform_data.parent.id}"
  content  = "text"
}
"#;
    let policy = "[providers.local]\n[providers.restapi]\nallow.http = ['GET,POST @/things/**', 'GET @/users/*']\n";
    let (project, server) = operated(children, policy);
    let denied = project.run(&under_policy("-audit=../log plan")).exits(1);
    let denied = denied.reports(&format!("does not grant POST {}/users", server.url())).reports("out/id");
    assert_eq!(denied.stderr.matches("error: ").count(), 2, "{denied}");
    assert_eq!(server.listener().connections(), 0);
    assert!(!project.read("../log").contains("knownafterapply"));
    project.write("../policy.toml", block_to_paste(&denied)).run(&under_policy(APPLY)).exits(0).prints("5 added");
}

#[test]
fn a_replacement_keeps_its_object_if_the_create_is_not_granted() {
    let (project, server) = operated(THING, "[providers.restapi]\nallow.http = ['GET,DELETE @/things/*']\n");
    project.run(APPLY).exits(0);
    project.run(&under_policy("apply -auto-approve -replace=restapi_object.thing")).exits(1).reports("grant POST");
    assert!(server.object("/things/a").is_some());
}

#[test]
fn so_does_the_replacement_of_a_nomad_job() {
    let nomad = Nomad::start();
    let project = project(&format!("provider \"nomad\" {{ address = {:?} }}\n{JOBS}", nomad.url()));
    project.run(APPLY).exits(0);
    let rules = "['GET,DELETE @/**', 'POST @/v1/jobs/parse', 'PUT @/v1/job/*/plan']".replace('@', &nomad.url());
    project.write("../policy.toml", format!("[providers.nomad]\nallow.http = {rules}\n"));
    let replace = under_policy("apply -auto-approve -replace=nomad_job.worker[\"a\"]");
    project.run(&replace).exits(1).reports(&format!("does not grant PUT {}/v1/jobs", nomad.url()));
    assert_eq!(nomad.get("job/worker-a").unwrap()["Stop"], false);
}

#[test]
fn checking_the_grants_sends_nothing_to_a_server_that_changes_on_a_get() {
    let by_get = "create_method = \"GET\"\n  create_path = \"/make\"\n  destroy_method = \"GET\"\n  destroy_path = \"/drop\"\n  path";
    let (project, server) =
        operated(&THING.replace("path", by_get), "[providers.restapi]\nallow.http = ['GET @/**']\n");
    let paths = || server.take_requests().into_iter().map(|request| request.path).collect::<Vec<_>>();
    project.run(&under_policy("plan")).exits(0);
    assert_eq!(paths(), [""; 0]);

    server.put("/make", json!({ "id": "a" }));
    project.run(APPLY).exits(0);
    server.put("/things/a", json!({ "id": "a" }));
    paths();
    project.run(&under_policy("plan -destroy")).exits(0).prints("1 to destroy");
    assert_eq!(paths(), ["/things/a"]);
}

#[test]
fn a_file_that_may_be_read_and_not_removed_fails_the_plan_to_destroy() {
    let project = applied(ONE_FILE);
    project.write("../policy.toml", "[providers.local]\nallow.dirs = { '.' = 'read' }\n");
    project.run(&under_policy(PLAN)).exits(0);
    project.run(&under_policy("plan -destroy")).exits(1).reports("allow.dirs = { \".\" = \"write\" }");
}

#[test]
fn the_bridge_checks_the_grants_in_its_plan_too() {
    let (project, server) = rest_project(THING);
    project.write("bulkhead.toml", format!("[providers.restapi]\nallow.http = ['GET {}/**']\n", server.url()));
    project.requiring(&["restapi"]).mirror().exits(0);
    project.tool(Tool::OpenTofu, "init").exits(0);
    project.tool(Tool::OpenTofu, "plan").exits(1).reports(&format!("allow.http = [\"POST {}/things\"]", server.url()));
}

#[test]
fn many_denials_make_one_short_block() {
    let many = THING.replace("path", "count = 40\n  path").replace("\"a\"", "\"n${count.index}\"");
    let (project, server) = operated(&many, "[providers.restapi]\nallow.http = ['POST @/things']\n");
    let denied = project.run(&under_policy("plan")).exits(1).reports("30 denials not shown above");
    assert_eq!(denied.stderr.matches("error: ").count(), 10);
    assert!(block_to_paste(&denied).contains(&format!("\"GET {}/things/*\"", server.url())), "{denied}");
}

/// A project whose three providers read by POST or PUT, sign their requests, and write files.
fn three_providers(nomad: &Nomad, sqs: &Sqs) -> Project {
    let project = project(&format!(
        r#"
provider "nomad" {{ address = "{}" }}
{}
resource "aws_sqs_queue" "work" {{
  name = "work"
}}
resource "local_file" "url" {{
  filename = "out/url.txt"
  content  = "the queue of the workers"
}}
{JOBS}"#,
        nomad.url(),
        Sqs::provider(&sqs.proxy().url(), "")
    ));
    project.write("../policy.toml", "");
    project
}

#[test]
fn an_empty_policy_becomes_enough_by_pasting_two_blocks() {
    let (nomad, sqs) = (Nomad::start(), Sqs::start());
    let project = three_providers(&nomad, &sqs);
    for _ in 0..2 {
        let denied = project.run(&under_policy("plan")).exits(1);
        project.write("../policy.toml", block_to_paste(&denied));
    }
    project.run(&under_policy(APPLY)).exits(0).prints("4 added");
    project.run(&under_policy(PLAN)).exits(0);
}

#[test]
fn three_commands_give_three_providers_a_tight_policy() {
    let (nomad, sqs) = (Nomad::start(), Sqs::start());
    let project = three_providers(&nomad, &sqs);
    project.run("-audit=../audit.jsonl apply -auto-approve").exits(0);
    let suggested = project.run("policy suggest ../audit.jsonl").exits(0).stdout;
    project.write("../policy.toml", &suggested).run(&under_policy(PLAN)).exits(0);
    assert!(
        !suggested.contains("allow.net") && !suggested.contains("**") && !suggested.contains("DELETE"),
        "{suggested}"
    );
    assert!(suggested.contains("allow.dirs = { out = \"write\" }"), "{suggested}");

    // The policy allows more of the same, and nothing that the log did not show.
    project.edit("main.tf", "\"b\"]", "\"b\", \"c\"]").edit("main.tf", "  name = ", "  tags = { a = 1 }\n  name = ");
    project.run(&under_policy(APPLY)).exits(0).prints("1 added, 1 changed");
    project.run(&under_policy("plan -destroy")).exits(1).reports(&format!("DELETE {}/v1/job/*", nomad.url()));
}
