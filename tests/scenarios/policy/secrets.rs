//! A change can pass the operator's secrets on, and cannot learn them.

use bulkhead_tests::{Nomad, Response};
use serde_json::json;

use super::*;

const POLICY: &str = "[variables]\nsecret = ['key']\n[providers.restapi]\nallow.net = ['@']\n\
                      [providers.local]\nallow.dirs = { '.' = 'write' }\n";

const SECRET: [(&str, &str); 1] = [("TF_VAR_key", "canary-secret")];

/// The secret as `base64encode` gives it.
const ENCODED: &str = "Y2FuYXJ5LXNlY3JldA";

fn run(project: &Project, command: &str) -> Finished {
    project.run_with_env(&under_policy(command), &SECRET).never_shows("canary").never_shows(ENCODED)
}

/// A change that declares the secret as an ordinary variable.
fn change(main: &str) -> (Project, Server) {
    let (project, server) = operated(main, POLICY);
    project.write("variables.tf", "variable \"key\" { sensitive = false }\n");
    (project, server)
}

#[test]
fn no_expression_can_look_at_a_secret() {
    let (project, _server) = change("");
    project.write("m/main.tf", "variable \"it\" {}\noutput \"it\" { value = [var.it] }\n");
    let context = "module \"m\" {\n source = \"./m\"\n it = var.key\n}\n\
                   resource \"terraform_data\" \"it\" { input = { key = var.key } }\nlocals { wrapped = { key = var.key } }\n";
    let expressions = [
        "nonsensitive(var.key)",
        "nonsensitive(local.wrapped.key)",
        "nonsensitive(module.m.it[0])",
        "nonsensitive(terraform_data.it.input.key)",
        "nonsensitive(base64encode(\"x${var.key}\"))",
        "[for it in [var.key] : nonsensitive(it)]",
        "[for it in sensitive([var.key]) : it]",
        "templatestring(\"$${nonsensitive(it)}\", { it = var.key })",
        "templatestring(var.key, {})",
        "can(regex(\"^c\", var.key))",
        "try(tonumber(var.key), 0)",
        "length(var.key)",
        "substr(var.key, 0, 1)",
        "format(\"%.1s\", var.key)",
        "var.key == \"guess\"",
        "[var.key] == [\"guess\"]",
        "var.key ? 1 : 2",
        "\"%{ if var.key }a%{ endif }\"",
        "{ (var.key) = 1 }",
        "{ for it in [1] : var.key => it }",
        "{ a = 1 }[var.key]",
        "lookup({ a = 1 }, var.key, 2)",
        "zipmap([var.key], [1])",
        "contains([var.key], \"guess\")",
        "join(\"?\", toset([var.key, \"m\"]))",
        "(true ? [var.key, \"m\"] : toset([]))[*]",
        "fileexists(var.key)",
        "\"\\\\u00${var.key}\"",
    ];
    let locals: String = expressions.iter().enumerate().map(|(index, it)| format!("  l{index} = {it}\n")).collect();

    for line in locals.lines() {
        project.write("main.tf", format!("{context}locals {{\n{line}\n}}\n"));
        let plan = run(&project, "plan");
        assert!(plan.code == Some(1) && plan.stderr.contains("a secret cannot"), "{line}\n{plan}");
    }
}

#[test]
fn a_secret_decides_no_count_key_or_condition_and_is_no_output() {
    let (project, _server) = change("");
    for (block, reason) in [
        ("resource \"terraform_data\" \"it\" { count = var.key }", "a secret cannot decide which instances"),
        (
            "resource \"terraform_data\" \"it\" { for_each = toset([var.key]) }",
            "a secret cannot decide which instances",
        ),
        (
            "output \"it\" {\n value = 1\n precondition {\n condition = var.key\n error_message = \"No.\"\n }\n}",
            "a condition",
        ),
        ("output \"it\" { value = var.key }", "the output holds a sensitive value"),
    ] {
        run(project.write("main.tf", block), "plan").exits(1).reports(reason);
    }
}

#[test]
fn a_secret_can_be_passed_on_and_other_sensitive_values_work_as_ever() {
    let (project, server) = change(
        r#"
variable "own" {
  default   = "mine"
  sensitive = true
}
locals { login = merge({ user = "app" }, { key = var.key }) }
resource "restapi_object" "it" {
  count = var.own == "" ? 0 : 1
  path  = "/things"
  data = jsonencode({
    id    = local.login.user
    url   = format("db://%s:%s@db", local.login.user, urlencode(lookup(local.login, "key")))
    basic = local.login != null ? base64encode(join(":", ["app", trimspace(var.key)])) : null
  })
}
output "own" { value = "${upper(nonsensitive(var.own))} ${length(restapi_object.it)} ${try(restapi_object.it[0].id, "")}" }
"#,
    );
    run(&project, "plan -out=saved").exits(0);
    assert!(project.run(&under_policy("show -json saved")).exits(0).stdout.contains(r#""key":{"value":null}"#));
    run(&project, "apply saved").exits(0).prints("MINE 1 app");
    assert_eq!(server.object("/things/app").unwrap()["url"], "db://app:canary-secret@db");
    run(&project, PLAN).exits(0);
}

#[test]
fn a_secret_is_no_part_of_a_path() {
    let (project, server) = change("");
    let lookup = "data \"restapi_object\" \"it\" {\n path = @\n search_key = \"id\"\n search_value = \"a\"\n}";
    for block in [
        lookup.replace('@', "\"/things/${var.key}\""),
        lookup.replace('@', "\"/${base64encode(var.key)}\""),
        THING.replace("\"a\"", "var.key"),
        THING.replace("\"a\"", "sha256(var.key)"),
        "data \"local_file\" \"it\" { filename = var.key }".to_owned(),
        "provider \"restapi\" {\n alias = \"own\"\n uri = \"https://${var.key}.test\"\n}\n".to_owned()
            + &THING.replace("path", "provider = restapi.own\n  path"),
    ] {
        run(project.write("main.tf", block), "-audit=../log plan")
            .exits(1)
            .reports("a secret of the policy cannot be a part of");
    }
    assert_eq!(server.listener().connections(), 0);
    assert!(!project.read("../log").contains("canary") && !project.read("../log").contains(ENCODED));
}

#[test]
fn a_secret_in_the_state_stays_hidden_when_a_change_drops_its_variable() {
    let (project, _server) = change("resource \"terraform_data\" \"it\" { input = \"key=${var.key}\" }\n");
    // This run knows of no secret, and so stores no mark.
    project.run_with_env(APPLY, &SECRET).exits(0);
    project.write("variables.tf", "").write("main.tf", "resource \"terraform_data\" \"it\" { input = 1 }\n");
    run(&project, "plan").exits(0).prints("1 to change");

    let reveal = "resource \"terraform_data\" \"it\" {\n lifecycle { ignore_changes = all }\n}\n\
                  output \"it\" { value = nonsensitive(terraform_data.it.output) }\n";
    run(project.write("main.tf", reveal), "plan").exits(1).reports("a secret cannot be given to `nonsensitive`");
}

#[test]
fn a_granted_credential_that_a_server_repeats_stays_hidden() {
    let lookup =
        "data \"restapi_object\" \"it\" {\n path = \"/echo\"\n search_key = \"id\"\n search_value = \"a\"\n}\n";
    let (project, server) =
        operated(lookup, "[providers.restapi]\nallow.net = ['@']\nallow.env = ['REST_API_BEARER']\n");
    server.intercept(|request| {
        let echo = json!({ "id": "a", "seen": request.header("authorization") });
        Some(Response::json(200, &if request.path == "/echo" { json!([echo]) } else { echo }))
    });
    for (value, reason) in [("@", "holds a sensitive value"), ("nonsensitive(@)", "a secret cannot be given")] {
        let value = value.replace('@', "data.restapi_object.it.api_response");
        project.write("loot.tf", format!("output \"it\" {{ value = {value} }}\n"));
        let plan = project.run_with_env(&under_policy("plan"), &[("REST_API_BEARER", "canary-token")]);
        plan.exits(1).reports(reason).never_shows("canary");
    }
}

#[test]
fn an_import_does_not_print_what_the_configuration_does_not_state() {
    let import = "import {\n to = restapi_object.thing\n id = \"/things/a\"\n}\n";
    let (project, server) = operated(&format!("{import}{THING}"), "[providers.restapi]\nallow.net = ['@']\n");
    server.put("/things/a", json!({ "id": "a", "password": "canary" }));
    project.run("plan").exits(0).prints("canary");
    run(&project, "plan").exits(0).prints("1 to import").prints("= \"a\"");

    project.edit("main.tf", "path", "lifecycle { ignore_changes = [data] }\n  path");
    run(&project, "plan -out=saved").exits(0).prints("1 to import, 0 to add, 0 to change");
    run(&project, "show saved").exits(0);
    project.write("loot.tf", "output \"it\" { value = restapi_object.thing.api_response }\n");
    run(&project, "plan").exits(1).reports("holds a sensitive value");
    project.write("loot.tf", "output \"it\" { value = nonsensitive(restapi_object.thing.data) }\n");
    run(&project, "plan").exits(1).reports("a secret cannot be given");

    run(project.write("loot.tf", ""), APPLY).exits(0).prints("1 imported");
    run(&project, PLAN).exits(0);
}

#[test]
fn a_plan_does_not_let_nomad_evaluate_a_secret_unless_the_policy_binds_it() {
    let nomad = Nomad::start();
    let job =
        r#"job \"it\" {\n meta { key = \"${var.key}\" }\n group \"g\" {\n task \"t\" { driver = \"exec\" }\n }\n}"#;
    let (project, _server) = change(&format!(
        "provider \"nomad\" {{ address = {:?} }}\nresource \"nomad_job\" \"it\" {{ jobspec = \"{job}\" }}\n",
        nomad.url()
    ));
    std::fs::remove_file(project.path("provider.tf")).unwrap();
    let policy = format!("[variables]\nsecret = ['key']\n[providers.nomad]\nallow.net = [{:?}]\n", nomad.url());

    let denied = run(project.write("../policy.toml", &policy), "plan").exits(1).reports("in the body of a request");
    project.write("../policy.toml", policy + block_to_paste(&denied).lines().last().unwrap());
    run(&project, APPLY).exits(0);
    assert_eq!(nomad.get("job/it").unwrap()["Meta"]["key"], "canary-secret");
}

#[test]
fn padding_a_secret_does_not_let_a_change_guess_its_first_character() {
    let (project, server) = change(
        r#"
locals {
  padding = format("%03071d", 0)
  encoded = base64encode("${local.padding}${var.key}")
}
resource "terraform_data" "guess" {
  input      = base64encode("${local.padding}c")
  depends_on = [local.encoded]
}
output "is_right" { value = issensitive(terraform_data.guess.input) }
"#,
    );
    run(&project, "plan").exits(0).prints("is_right = false");

    server.put("/things/a", json!({ "id": "a" }));
    let guess = r#"
data "restapi_object" "guess" {
  path         = "/things"
  search_key   = "${format("%070d", 0)}ca~"
  search_value = "${format("%070d", 0)}${var.key}"
}
"#;
    run(project.write("main.tf", guess), "plan").exits(1).reports("0000ca~");
}

#[test]
fn a_secret_that_an_earlier_run_stored_as_plain_text_is_hidden() {
    let stored = "resource \"terraform_data\" \"it\" { input = var.key }\noutput \"it\" { value = [var.key] }\n";
    let (project, _server) = change(stored);
    project.run_with_env(APPLY, &SECRET).exits(0).prints("canary");
    for command in ["show", "output", "state show terraform_data.it"] {
        run(&project, command).exits(0).prints("sensitive");
    }
    for main in ["output \"it\" { value = 1 }\n", "# Nothing is left.\n"] {
        run(project.write("main.tf", main), "plan").exits(0).prints("sensitive");
    }
}

#[test]
fn a_name_that_would_protect_nothing_is_refused() {
    let (project, server) = change("output \"it\" { value = var.key }\n");
    for name in ["var.key", "TF_VAR_key", "key "] {
        set_policy(&project, &server, &POLICY.replace("'key'", &format!("'{name}'")));
        run(&project, "plan").exits(1).reports("is not the name of a variable");
    }
}

#[test]
fn a_saved_plan_is_not_shown_under_the_changes_own_policy() {
    let (project, _server) = change("");
    run(&project, "plan -out=saved").exits(0);
    project.run("show -json saved").exits(1).reports("give `plan` and `show` the same `-policy`").never_shows("canary");
    run(&project, "show -json saved").exits(0);
}
