//! Planning a change that nobody has reviewed: what the policy allows, what it keeps secret, and how one is written.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod audit;
mod credentials;
mod grants;
mod plan_json;
mod repository;
mod secrets;
mod untrusted;

use bulkhead_tests::{Finished, Project, Server};

use crate::support::*;

const THING: &str = r#"
resource "restapi_object" "thing" {
  path = "/things"
  data = jsonencode({ id = "a" })
}
"#;

/// A project on a new server, under an operator's policy in which `@` stands for that server.
fn operated(main: &str, policy: &str) -> (Project, Server) {
    let (project, server) = rest_project(main);
    set_policy(&project, &server, policy);
    (project, server)
}

fn set_policy(project: &Project, server: &Server, policy: &str) {
    project.write("../policy.toml", policy.replace('@', &server.url()));
}

/// The arguments that run `command` under the operator's policy.
fn under_policy(command: &str) -> String {
    format!("-policy=../policy.toml {command}")
}

/// The block of policy with which a failed run ends.
#[track_caller]
fn block_to_paste(finished: &Finished) -> &str {
    let starts: Vec<_> = finished.stderr.match_indices("# To allow what was denied").collect();
    let [(start, _)] = starts[..] else { panic!("there is not exactly one block\n{finished}") };
    &finished.stderr[start..]
}
