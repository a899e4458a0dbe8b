//! The plugin protocol: test guests under the real tools, and a client of our own for what those never send.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod client;
mod failures;
mod lifetime;
mod objects;
mod transport;
mod values;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::process::Command;

use bulkhead_tests::{Finished, Process, Project, Server, Tool, required_path};
use serde_json::Value as Json;

use crate::support::project;

const BOTH: [Tool; 2] = [Tool::OpenTofu, Tool::Terraform];

/// A project with one test guest as its provider. The tools take that as a development override,
/// so there is no `init`, and no hashing of a debug binary on each command.
struct Hosted {
    project: Project,
    tool: Tool,
    plugin: PathBuf,
}

impl Hosted {
    fn new(tool: Tool, guest: &str, main: &str) -> Self {
        let name = match guest {
            "whole_sdk" => "yard",
            "healthy" => "case",
            name => name,
        };
        let (project, source) = (project(main), required_path("BULKHEAD_TEST_GUESTS").join(format!("{guest}.wasm")));
        let dir = project.path("../mirror");
        let overrides = format!("dev_overrides {{ \"bulkhead.local/wasm/{name}\" = {dir:?} }}");
        project.requiring(&[name]).write("bulkhead.toml", format!("[providers.{name}]\nsource = {source:?}\n"));
        project.write("../mirror/overrides.tfrc", format!("provider_installation {{\n  {overrides}\n}}\n"));
        let plugin = dir.join(format!("terraform-provider-{name}"));
        symlink(env!("CARGO_BIN_EXE_bulkhead"), &plugin).unwrap();
        Self { project, tool, plugin }
    }

    /// The same, with a server at the provider's `endpoint`, and these `limits`.
    fn with_server(tool: Tool, guest: &str, main: &str, limits: &str) -> (Self, Server) {
        let (hosted, server) = (Self::new(tool, guest, main), Server::start());
        let policy = hosted.project.read("bulkhead.toml");
        let policy = format!("{policy}allow.net_from = [\"endpoint\"]\nlimits = {{ {limits} }}\n");
        let locals = format!("locals {{ endpoint = {:?} }}\n", server.url());
        let provider = format!("{locals}provider {guest:?} {{ endpoint = local.endpoint }}\n");
        hosted.project.write("bulkhead.toml", policy).write("provider.tf", provider);
        (hosted, server)
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.project.tool_command(self.tool, arguments);
        command.env("TF_CLI_CONFIG_FILE", self.plugin.with_file_name("overrides.tfrc"));
        command
    }

    #[track_caller]
    fn run(&self, arguments: &str) -> Finished {
        finish(Process::start(&mut self.command(arguments)))
    }

    fn edit(&self, from: &str, to: &str) -> &Self {
        self.project.edit("main.tf", from, to);
        self
    }

    /// The stored instance of the resource with this name, or null.
    fn instance(&self, name: &str) -> Json {
        let state = self.project.state();
        let resource = state["resources"].as_array().unwrap().iter().find(|resource| resource["name"] == name);
        resource.map_or(Json::Null, |resource| resource["instances"][0].clone())
    }

    fn edit_first_instance(&self, edit: impl FnOnce(&mut Json)) {
        let mut state = self.project.state();
        edit(&mut state["resources"][0]["instances"][0]);
        self.project.write("terraform.tfstate", state.to_string());
    }

    /// The folders in `/proc` of this project's provider processes.
    fn providers(&self) -> Vec<PathBuf> {
        let project = self.project.path("").canonicalize().unwrap();
        let all = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        all.filter(|process| process.join("cwd").read_link().is_ok_and(|dir| dir == project))
            .filter(|process| fs::read_to_string(process.join("comm")).is_ok_and(|it| it.starts_with("terraform-prov")))
            .collect()
    }
}

/// Waits for a tool, and undoes its wrapping and aligning. It must never have lost its provider.
#[track_caller]
fn finish(mut process: Process) -> Finished {
    process.close_stdin();
    let Finished { code, stdout, stderr } = process.finish();
    let [stdout, stderr] = [stdout, stderr].map(|text| text.split_whitespace().collect::<Vec<_>>().join(" ") + "\n");
    Finished { code, stdout, stderr }.never_shows("Plugin did not respond").never_shows("plugin crashed")
}

/// The error whose text has `mark` in it.
#[track_caller]
fn error_with<'a>(run: &'a Finished, mark: &str) -> &'a str {
    run.stderr.split("Error: ").find(|error| error.contains(mark)).unwrap_or_else(|| panic!("no {mark} in:\n{run}"))
}
