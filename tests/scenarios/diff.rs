//! What plans and applies look like.

use crate::support::*;

const FILES: &str = r#"
resource "local_file" "config" {
  filename = "app.conf"
  content  = <<-EOT
    host = example.test
    port = 80
    workers = 4
  EOT
}

data "local_file" "config" {
  filename = local_file.config.filename
}

output "checksum" {
  value = data.local_file.config.content_md5
}
"#;

const OBJECTS: &str = r#"
resource "restapi_object" "user" {
  for_each = { ada = "admin", bob = "reader", eve = "reader" }
  path     = "/users"
  data     = jsonencode({ id = each.key, role = each.value, groups = ["staff"] })
}

output "users" {
  value = keys(restapi_object.user)
}
"#;

#[test]
fn a_file_is_created_replaced_and_destroyed() {
    let project = project(FILES);
    snapshot("apply_create", &project.run(APPLY).exits(0));
    project.edit("main.tf", "port = 80", "port = 8080");
    snapshot("plan_replace", &project.run("plan").exits(0));
    snapshot("destroy", &project.run("destroy -auto-approve").exits(0));
}

#[test]
fn drift_updates_and_removals() {
    let (project, server) = rest_project(OBJECTS);
    project.run(APPLY).exits(0);
    server.edit("/users/bob", |user| user["role"] = "admin".into());
    project.edit("main.tf", r#", eve = "reader""#, "");
    snapshot("plan_drift", &project.run("plan").exits(0));
}

#[test]
fn adding_count_moves_the_object() {
    let project = applied(ONE_FILE);
    project.edit("main.tf", "  filename", "  count    = 1\n  filename");
    snapshot("plan_move", &project.run(PLAN).exits(2));
}

#[test]
fn colours_are_for_terminals_that_want_them() {
    let project = project(ONE_FILE);
    let on_terminal = |arguments, no_color| {
        let mut command = project.command(arguments);
        command.env("NO_COLOR", no_color);
        bulkhead_tests::Process::start_on_terminal(command).finish().exits(0)
    };
    let green_plus = "\u{1b}[32m+\u{1b}[0m";
    on_terminal("plan", "").prints(green_plus);
    on_terminal("plan", "1").never_shows("\u{1b}[0m");
    on_terminal("plan -no-color", "").never_shows("\u{1b}[0m");
    project.run("plan").exits(0).never_shows("\u{1b}");
}
