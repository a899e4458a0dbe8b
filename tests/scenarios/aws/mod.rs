//! The bundled `aws` provider against moto, checked with moto's own API.

mod bad_input;
mod consistency;
mod faults;
mod interop;
mod policies;
mod queues;
mod signing;

use bulkhead_tests::{Project, Response, Sqs};
use serde_json::{Value as Json, json};

use crate::support::*;

const ORDERS: &str = r#"
resource "aws_sqs_queue" "orders" {
  name          = "orders"
  delay_seconds = 5
  tags          = { tier = "gold" }
}
"#;

/// A project whose provider has this endpoint, and these further `settings`.
fn project_at(endpoint: &str, settings: &str, main: &str) -> Project {
    let project = project(main);
    project.write("provider.tf", Sqs::provider(endpoint, settings));
    project
}

fn account(main: &str) -> (Project, Sqs) {
    let sqs = Sqs::start();
    (project_at(&sqs.proxy().url(), "", main), sqs)
}

/// The variables that set up a provider whose block has neither keys nor an endpoint.
fn variables<'a>(endpoint_variable: &'a str, endpoint: &'a str) -> [(&'a str, &'a str); 5] {
    [
        (endpoint_variable, endpoint),
        ("AWS_REGION", Sqs::REGION),
        ("AWS_ACCESS_KEY_ID", "fake-key-id"),
        ("AWS_SECRET_ACCESS_KEY", "fake-secret-canary"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ]
}

/// The state's record of the first instance of a managed resource.
#[track_caller]
fn record(state: &Json, type_name: &str, name: &str) -> Json {
    let mut resources = state["resources"].as_array().into_iter().flatten();
    let found = resources.find(|own| own["mode"] == "managed" && own["type"] == type_name && own["name"] == name);
    found.expect("the resource in the state")["instances"][0].clone()
}

/// An error as SQS sends it.
fn refusal(status: u16, code: &str, message: &str) -> Response {
    Response::json(status, &json!({ "__type": format!("com.amazonaws.sqs#{code}"), "message": message }))
}

fn not_found() -> Response {
    refusal(400, "QueueDoesNotExist", "The specified queue does not exist.")
}

/// The JSON in one of a queue's attributes.
#[track_caller]
fn document(sqs: &Sqs, queue: &str, attribute: &str) -> Json {
    sqs.attributes(queue)[attribute].as_str().map_or(Json::Null, |text| serde_json::from_str(text).expect("JSON"))
}

fn set_by_hand(sqs: &Sqs, queue: &str, attributes: &Json) {
    sqs.call("SetQueueAttributes", &json!({ "QueueUrl": queue, "Attributes": attributes }));
}
