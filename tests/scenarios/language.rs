//! The expression language across whole commands: what waits for apply, and input of hostile depth.

use crate::support::*;

#[test]
fn time_and_chance_get_their_values_at_apply() {
    let project = project(
        r#"
        locals { id = uuid() }
        resource "local_file" "stamp" {
          filename = "stamp.txt"
          content  = "${local.id} ${timestamp()}"
        }
        resource "local_file" "planned" {
          filename = "planned.txt"
          content  = plantimestamp()
        }
        output "id" { value = local.id }
        output "planned" { value = plantimestamp() }
        "#,
    );
    let plan = project.run("plan -out=plan").exits(0).prints("id      = (known after apply)");
    project.run("apply plan").exits(0);
    let (stamp, planned, outputs) =
        (project.read("stamp.txt"), project.read("planned.txt"), &project.state()["outputs"]);
    let (id, applied) = stamp.split_once(' ').unwrap();
    assert_eq!((&outputs["id"]["value"], &outputs["planned"]["value"]), (&id.into(), &planned.as_str().into()));
    assert!(planned.as_str() <= applied, "{planned} is after {applied}");
    plan.prints(&planned);
}

#[test]
fn an_uncreated_resource_passes_through_a_template_a_function_and_a_conditional() {
    let project = project(
        r#"
        variable "key" {
          default   = "canary"
          sensitive = true
        }
        resource "local_file" "a" {
          filename = "a.txt"
          content  = "a"
        }
        resource "local_file" "b" {
          filename = "b.txt"
          content  = local_file.a.id != "" ? lower("${var.key}-${local_file.a.id}") : "none"
        }
        output "plain" { value = local_file.a.id != "" ? upper("id-${local_file.a.id}") : "none" }
        "#,
    );
    project
        .run("plan")
        .exits(0)
        .prints("plain = (known after apply)")
        .prints("(sensitive value)")
        .never_shows("canary");
    project.run(APPLY).exits(0).prints("plain = \"ID-86F7E437").never_shows("canary");
    assert!(project.read("b.txt").starts_with("canary-86f7e437"));
}

#[test]
fn fractions_and_sets_that_opentofu_stored_plan_no_change() {
    let project = project(
        r#"
        resource "terraform_data" "a" {
          input = [1 / 3, 0.1 + 0.2, "${2 / 3}", tolist(toset([{ n = 9 }, { n = 10 }])), yamlencode({ a = [1 / 7] })]
        }
        output "third" { value = 1 / 3 }
        "#,
    );
    project.tofu(APPLY).exits(0);
    project.run(PLAN).exits(0);
}

#[test]
fn a_hundred_thousand_nested_brackets_are_an_error() {
    let project = project(&format!("locals {{ a = {}{} }}", "[".repeat(100_000), "]".repeat(100_000)));
    project.run("validate").exits(1).reports("deeper than the limit of 64 levels");
}

#[test]
fn a_chain_of_a_hundred_thousand_locals_has_a_value() {
    let links: String = (1..=100_000).map(|n| format!("l{n} = local.l{} + 1\n", n - 1)).collect();
    let project = project(&format!("locals {{\nl0 = 0\n{links}}}\noutput \"last\" {{ value = local.l100000 }}"));
    project.run("plan").exits(0).prints("last = 100000");
}

/// Validation sees every variable as unknown, which must not make an error of what a plan accepts.
#[test]
fn the_habits_of_public_modules_apply_as_under_opentofu() {
    let project = project(
        r#"
        variable "create" { default = true }
        variable "password" { sensitive = true }
        variable "rules" {
          type    = list(object({ port = number }))
          default = [{ port = 80 }]
        }
        locals { users = { admin = { password = var.password } } }
        resource "terraform_data" "user" {
          for_each         = var.create ? local.users : {}
          triggers_replace = var.create ? each.value : null
        }
        module "firewall" {
          source = "./firewall"
          count  = length(try(local.users, {}))
          rules  = var.rules
        }
        resource "terraform_data" "last" {
          triggers_replace = try(terraform_data.user["admin"], null)
          depends_on       = [module.firewall[0].rules]
        }
        output "user" { value = try(terraform_data.user["admin"], null).id }
        output "protocol" { value = module.firewall[0].rules[0].protocol }
        "#,
    );
    project.write("terraform.tfvars", "password = \"canary\"").write(
        "firewall/main.tf",
        r#"
        variable "rules" { type = list(object({ port = number, protocol = optional(string, "tcp") })) }
        output "rules" { value = var.rules }
        "#,
    );
    project.run(APPLY).exits(0).prints("protocol = \"tcp\"").never_shows("canary");
    project.run("show").exits(0).prints("(sensitive value)").never_shows("canary");
    project.tofu("get").exits(0);
    project.tofu(PLAN).exits(0);
}
