//! The audit log as the command line keeps it, and the two commands that explain a policy.

use std::fs;

use bulkhead_tests::Tool;
use serde_json::{Value as Json, json};

use super::*;

fn requests_in(project: &Project, log: &str) -> Vec<String> {
    let lines: Vec<Json> = project.read(log).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let describe = |line: &Json| ["address", "operation", "method"].map(|name| line[name].as_str().unwrap()).join(" ");
    lines.iter().filter(|line| line["kind"] == "http").map(describe).collect()
}

#[test]
fn runs_append_to_one_log_that_has_every_request_and_no_secret() {
    let main = format!("variable \"key\" {{ sensitive = true }}\n{}", THING.replace("\"a\"", "\"a\", key = var.key"));
    let (project, server) = rest_project(&main);
    let secrets = [("TF_VAR_key", "canary-key"), ("REST_API_BEARER", "canary-token")];
    project.run_with_env("apply -auto-approve -audit=log", &secrets).exits(0);
    project.run_with_env("destroy -auto-approve", &[secrets[0], secrets[1], ("BULKHEAD_AUDIT", "log")]).exits(0);

    let logged = requests_in(&project, "log");
    assert_eq!(logged.len(), server.take_requests().len());
    for request in ["create POST", "read GET", "delete DELETE"] {
        assert!(logged.contains(&format!("restapi_object.thing {request}")), "{logged:?}");
    }
    assert!(!project.read("log").contains("canary") && project.read("log").contains("REST_API_BEARER"));
}

#[test]
fn the_bridge_writes_the_log_too() {
    let (project, _server) = rest_project(THING);
    project.requiring(&["restapi"]).mirror().exits(0);
    project.tool(Tool::OpenTofu, "init").exits(0);
    let mut apply = project.tool_command(Tool::OpenTofu, APPLY);
    bulkhead_tests::Process::start(apply.env("BULKHEAD_AUDIT", project.path("../log"))).finish().exits(0);
    assert!(requests_in(&project, "../log").iter().any(|request| request.ends_with("create POST")));
}

#[test]
fn a_log_that_cannot_be_written_or_would_spoil_a_file_sends_nothing() {
    let (project, server) = operated(THING, "[providers.restapi]\nallow.net = ['@']\n");
    std::os::unix::fs::symlink("../victim", project.path("planted")).unwrap();
    for (log, cause) in [
        ("/dev/full", "No space left"),
        ("missing/log", "No such file"),
        ("terraform.tfstate", "the name of a policy, a configuration, a state or a plan"),
        ("main.tf", "the name of a policy"),
        ("../policy.toml", "the name of a policy"),
        ("planted", "it is a symbolic link"),
    ] {
        project.run(&under_policy(&format!("-audit={log} {APPLY}"))).exits(1).reports("audit log").reports(cause);
    }
    assert_eq!(server.listener().connections(), 0);
    assert!(!project.path("../victim").exists() && !project.path("terraform.tfstate").exists());
}

#[test]
fn no_provider_can_touch_the_log() {
    let project = project(ONE_FILE);
    project.run("-audit=motd.txt apply -auto-approve").exits(1).reports("no provider may write");
}

#[test]
fn a_suggestion_has_the_backend_and_the_bindings_and_only_comments_on_what_was_denied() {
    let backend = "terraform {\n  backend \"local\" { path = \"prod.tfstate\" }\n}\n";
    let (project, server) = rest_project(&format!("{backend}{THING}"));
    let run = |arguments: &str| project.run_with_env(arguments, &[("REST_API_BEARER", "canary-token")]);
    run("-audit=../first apply -auto-approve").exits(0);
    project.edit("provider.tf", "uri", "read_method = \"POST\"\n  uri");
    run("-audit=../second plan").exits(1);
    project.edit("provider.tf", "read_method = \"POST\"", "");

    let suggested = run("policy suggest ../first ../second").exits(0);
    snapshot("policy_suggest", &suggested);
    project.write("../policy.toml", &suggested.stdout);
    server.remove("/things/a");
    run(&under_policy(APPLY)).exits(0).prints("1 added");
}

#[test]
fn a_log_as_people_save_it_gives_the_same_policy_or_names_the_cause() {
    let (project, _server) = rest_project(THING);
    project.run("-audit=log apply -auto-approve").exits(0);
    let (log, clean) = (project.read("log"), project.run("policy suggest log").exits(0).stdout);
    let suggest = |contents: &[u8]| project.write("edited", contents).run("policy suggest edited");

    for text in [format!("\u{feff}{log}"), log.replace('\n', "\r\n\r\n"), log.trim_end().to_owned()] {
        assert_eq!(suggest(text.as_bytes()).exits(0).stdout, clean);
    }
    let torn =
        suggest(format!("{{\"version\":1,\"ti\n{log}").as_bytes()).exits(0).reports("edited:1: the line was cut short");
    assert_eq!(torn.stdout, clean);

    let wide: Vec<u8> = format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    suggest(&wide).exits(1).reports("UTF-16");
    suggest(b"token = \"canary\"\n")
        .exits(1)
        .reports("edited:1: this is not a line of an audit log")
        .never_shows("canary");
    suggest(log.replace("\"version\":1", "\"version\":2").as_bytes()).exits(1).reports("has version 2");
    suggest(&vec![b' '; 2 << 20]).exits(1).reports("over the limit of 1 MiB");

    // Text in a log stays text, even in a comment.
    let hostile = json!({
        "version": 1, "id": 1, "provider": "a]\n[providers.b", "operation": "read", "kind": "env", "variable": "X",
        "decision": "deny", "needs": ["allow.env = [\"\\nallow.net = ['https://evil.test']\"]"],
    });
    let printed = suggest(hostile.to_string().as_bytes()).exits(0).stdout;
    assert!(!printed.lines().any(|line| line.starts_with("allow") || line.starts_with("[providers.b")), "{printed}");
}

#[test]
fn show_says_where_each_grant_comes_from() {
    let main = format!("{ONE_FILE}provider \"nomad\" {{ address = \"https://nomad.test:4646/\" }}\n{THING}");
    let policy = "[variables]\nsecret = ['key']\n[providers.nomad]\nallow.env = [\n  'NOMAD_TOKEN',\n]\n\
                  allow.send.NOMAD_TOKEN = ['https://nomad.test:4646']\n[providers.local]\nallow.dirs.site = 'read'\n";
    let (project, _server) = operated(&main, policy);
    let mut shown = project.run_with_env(&under_policy("policy show"), &[("NOMAD_TOKEN", "canary")]);
    // This column is as wide as the project's path, which differs between machines.
    let (start, rest) = shown.stdout.split_once("var.key").unwrap();
    shown.stdout = format!("{start}var.key  {}", rest.trim_start());
    snapshot("policy_show_operator", &shown);

    fs::remove_file(project.path("provider.tf")).unwrap();
    project
        .edit("main.tf", THING, "")
        .write("bulkhead.toml", "[providers.nomad]\nallow.net = ['https://other.test']\n");
    snapshot("policy_show_own", &project.run("policy show"));
}
