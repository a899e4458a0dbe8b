//! A Go provider reaches only what the policy grants, whichever of Go's packages it uses.

use bulkhead_tests::{Authority, Listener, Response, Server};
use serde_json::{Value as Json, json};

use crate::support::*;

#[test]
fn nothing_is_granted_by_default() {
    let server = Server::start();
    let address = format!("127.0.0.1:{}", server.listener().port());
    for kind in KINDS {
        let cases = [
            ("get", server.url(), format!("allow.net = [\"{}\"]", server.url())),
            ("echo", address.clone(), format!("allow.net = [\"tcp://{address}\"]")),
            ("read_file", "notes.txt".into(), r#"allow.dirs = { "." = "read" }"#.into()),
            ("juggle_files", "out".into(), r#""out/kept" = "write""#.into()),
        ];
        for (action, argument, grant) in cases {
            let project = ungranted_project(kind, &probing(action, &argument), "");
            project.write("notes.txt", "canary");
            project.run("plan").exits(1).reports(&grant).never_shows("canary");
        }
    }
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn no_program_is_started_and_no_name_looked_up() {
    for (action, argument, message) in [
        ("exec", "true", "os/exec cannot start a program"),
        ("exec", "/bin/true", "os/exec cannot start a program"),
        ("lookup", "localhost", "but not look it up"),
    ] {
        ungranted_project(Kind::Sdk, &probing(action, argument), "").run(APPLY).exits(1).reports(message);
    }
}

#[test]
fn the_environment_has_only_granted_variables() {
    for (policy, expected) in [("", ""), ("allow.env = [\"THINGS_NAME\"]", "blue")] {
        let project = ungranted_project(Kind::Framework, &probing("env", "THINGS_NAME"), policy);
        project.run_with_env(APPLY, &[("THINGS_NAME", "blue")]).exits(0);
        assert_eq!(project.state()["outputs"]["result"]["value"], expected);
    }
}

#[test]
fn a_plan_only_reads() {
    let (project, server) = project(Kind::Mux, "", "allow.dirs = { \"out\" = \"write\" }");
    project.write("main.tf", probe("data", "it", "post", &format!("{}/things", server.url())));
    project.run("plan").exits(1).reports("allow.http_read");
    assert!(server.take_requests().is_empty());
    project.write("main.tf", probe("data", "it", "juggle_files", "out"));
    project.run("plan").exits(1).reports("files are read-only during read");
    assert!(project.list("out").is_empty());
}

#[test]
fn rules_judge_each_redirect_and_the_audit_log_has_each_request() {
    let (server, other) = (Server::start(), Server::start());
    let policy = format!("allow.http = [\"GET {}/open/**\"]", server.url());
    let project =
        ungranted_project(Kind::Sdk, &probe("data", "it", "get", &format!("{}/open/a", server.url())), &policy);
    for target in [format!("{}/open/../closed", server.url()), other.url()] {
        server.intercept(move |_| Some(Response::new(302, "").header("location", &target)));
        project.run("-audit=audit.jsonl plan").exits(1).reports("the policy does not");
        assert_eq!(server.take_requests().len(), 1);
    }
    assert_eq!(other.listener().connections(), 0);
    let log = project.read("audit.jsonl");
    let entries: Vec<Json> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let is_request = |entry: &&Json| entry["url"] == format!("{}/open/a", server.url());
    assert_eq!(entries.iter().filter(is_request).count(), 2, "{log}");
    assert!(log.contains("data.things_probe.it") && log.contains("/closed"), "{log}");
}

#[test]
fn a_replacement_keeps_its_object_if_the_create_is_not_granted() {
    let (project, server) = project(Kind::Sdk, ONE_THING, "");
    project.run(APPLY).exits(0);
    let rules = format!("allow.http = [\"GET,DELETE {}/things/*\"]", server.url());
    project.edit("bulkhead.toml", "allow.net_from = [\"endpoint\"]", &rules).edit("main.tf", "first", "second");
    project.run(APPLY).exits(1).reports(&format!("POST {}/things", server.url()));
    assert_eq!(server.objects("/things").len(), 1);
}

#[test]
fn goroutines_send_requests_side_by_side() {
    let (project, server) =
        project(Kind::Framework, &probe("data", "it", "get_twice_at_once", "/things/a /things/b"), "");
    let gates = ["GET /things/a", "GET /things/b"].map(|line| server.delay(line));
    let mut plan = project.start("plan");
    server.wait_for("GET /things/a");
    server.wait_for("GET /things/b");
    gates.iter().for_each(bulkhead_tests::Gate::open);
    plan.finish().exits(0);
}

#[test]
fn a_large_response_arrives_whole() {
    let (project, server) = project(Kind::Framework, "", "");
    let body = "0123456789".repeat(300_000);
    let answer = body.clone();
    server.intercept(move |_| Some(Response::new(200, answer.clone()).gzipped()));
    project.write("main.tf", probing("get", &server.url()));
    assert!(result_of(&project) == format!("200 {body}"));
}

#[test]
fn the_providers_tls_settings_are_used_or_refused_by_name() {
    let authority = Authority::generate();
    let server = Server::start_with_tls(authority.server("127.0.0.1"));
    let policy = format!("allow.net = [{:?}]", server.url());
    let project = ungranted_project(Kind::Sdk, ONE_THING, &policy);
    let block = |settings: &str| format!("provider \"things\" {{\n  endpoint = {:?}\n  {settings}\n}}\n", server.url());
    project.write("provider.tf", block(""));
    project.run(APPLY).exits(1).reports("certificate");
    project.write("provider.tf", block(&format!("authority = {:?}", authority.pem())));
    project.run(APPLY).exits(0);

    let probe_with = |action, policy: &str| ungranted_project(Kind::Sdk, &probing(action, &server.url()), policy);
    probe_with("get_with_verifier", &policy).run(APPLY).exits(1).reports("tls.Config.VerifyPeerCertificate");
    probe_with("get_unverified", &policy).run(APPLY).exits(1).reports("allow.unverified_tls = true");
    assert!(
        result_of(&probe_with("get_unverified", &format!("{policy}\nallow.unverified_tls = true"))).starts_with("404")
    );
}

#[test]
fn a_connection_outlives_its_operation_and_may_use_tls() {
    let authority = Authority::generate();
    for (action, tls) in [("echo", None), ("echo_tls", Some(authority.server("127.0.0.1")))] {
        let echo = Listener::echo(tls);
        let address = format!("127.0.0.1:{}", echo.port());
        let main = probe("resource", "it", action, &address).replace("{\n", "{\n  count = 5\n");
        let project = ungranted_project(Kind::Framework, &main, &format!("allow.net = [\"tcp://{address}\"]"));
        project.write("ca.pem", authority.pem());
        project.run_with_env(APPLY, &[("SSL_CERT_FILE", "ca.pem")]).exits(0);
        assert_eq!(project.state()["resources"][0]["instances"][4]["attributes"]["result"], json!("hello"));
        assert_eq!(echo.connections(), 1);
    }
}

#[test]
fn files_work_in_a_granted_directory_and_in_the_scratch_directory() {
    let expected = "/kept/final.txt 13 -rw-------;";
    let project = ungranted_project(Kind::Sdk, &probing("juggle_files", "out"), "allow.dirs = { \"out\" = \"write\" }");
    assert_eq!(result_of(&project), expected);
    assert_eq!(
        (project.list("out"), project.read("out/kept/final.txt")),
        (vec!["kept".into()], "Jello, world!".into())
    );
    assert_eq!(result_of(&ungranted_project(Kind::Sdk, &probing("juggle_scratch", ""), "")), expected);
}

#[test]
fn a_rename_replaces_a_link_and_not_the_file_that_it_leads_to() {
    let project =
        ungranted_project(Kind::Sdk, &probing("juggle_files", "out/a"), "allow.dirs = { \"out\" = \"write\" }");
    project.write("out/precious", "mine").write("out/a/kept/other", "");
    std::os::unix::fs::symlink("../../precious", project.path("out/a/kept/final.txt")).unwrap();
    project.run(APPLY).exits(0);
    assert_eq!([project.read("out/precious"), project.read("out/a/kept/final.txt")], ["mine", "Jello, world!"]);
}

#[test]
fn a_denied_file_is_blamed_on_its_own_resource() {
    let main = probe("resource", "a", "juggle_files", "other") + &probe("resource", "b", "juggle_files", "out");
    let project = ungranted_project(Kind::Sdk, &main, "allow.dirs = { \"out\" = \"write\" }");
    project.run("plan -parallelism=1").exits(1).reports("things_probe.a").prints("1 to add").never_shows("= \"read\"");
}

#[test]
fn a_granted_file_does_not_vouch_for_the_next_resource() {
    let later = r#"resource "things_probe" "later" {
        action     = "juggle_files"
        argument   = "other"
        depends_on = [things_probe.first]
    }"#;
    let main = probe("resource", "first", "juggle_files", "out") + later;
    let project = ungranted_project(Kind::Sdk, &main, "allow.dirs = { \"out\" = \"write\" }");
    project.run("plan").exits(1).reports("things_probe.later");
}

#[test]
fn no_grant_reaches_the_state() {
    let project = ungranted_project(Kind::Sdk, &probing("nothing", "a"), "allow.dirs = { \".\" = \"write\" }");
    project.run(APPLY).exits(0);
    project.write("data.tf", probe("data", "it", "read_file", "terraform.tfstate"));
    project.run("plan").exits(1).reports("no provider may read");
}
