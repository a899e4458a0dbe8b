//! A queue's policies, inline and as a resource of their own.

use bulkhead_tests::Reconciler;

use super::*;

const POLICY: &str = r#"jsonencode({ Statement = [
    { Effect = "Allow", Principal = { AWS = "111122223333" }, Action = ["sqs:SendMessage", "sqs:PurgeQueue"] },
    { Effect = "Deny", Principal = "*", Action = ["sqs:DeleteQueue"] },
  ] })"#;

fn attached_to(url: &str) -> String {
    format!("resource \"aws_sqs_queue_policy\" \"orders\" {{\n  queue_url = {url}\n  policy = {POLICY}\n}}\n")
}

#[test]
fn a_policy_is_created_updated_repaired_imported_and_destroyed() {
    let (project, sqs) = account("");
    let url = sqs.url_of("orders");
    sqs.call("CreateQueue", &json!({ "QueueName": "orders" }));
    project.write("main.tf", attached_to(&format!("{url:?}")));
    let denied = || document(&sqs, "orders", "Policy")["Statement"][1]["Action"].take();
    converge(&project, "1 added");
    assert_eq!(denied(), json!(["sqs:DeleteQueue"]));

    let (mut stale, bare) = (0..3, json!({ "Attributes": { "QueueArn": "arn" } }));
    sqs.intercept(move |_| stale.next().map(|_| Response::json(200, &bare)));
    project.run(PLAN).exits(0);

    project.edit("main.tf", "DeleteQueue", "TagQueue");
    converge(&project, "1 changed");
    assert_eq!(denied(), json!(["sqs:TagQueue"]));

    let edited = document(&sqs, "orders", "Policy").to_string().replace("TagQueue", "UntagQueue");
    for (by_hand, summary) in [(&*edited, "1 changed"), ("", "1 added")] {
        set_by_hand(&sqs, "orders", &json!({ "Policy": by_hand }));
        converge(&project, summary);
        assert_eq!(denied(), json!(["sqs:TagQueue"]));
    }

    project.forget_state();
    project.run(APPLY).exits(1).reports("already has a policy").reports(&format!("import it with the id {url:?}"));
    assert!(addresses(&project).is_empty());
    project.run(&format!("import aws_sqs_queue_policy.orders {url}")).exits(0);
    project.run(PLAN).exits(0);

    project.run(DESTROY).exits(0).prints("1 destroyed");
    assert_eq!(document(&sqs, "orders", "Policy"), Json::Null);
}

#[test]
fn a_sensitive_policy_stays_hidden_in_the_queue_that_reads_it_back() {
    let policy = attached_to("aws_sqs_queue.orders.url").replace("\"*\"", "sensitive(\"canary\")");
    let (project, sqs) = account(&format!("{ORDERS}{policy}"));
    project.run(APPLY).exits(0).never_shows("canary");
    assert_eq!(document(&sqs, "orders", "Policy")["Statement"][1]["Principal"], "canary");
    project.run("plan -refresh-only").exits(0).prints("aws_sqs_queue.orders has changed").never_shows("canary");

    // The queue's record has the policy for a while after the resource that set it has gone.
    project.write("main.tf", ORDERS.replace("= 5", "= 6"));
    project.run(APPLY).exits(0).prints("1 changed, 1 destroyed").never_shows("canary");
    project.run("show").exits(0).never_shows("canary");
    project.run(PLAN).exits(0).never_shows("canary");
}

/// What SQS makes of a policy: a version, another order, single values, ARNs for accounts, other white space.
fn as_sqs_would(policy: &str) -> String {
    let policy = policy.replace("sqs:", "SQS:").replace("111122223333", "arn:aws:iam::111122223333:root");
    let mut policy: Json = serde_json::from_str(&policy).expect("JSON");
    policy["Version"] = json!("2008-10-17");
    let statements = policy["Statement"].as_array_mut().expect("statements");
    statements.reverse();
    for actions in statements.iter_mut().map(|statement| &mut statement["Action"]) {
        let reversed: Vec<Json> = actions.as_array().expect("actions").iter().rev().cloned().collect();
        *actions = if let [only] = &reversed[..] { only.clone() } else { reversed.into() };
    }
    format!("{policy:#}")
}

#[test]
fn a_reformatted_policy_is_never_written_again() {
    let inline = format!("resource \"aws_sqs_queue\" \"inline\" {{\n  name = \"inline\"\n  policy = {POLICY}\n}}\n");
    let (project, sqs) = account(&format!("{ORDERS}{inline}{}", attached_to("aws_sqs_queue.orders.url")));
    sqs.intercept(|call| {
        let (status, mut body) = (call.action == "GetQueueAttributes").then(|| call.forward())?;
        if let Some(policy) = body.pointer_mut("/Attributes/Policy") {
            *policy = as_sqs_would(policy.as_str().unwrap()).into();
        }
        Some(Response::json(status, &body))
    });
    converge(&project, "3 added");
    sqs.take_actions();
    let reconciler = Reconciler::start(&project, "-interval=100ms");
    reconciler.wait_for("pass_ended", 10);
    reconciler.stop();
    project.edit("main.tf", r#""sqs:SendMessage", "sqs:PurgeQueue""#, r#""sqs:PurgeQueue", "sqs:SendMessage""#);
    project.run(APPLY).exits(0).prints("No changes");
    assert_eq!(sqs.take_writes(), [""; 0]);

    project.edit("main.tf", "PurgeQueue", "ReceiveMessage");
    project.run(PLAN).exits(2).prints("ReceiveMessage").prints("2 to change");
    converge(&project, "2 changed");
    for queue in ["inline", "orders"] {
        assert_eq!(document(&sqs, queue, "Policy")["Statement"][0]["Action"][0], "sqs:ReceiveMessage");
    }
}

#[test]
fn a_redrive_allow_policy_is_sent_and_compared_by_meaning() {
    let policy = r#"jsonencode({ redrivePermission = "byQueue", sourceQueueArns = ["a", "b"] })"#;
    let (project, sqs) = account(&ORDERS.replace("delay_seconds = 5", &format!("redrive_allow_policy = {policy}")));
    // moto takes this attribute but never reports it.
    let mut kept = String::new();
    sqs.intercept(move |call| {
        if let Some(sent) = call.input["Attributes"]["RedriveAllowPolicy"].as_str() {
            kept = sent.replace(r#""a","b""#, r#""b", "a""#);
        }
        let (status, mut body) = (call.action == "GetQueueAttributes").then(|| call.forward())?;
        body["Attributes"]["RedriveAllowPolicy"] = json!(kept);
        Some(Response::json(status, &body))
    });
    converge(&project, "1 added");
    project.edit("main.tf", r#""b""#, r#""c""#);
    converge(&project, "1 changed");
    assert_eq!(sqs.take_writes(), ["CreateQueue", "SetQueueAttributes"]);
}
