//! Sensitive values reach their objects, and are shown only to whoever asks for one by name.

use crate::support::*;

const MAIN: &str = r#"
variable "pin" {
  default   = "canary-1"
  sensitive = true
}

resource "local_file" "derived" {
  filename = "derived.txt"
  content  = "first line\npin ${var.pin}\n"
}

resource "local_sensitive_file" "literal" {
  filename = "literal.txt"
  content  = "canary-2"
}

output "login" {
  value     = { user = "ada", pin = var.pin }
  sensitive = true
}
"#;

#[test]
fn no_plan_listing_or_log_shows_one() {
    let project = project(MAIN);
    let hides = |arguments| project.run_with_env(arguments, &[("TF_LOG", "trace")]).exits(0).never_shows("canary");
    hides(APPLY).prints("login = (sensitive value)");
    assert_eq!([project.read("derived.txt"), project.read("literal.txt")], ["first line\npin canary-1\n", "canary-2"]);
    for arguments in ["plan -var pin=canary-3", "plan -destroy", "show", "state show local_file.derived", "output"] {
        hides(arguments).prints("(sensitive value)");
    }
    project.run("output login").exits(0).prints("canary-1");
    project.run("output -json").exits(0).prints("canary-1").prints("\"sensitive\": true");
}

#[test]
fn a_value_that_becomes_sensitive_is_hidden_in_its_old_form_too() {
    let project = applied(&ONE_FILE.replace("hello", "canary-1"));
    project.edit("main.tf", "\"canary-1\"", "sensitive(\"canary-1\")");
    project.run("plan").exits(0).never_shows("canary");
    project.edit("main.tf", "canary-1", "canary-2");
    project.run("plan").exits(0).prints("(sensitive value) # forces replacement").never_shows("canary");
}

#[test]
fn an_error_does_not_quote_one_from_the_source() {
    let mistakes = [
        ("\"canary-2\"", "[\"canary-2\"]"),
        ("\"canary-2\"", "\"canary-2${var.undeclared}\""),
        ("\"canary-2\"", "\"canary-2\" oops"),
        ("\"canary-2\"", "<<EOT\ncanary-2 ${nonsense(1)}\nEOT"),
        ("\"canary-1\"", "\"canary-1\" oops"),
    ];
    for (right, wrong) in mistakes {
        let project = project(MAIN);
        project.edit("main.tf", right, wrong);
        project.run("plan").exits(1).reports("(value hidden)").never_shows("canary");
    }
    let project = project(&MAIN.replace("default   = \"canary-1\"", "type = number"));
    project.run("plan -var pin=canary-3").exits(1).never_shows("canary");
    project.run("plan -var canary-3").exits(1).never_shows("canary");
    project.write("terraform.tfvars", "pin = \"canary-4\"\n");
    project.run("plan").exits(1).reports("terraform.tfvars:1").never_shows("canary");
}

#[test]
fn a_token_reaches_the_server_and_nothing_else() {
    let (project, server) = rest_project("resource \"restapi_object\" \"a\" {\n  path = \"/a\"\n  data = \"{}\"\n}\n");
    project.edit("provider.tf", "}", "  bearer_token = \"canary\"\n}");
    project.run_with_env(APPLY, &[("TF_LOG", "trace")]).exits(0).never_shows("canary");
    assert_eq!(server.take_requests()[0].header("authorization"), Some("Bearer canary"));
    assert!(!project.read("terraform.tfstate").contains("canary"));
}

#[test]
fn the_copy_that_terraform_data_makes_is_hidden_with_its_input() {
    let project = applied("resource \"terraform_data\" \"a\" { input = [\"plain\", \"canary-1\"] }\n");
    project.edit("main.tf", "\"canary-1\"", "sensitive(\"canary-2\")");
    for arguments in [APPLY, "show", "plan -destroy"] {
        project.run(arguments).exits(0).prints("output").prints("plain").never_shows("canary");
    }
}

#[test]
fn drift_is_hidden_once_the_configuration_marks_the_attribute() {
    let main =
        "resource \"restapi_object\" \"a\" {\npath = \"/a\"\ndata = jsonencode({ id = \"a\", key = \"old\" })\n}\n";
    let (project, server) = rest_project(main);
    project.run(APPLY).exits(0);
    server.edit("/a/a", |object| object["key"] = "canary".into());
    project.edit("main.tf", "\"old\"", "sensitive(\"canary\")");
    project.run("plan").exits(0).prints("has changed").never_shows("canary");
}

#[test]
fn an_argument_that_a_sensitive_variable_refuses_is_not_quoted() {
    let project = project("module \"m\" {\n  source = \"./m\"\n  pin = \"canary\"\n}\n");
    project.write("m/main.tf", "variable \"pin\" {\n  type = number\n  sensitive = true\n}\n");
    project.run("plan").exits(1).reports("invalid value for `var.pin`").reports("main.tf:1").never_shows("canary");
}
