//! Bad input gets a clear error, and nothing is changed or dropped.

use bulkhead_tests::Project;

use crate::support::*;

/// Spoils an applied project that has a change pending, then sees plan and apply refuse alike.
#[track_caller]
fn assert_refused(name: &str, spoil: impl FnOnce(&Project) -> &Project) {
    let project = applied(ONE_FILE);
    spoil(project.edit("main.tf", "hello", "changed"));
    let (files, state) = (project.list(""), project.read("terraform.tfstate"));

    let apply = project.run(APPLY).exits(1);
    snapshot(name, &apply);
    assert_eq!(project.run(PLAN).exits(1).stderr, apply.stderr);
    assert_eq!((project.list(""), project.read("terraform.tfstate")), (files, state));
    assert_eq!(project.read("motd.txt"), "hello");
}

#[test]
fn a_syntax_error() {
    let text = "resource \"local_file\" \"b\" {\n  filename = \"b.txt\"\n  content  \"b\"\n}\n";
    assert_refused("error_syntax", |project| project.write("more.tf", text));
}

#[test]
fn an_unknown_attribute() {
    assert_refused("error_unknown_attribute", |project| project.edit("main.tf", "content ", "contnet "));
}

#[test]
fn an_unknown_resource_type() {
    assert_refused("error_unknown_type", |project| project.write("more.tf", "resource \"local_fiel\" \"b\" {}\n"));
}

#[test]
fn a_wrong_type() {
    assert_refused("error_wrong_type", |project| project.edit("main.tf", "\"changed\"", "[\"a\", \"list\"]"));
}

#[test]
fn an_undeclared_reference() {
    let text = "output \"id\" {\n  value = local_file.mtod.id\n}\n";
    assert_refused("error_undeclared", |project| project.write("more.tf", text));
}

#[test]
fn a_cycle() {
    let text = r#"resource "local_file" "egg" {
  filename = "egg.txt"
  content  = local_file.hen.id
}

resource "local_file" "hen" {
  filename = "hen.txt"
  content  = local_file.egg.id
}
"#;
    assert_refused("error_cycle", |project| project.write("more.tf", text));
}

#[test]
fn a_corrupt_state() {
    assert_refused("error_corrupt_state", |project| {
        project.write("terraform.tfstate", "{\n  \"version\": 4,\n  \"seri")
    });
}

#[test]
fn a_file_that_is_not_a_component() {
    assert_refused("error_not_a_component", |project| {
        project
            .write("acme.wasm", "#!/bin/sh\necho not Wasm\n")
            .write("bulkhead.toml", "[providers.acme]\nsource = \"acme.wasm\"\n")
            .write("more.tf", "resource \"acme_queue\" \"jobs\" {}\n")
    });
}

#[test]
fn a_state_that_names_a_provider_we_lack() {
    assert_refused("error_state_provider_missing", |project| {
        let mut state = project.state();
        state["resources"].as_array_mut().unwrap().push(serde_json::json!({
            "mode": "managed",
            "type": "acme_queue",
            "name": "jobs",
            "provider": "provider[\"example.com/acme/acme\"]",
            "instances": [{ "schema_version": 0, "attributes": { "id": "q1" } }],
        }));
        project.write("terraform.tfstate", state.to_string())
    });
}

#[test]
fn a_misspelt_policy_key() {
    let policy = "[providers.local]\nalow.dirs = { out = \"write\" }\n";
    assert_refused("error_policy_key", |project| project.write("bulkhead.toml", policy));
}

#[test]
fn a_block_that_is_not_supported() {
    let provisioner = "  provisioner \"local-exec\" {\n    command = \"true\"\n  }\n}";
    assert_refused("error_unsupported_block", |project| project.edit("main.tf", "}", provisioner));
}

#[test]
fn a_directory_that_has_lost_its_configuration_is_not_destroyed() {
    assert_refused("error_no_configuration", |project| {
        std::fs::remove_file(project.path("main.tf")).unwrap();
        project
    });
}

#[test]
fn validate_finds_errors_without_state_or_variable_values() {
    let project = project(&format!("variable \"text\" {{}}\n{}", ONE_FILE.replace("\"hello\"", "var.text")));
    project.write("terraform.tfstate", "not a state");
    project.run("validate").exits(0).prints("The configuration is valid.");

    project.edit("main.tf", "filename", "file_name");
    project.run("validate").exits(1).reports("did you mean `filename`?");
}

#[test]
fn text_from_files_and_servers_cannot_steer_the_terminal() {
    let (project, server) = rest_project(
        r#"
        resource "restapi_object" "a" {
          for_each = toset(["\u001b[2J"])
          path     = "/things"
          data     = jsonencode({ id = "a", note = each.key })
        }
        output "note" { value = "\u001b]0;title\u0007" }
        "#,
    );
    let colored = |arguments| {
        let run = project.run_with_env(arguments, &[("CLICOLOR_FORCE", "1"), ("TF_LOG", "trace")]);
        run.never_shows("\u{1b}[2J").never_shows("\u{7}")
    };
    for arguments in [APPLY, "show", "output", "output note", "state list"] {
        colored(arguments).exits(0);
    }
    server.intercept(|_| Some(bulkhead_tests::Response::new(400, "\u{1b}[2J\u{7}")));
    colored("plan").exits(1);
    project.write("more.tf", "\u{1b}[2J\u{7}");
    colored("plan").exits(1);
}

#[test]
fn an_emptied_state_is_not_taken_for_a_fresh_start() {
    let project = applied(ONE_FILE);
    project.edit("main.tf", "hello", "goodbye").run(APPLY).exits(0);
    project.write("terraform.tfstate", "");
    for command in [APPLY, "output -json"] {
        project.run(command).exits(1).reports("terraform.tfstate is empty, but its backup has objects");
    }
    std::fs::remove_file(project.path("terraform.tfstate")).unwrap();
    project.run(APPLY).exits(1).reports("is empty or missing");
}

#[test]
fn a_policy_that_only_looks_right_is_explained() {
    let project = project(ONE_FILE);
    let clean = "[limits]\nconfig_file = \"1MiB\"\n";
    let cases = [
        (clean.replace("= ", "=\u{a0}").into_bytes(), "the invisible character U+00A0"),
        (clean.replace('"', "”").into_bytes(), "straight quotes"),
        (clean.replace('\n', "\r").into_bytes(), "end lines with LF or CRLF"),
        (clean.encode_utf16().flat_map(u16::to_le_bytes).collect(), "it is UTF-16"),
    ];
    for (bytes, words) in cases {
        project.write("bulkhead.toml", bytes).run("validate").exits(1).reports(words);
    }
    project.write("bulkhead.toml", format!("\u{feff}{}", clean.replace('\n', "\r\n"))).run("validate").exits(0);
}
