//! State that the Go provider wrote. `tests/bench/aws-interop` records it, and also tries the reverse for real.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;

const MAIN: &str = include_str!("interop/main.tf");
const STATE: &str = include_str!("interop/state.json");

/// The recorded state, moved to this account, and the queues that it speaks of.
fn recorded(sqs: &Sqs) -> Json {
    let url = record(&serde_json::from_str(STATE).expect("JSON"), "aws_sqs_queue", "plain")["attributes"]["url"].take();
    let endpoint = url.as_str().and_then(|url| url.strip_suffix("/123456789012/plain")).expect("a URL of moto's");
    let state = STATE.replace(endpoint, &sqs.proxy().url()).replace("123456789012", sqs.account());
    let state: Json = serde_json::from_str(&state).expect("JSON");

    let arn = format!("arn:aws:sqs:eu-west-1:{}:plain", sqs.account());
    let policy = |action: Json, resource: &str| {
        let statement = json!({ "Effect": "Allow", "Principal": "*", "Action": action, "Resource": resource });
        json!({ "Version": "2012-10-17", "Statement": [statement] }).to_string()
    };
    let create = |region, name: &Json, mut attributes: Json, tags: Json| {
        attributes["MaximumMessageSize"] = json!("262144");
        sqs.call_in(region, "CreateQueue", &json!({ "QueueName": name, "Attributes": attributes, "tags": tags }));
    };
    let plain = json!({ "Policy": policy(json!("sqs:SendMessage"), &arn) });
    create("eu-west-1", &json!("plain"), plain, json!({ "team": "shop" }));
    let orders = json!({
        "DelaySeconds": "5",
        "VisibilityTimeout": "120",
        "KmsMasterKeyId": "alias/aws/sqs",
        "RedrivePolicy": json!({ "deadLetterTargetArn": arn, "maxReceiveCount": 4 }).to_string(),
        "Policy": policy(json!(["sqs:SendMessage"]), "*"),
    });
    create("eu-west-1", &json!("orders"), orders, json!({ "team": "shop", "tier": "gold" }));
    let events = &record(&state, "aws_sqs_queue", "events")["attributes"]["name"];
    let fifo = json!({ "FifoQueue": "true", "ContentBasedDeduplication": "true" });
    create("us-west-2", events, fifo, json!({ "team": "shop" }));
    state
}

/// The provider's own private bytes, which Bulkhead keeps inside its note of where the object lives.
fn providers_private(stored: &Json) -> String {
    let decode = |text: &Json| -> Json {
        let bytes = BASE64_STANDARD.decode(text.as_str().expect("a text")).expect("base64");
        serde_json::from_slice(&bytes).expect("JSON")
    };
    decode(&decode(stored)["bulkhead"])["private"].as_str().expect("a text").to_owned()
}

#[test]
fn state_from_the_go_provider_plans_no_changes() {
    let (sqs, project) = (Sqs::start(), project(MAIN));
    let (theirs, endpoint) = (recorded(&sqs), sqs.proxy().url());
    let run = |arguments| project.run_with_env(arguments, &variables("AWS_ENDPOINT_URL", &endpoint));
    project.write("terraform.tfstate", theirs.to_string());
    run(PLAN).exits(0);
    run(APPLY).exits(0).prints("No changes");
    assert_eq!(sqs.take_writes(), [""; 0]);

    let ours = project.state();
    for (type_name, name) in [("aws_sqs_queue", "orders"), ("aws_sqs_queue_policy", "plain")] {
        let [ours, theirs] = [&ours, &theirs].map(|state| record(state, type_name, name));
        for key in ["attributes", "schema_version", "identity", "identity_schema_version"] {
            assert_eq!(ours[key], theirs[key], "{key} of {type_name}.{name}");
        }
        assert_eq!(providers_private(&ours["private"]), theirs["private"].as_str().unwrap_or_default());
    }
}

#[test]
fn state_from_older_go_providers_plans_no_changes() {
    let (sqs, project) = (Sqs::start(), project(MAIN));
    let mut state = recorded(&sqs);
    // Before version 6 nothing had a region, and long before that a policy had an id of its own.
    for resource in state["resources"].as_array_mut().unwrap().iter_mut().filter(|own| own["name"] == "plain") {
        let is_policy = resource["type"] == "aws_sqs_queue_policy";
        let record = &mut resource["instances"][0];
        record["attributes"].as_object_mut().unwrap().remove("region");
        if is_policy {
            (record["schema_version"], record["attributes"]["id"]) = (json!(0), json!("sqs-policy-1"));
        }
    }
    project.write("terraform.tfstate", state.to_string());
    project.run_with_env(PLAN, &variables("AWS_ENDPOINT_URL", &sqs.proxy().url())).exits(0);
}
