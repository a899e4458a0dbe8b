//! `plugin check`: its verdicts, and the care that it takes of what is not its own.

mod bundled;
mod care;
mod planted;

use std::fs;
use std::process::Command;

use bulkhead_tests::{Finished, Process, Project, Server, required_path};

use crate::support::project;

const THING: &str = r#"
variable "text" {
  default = "one"
}

resource "planted_thing" "it" {
  text = var.text
}
"#;

/// An example for the provider that has this `fault`.
fn planted(fault: &str, main: &str) -> (Project, Server) {
    let (project, server) = (project(main), Server::start());
    let source = required_path("BULKHEAD_TEST_GUESTS").join("planted.wasm");
    let policy = format!("[providers.planted]\nsource = {source:?}\nallow.net_from = [\"endpoint\"]\n");
    let provider = format!("provider \"planted\" {{\n  endpoint = {:?}\n  fault = {fault:?}\n}}\n", server.url());
    project.write("bulkhead.toml", policy).write("provider.tf", provider);
    if main.contains("var.text") {
        project.write("update.tfvars", "text = \"two\"\n");
    }
    (project, server)
}

/// A check of the project, which keeps its own states in `../tmp`.
fn command(project: &Project) -> Command {
    fs::create_dir_all(project.path("../tmp")).expect("a writable project");
    let mut command = project.command("plugin check .");
    command.env("TMPDIR", project.path("../tmp"));
    command
}

fn check(project: &Project) -> Finished {
    Process::start(&mut command(project)).finish()
}
