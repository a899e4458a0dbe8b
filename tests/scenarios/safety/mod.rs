//! The rules of `docs/concepts/safety.md`. Each test checks a refusal's message, and that the ordinary path still works.

mod absence;
mod bounds;
mod input;
mod keeping;
mod ownership;
mod secrecy;

use std::fs;

use bulkhead_tests::{Finished, Project, Response, Server};
use serde_json::json;

use crate::support::*;

/// A block with this `label` for the object at `/things/ID`, with these further `arguments`.
fn named(label: &str, id: &str, arguments: &str) -> String {
    let data = format!("jsonencode({{ id = \"{id}\" }})");
    format!("resource \"restapi_object\" \"{label}\" {{\n  path = \"/things\"\n  data = {data}\n  {arguments}\n}}\n")
}

/// An applied project, whose server has forgotten the requests so far.
fn applied_on_server(main: &str) -> (Project, Server) {
    let (project, server) = rest_project(main);
    project.run(APPLY).exits(0);
    server.take_requests();
    (project, server)
}

fn ids(server: &Server) -> Vec<String> {
    server.objects("/things").into_keys().collect()
}
