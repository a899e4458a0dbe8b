//! Real OpenTofu with the Go `local` provider and Bulkhead take over from each other.

use bulkhead_tests::Project;

use crate::support::*;

const MAIN: &str = r#"
terraform {
  required_providers {
    local = { source = "registry.terraform.io/hashicorp/local" }
  }
}

variable "greeting" {
  default = "hello"
}

resource "local_file" "plain" {
  filename = "out/plain.txt"
  content  = "${var.greeting}, wörld\n"
}

resource "local_file" "counted" {
  count           = 2
  filename        = "out/counted-${count.index}.bin"
  content_base64  = base64encode("number ${count.index}")
  file_permission = "0640"
}

resource "local_sensitive_file" "keyed" {
  for_each = toset(["a", "b c"])
  filename = "out/${each.key}.key"
  content  = local_file.plain.content_sha256
}

data "local_file" "back" {
  filename = local_file.plain.filename
}

output "summary" {
  value = { id = local_file.plain.id, text = data.local_file.back.content, mixed = [1.5, true, null], set = toset(["x"]) }
}

output "key" {
  value     = local_sensitive_file.keyed["a"].content
  sensitive = true
}
"#;

fn initialised() -> Project {
    let project = project(MAIN);
    project.tofu("init").exits(0);
    project
}

fn assert_both_agree(project: &Project, variables: &str) {
    project.tofu(&format!("{PLAN} {variables}")).exits(0);
    project.run(&format!("{PLAN} {variables}")).exits(0);
    let outputs = |text: &str| serde_json::from_str::<serde_json::Value>(text).expect("outputs in JSON");
    assert_eq!(outputs(&project.run("output -json").stdout), outputs(&project.tofu("output -json").stdout));
    assert_eq!(project.run("state list").stdout, project.tofu("state list").stdout);
}

#[test]
fn opentofu_takes_over_from_bulkhead() {
    let project = initialised();
    project.run(APPLY).exits(0);
    assert_both_agree(&project, "");

    project.tofu("destroy -auto-approve").exits(0).prints("5 destroyed");
    assert!(project.list("out").is_empty());
}

#[test]
fn bulkhead_takes_over_from_opentofu() {
    let project = initialised();
    project.tofu(APPLY).exits(0);
    assert_both_agree(&project, "");
    let lineage = project.state()["lineage"].clone();

    project.run("apply -auto-approve -var greeting=ahoy").exits(0).prints("3 added, 0 changed, 3 destroyed");
    assert_both_agree(&project, "-var greeting=ahoy");
    assert_eq!(project.state()["lineage"], lineage);
}

#[test]
fn opentofu_is_kept_out_while_bulkhead_holds_the_lock() {
    let project = initialised();
    let holder = project.start("apply");
    holder.wait_for("Only `yes` approves");
    project.tofu("plan").exits(1).reports("Error acquiring the state lock");
}
