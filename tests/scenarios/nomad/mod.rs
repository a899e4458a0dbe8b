//! The bundled `nomad` provider against a real Nomad server.

mod access;
mod go_state;
mod jobs;
mod others;
mod safety;

use std::fs;
use std::path::Path;

use bulkhead_tests::{Finished, Nomad, Project, Server};
use serde_json::{Value as Json, json};

use crate::support::*;

pub(crate) const WEB: &str = r#"
resource "nomad_job" "web" {
  jobspec = <<-EOT
    job "web" {
      group "app" {
        count = 2
        task "main" {
          driver = "docker"
          config { image = "web:1" }
        }
      }
    }
  EOT
}
"#;

pub(crate) const TEAM: &str = r#"
resource "nomad_namespace" "team" {
  name = "team"
  meta = { owner = "ann" }
  capabilities {
    disabled_task_drivers = ["raw_exec"]
  }
}
"#;

pub(crate) const LOGIN: &str = r#"
resource "nomad_variable" "login" {
  path  = "app/login"
  items = { password = "first-canary" }
}
"#;

fn project_at(address: &str, main: &str) -> Project {
    let project = project(main);
    project.write("provider.tf", format!("provider \"nomad\" {{\n  address = \"{address}\"\n}}\n"));
    project
}

fn cluster(main: &str) -> (Project, Nomad) {
    let nomad = Nomad::start();
    (project_at(&nomad.url(), main), nomad)
}

/// Applies, with something happening between the plan and its approval.
fn apply_after(project: &Project, meanwhile: impl FnOnce()) -> Finished {
    let mut process = project.start("apply");
    process.wait_for("Only `yes` approves");
    meanwhile();
    process.send("yes\n");
    process.finish()
}

fn with_options(options: &str) -> String {
    WEB.replace("  EOT\n", &format!("  EOT\n{options}\n"))
}

fn app(nomad: &Nomad) -> Json {
    nomad.get("job/web").expect("the job")["TaskGroups"][0].take()
}

fn set_count(nomad: &Nomad, count: u32) {
    let mut job = nomad.get("job/web").expect("the job");
    job["TaskGroups"][0]["Count"] = count.into();
    nomad.call("PUT", "jobs", &json!({ "Job": job }));
}
