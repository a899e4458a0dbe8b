//! The `configuration` in the JSON of a plan, as OpenTofu writes it and as conftest reads it.

use std::process::Command;

use bulkhead_tests::{Process, required_path};
use serde_json::Value as Json;

use super::*;

const MAIN: &str = r#"
terraform {
  required_providers {
    local   = { source = "registry.terraform.io/hashicorp/local", version = ">= 2.0.0" }
    restapi = { source = "registry.terraform.io/hashicorp/restapi" }
  }
}
provider "local" { alias = "other" }
provider "restapi" {
  uri     = "http://127.0.0.1:1"
  timeout = var.copies
  retries { max_retries = 2 }
}
variable "copies" {
  type        = number
  default     = 2
  description = "How many."
}
variable "tags" {
  type      = map(list(string))
  default   = { a = ["b"] }
  sensitive = true
}
locals { names = { first = ["a"] } }
resource "local_file" "counted" {
  count           = var.copies
  provider        = local.other
  filename        = "${path.module}/${count.index}.txt"
  content         = "${local.names.first[0]}${local.names["first"][count.index - count.index]}"
  file_permission = "06${4 * 10}"
}
resource "terraform_data" "it" {
  input            = [local_file.counted[0].id, local_file.counted[*].id, module.keyed["a"].out, module.plain.out]
  triggers_replace = upper("a")
  depends_on       = [local_file.counted, module.plain]
}
data "local_file" "read" { filename = "main.tf" }
module "plain" {
  source = "./m"
  text   = data.local_file.read.content
}
module "keyed" {
  source     = "./m"
  for_each   = { a = 1 }
  text       = each.value
  providers  = { local = local.other }
  depends_on = [data.local_file.read]
}
output "it" {
  value       = [for file in local_file.counted : file.id]
  description = "The ids."
  sensitive   = true
}
"#;

const MODULE: &str = r#"
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}
variable "text" {}
resource "local_file" "inner" {
  filename = "${md5(var.text)}.txt"
  content  = var.text
}
output "out" { value = local_file.inner }
"#;

fn configured() -> Project {
    let project = project(MAIN);
    project.write("m/main.tf", MODULE);
    project
}

#[test]
fn the_configuration_is_the_same_as_opentofus() {
    let (ours, theirs) = (configured(), configured());
    ours.run("plan -out=saved").exits(0);
    theirs.tofu("init").exits(0);
    theirs.tofu("plan -out=saved").exits(0);

    // The plan holds its configuration, so a later edit cannot change what the rules see.
    ours.write("m/main.tf", "variable \"text\" {}\noutput \"out\" { value = 1 }\n");
    let [ours, theirs] = [ours.run("show -json saved"), theirs.tofu("show -json saved")]
        .map(|shown| serde_json::from_str::<Json>(&shown.exits(0).stdout).unwrap()["configuration"].take());
    let mut found = Vec::new();
    crate::automation::differences("", &ours, &theirs, &[], &mut found);
    assert!(found.is_empty(), "{}", found.join("\n"));
}

const RULES: &str = r#"
package main

deny contains message if {
    some name, call in input.configuration.root_module.module_calls
    not startswith(call.source, "./modules/")
    message := sprintf("module %s is not one of ours", [name])
}

deny contains message if {
    some name, provider in input.configuration.provider_config
    provider.expressions.bearer_token.constant_value
    message := sprintf("provider %s has a hard-coded token", [name])
}

deny contains message if {
    some resource in input.configuration.root_module.resources
    "var.banned" in resource.expressions.input.references
    message := sprintf("%s uses the banned variable", [resource.address])
}
"#;

#[test]
fn conftest_finds_what_its_rules_forbid() {
    let project = project(
        r#"
variable "banned" { default = 1 }
provider "restapi" {
  uri          = "http://127.0.0.1:1"
  bearer_token = "canary"
}
module "m" { source = "./elsewhere" }
resource "terraform_data" "it" { input = var.banned }
"#,
    );
    project.write("elsewhere/main.tf", "# Empty.\n").write("modules/m/main.tf", "# Empty.\n");
    let conftest = || {
        project.write("policy/rules.rego", RULES).run("plan -out=saved").exits(0);
        project.write("plan.json", project.run("show -json saved").exits(0).never_shows("canary").stdout);
        let mut command = Command::new(required_path("BULKHEAD_TEST_CONFTEST"));
        Process::start(command.args(["test", "--no-color", "plan.json"]).current_dir(project.path(""))).finish()
    };

    let failed = conftest().exits(1).prints("module m is not one of ours");
    failed.prints("provider restapi has a hard-coded token").prints("terraform_data.it uses the banned variable");
    project.edit("main.tf", "./elsewhere", "./modules/m").edit("main.tf", "\"canary\"", "var.banned");
    project.edit("main.tf", "input = var.banned", "input = 1");
    conftest().exits(0).prints("3 passed");
}
