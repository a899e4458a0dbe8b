//! SQS's servers learn of a change one by one, for up to a minute, and IAM is as slow. moto is never stale.
//!
//! The sources are the reference for `SetQueueAttributes` and `DeleteQueue`, and `internal/service/sqs` in the Go provider.

use super::*;

const POLICY: &str = r#"
resource "aws_sqs_queue_policy" "orders" {
  queue_url = aws_sqs_queue.orders.url
  policy    = jsonencode({ Statement = [{ Effect = "Allow", Principal = "*", Action = "sqs:SendMessage" }] })
}
"#;

#[test]
fn a_replaced_policy_is_set_again_although_reads_go_on_showing_the_old_one() {
    let (project, sqs) = account(&format!("{ORDERS}{POLICY}"));
    project.run(APPLY).exits(0);
    // After the policy is removed, enough reads are right to end the delete. The next two are stale.
    let (old, mut reads_since_removal) = (json!({ "Attributes": sqs.attributes("orders") }), None);
    sqs.intercept(move |call| {
        if call.action == "SetQueueAttributes" {
            reads_since_removal = (call.input["Attributes"]["Policy"] == "").then_some(0);
        }
        let reads = reads_since_removal.as_mut().filter(|_| call.action == "GetQueueAttributes")?;
        *reads += 1;
        matches!(reads, 4 | 5).then(|| Response::json(200, &old))
    });
    project.run(&format!("{APPLY} -replace=aws_sqs_queue_policy.orders")).exits(0).prints("1 added");
    assert_eq!(document(&sqs, "orders", "Policy")["Statement"][0]["Action"], "sqs:SendMessage");
}

#[test]
fn a_destroy_waits_until_the_name_stays_gone_and_a_stale_name_does_not_stop_the_next_apply() {
    let (project, sqs) = account(ORDERS);
    project.run(APPLY).exits(0);
    let show_the_old_queue_in = |stale_lookups: &'static [usize]| {
        let (old, mut lookups) = (json!({ "QueueUrl": sqs.url_of("orders") }), 0);
        sqs.intercept(move |call| {
            lookups += usize::from(call.action == "GetQueueUrl");
            (call.action == "GetQueueUrl" && stale_lookups.contains(&lookups)).then(|| Response::json(200, &old))
        });
        sqs.take_actions();
    };
    show_the_old_queue_in(&[2, 4]);
    project.run(DESTROY).exits(0);
    assert_eq!(sqs.take_actions().iter().filter(|action| *action == "GetQueueUrl").count(), 4 + 6);
    show_the_old_queue_in(&[1, 2]);
    converge(&project, "1 added");
}

#[test]
fn a_policy_that_names_a_new_role_is_tried_again_and_a_refusal_is_not_called_doubtful() {
    let (project, sqs) = account(&format!("{ORDERS}{POLICY}"));
    let denied = || refusal(403, "AccessDenied", "no");
    sqs.intercept(move |call| (call.action == "SetQueueAttributes").then(denied));
    project.run(APPLY).exits(1).reports("sqs:SetQueueAttributes").never_shows("may have been made");

    let mut unknown_to_iam = 0..3;
    sqs.intercept(move |call| {
        let is_refused = call.action == "SetQueueAttributes" && unknown_to_iam.next().is_some();
        is_refused.then(|| refusal(400, "InvalidAttributeValue", "Invalid value for the parameter Policy."))
    });
    converge(&project, "1 added");
}

#[test]
fn a_policy_that_stays_invalid_is_reported_in_the_words_of_sqs() {
    let inline = "policy = jsonencode({ Statement = [] })\n  timeouts { create = \"8s\" }";
    let (project, sqs) = account(&ORDERS.replace("delay_seconds = 5", inline));
    let message = "Invalid value for the parameter Policy.";
    sqs.intercept(move |call| (call.action == "CreateQueue").then(|| refusal(400, "InvalidAttributeValue", message)));
    project.run(APPLY).exits(1).reports(message).never_shows("may have been made");
}

#[test]
fn a_new_queue_that_is_slow_to_show_is_not_tainted() {
    let (project, sqs) = account(&ORDERS.replace("delay_seconds = 5", "timeouts { create = \"8s\" }"));
    sqs.intercept(|call| (call.action == "GetQueueAttributes").then(not_found));
    project.run(APPLY).exits(0).reports("the queue was created, but could not be read back");
    let queue = record(&project.state(), "aws_sqs_queue", "orders");
    assert_eq!((&queue["status"], &queue["attributes"]["arn"]), (&Json::Null, &sqs.attributes("orders")["QueueArn"]));
    sqs.behave();
    project.run(PLAN).exits(0);
}

#[test]
fn a_policy_that_we_attached_is_no_drift_of_its_queue_and_a_change_by_hand_is() {
    let (project, sqs) = account(&format!("{ORDERS}{POLICY}"));
    project.run(APPLY).exits(0);
    project.run(PLAN).exits(0).never_shows("Changed outside");
    set_by_hand(&sqs, "orders", &json!({ "Policy": r#"{"Statement": [{"Effect": "Deny"}]}"# }));
    project.run(PLAN).exits(2).prints("aws_sqs_queue_policy.orders has changed");
}
