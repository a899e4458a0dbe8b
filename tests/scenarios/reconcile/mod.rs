//! `reconcile`, watched through its log, its HTTP server and the servers that it writes to.

mod endurance;
mod evidence;
mod isolation;
mod lifecycle;
mod passes;
mod reload;
mod replicas;
mod serving;

use bulkhead_tests::{Project, Reconciler, Response, Server, Signal, required_path};
use serde_json::{Value as Json, json};

use crate::support::*;

const QUICK: &str = "-interval=100ms";

/// A `restapi_object` at `/COLLECTION/NAME` with this `size`, which is an expression.
fn object(collection: &str, name: &str, size: &str) -> String {
    let data = format!("jsonencode({{ id = \"{name}\", size = {size} }})");
    format!("resource \"restapi_object\" \"{name}\" {{\n  path = \"/{collection}\"\n  data = {data}\n}}\n")
}

/// A controller whose project, with this `main.tf`, is in sync.
fn running(main: &str, flags: &str) -> (Reconciler, Project, Server) {
    let (project, server) = rest_project(main);
    let reconciler = Reconciler::start(&project, &format!("{QUICK} {flags}"));
    reconciler.wait_for_sync();
    server.take_requests();
    (reconciler, project, server)
}

fn size(server: &Server, path: &str) -> Json {
    server.object(path).map_or(Json::Null, |object| object["size"].clone())
}

/// Changes an object by hand, and waits until it is as it was.
#[track_caller]
fn assert_repairs(reconciler: &Reconciler, server: &Server, path: &str) {
    let right = size(server, path);
    server.edit(path, |object| object["size"] = json!("wrong"));
    reconciler.wait_until(&format!("{path} to be repaired"), || size(server, path) == right);
}

#[track_caller]
fn wait_for_condition(reconciler: &Reconciler, name: &str, condition: &str) -> Json {
    let mut resource = Json::Null;
    reconciler.wait_until(&format!("{name} to be {condition}"), || {
        resource = reconciler.resource(&format!("restapi_object.{name}"));
        resource["condition"] == condition
    });
    resource
}

#[track_caller]
fn assert_holds(text: &Json, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} lacks {part:?}");
}
