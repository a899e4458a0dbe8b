//! What real SQS does and moto does not: stale answers, errors, throttling and the cooldown of a name.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use bulkhead_tests::Signal;

use super::*;

fn count(actions: &[String], action: &str) -> usize {
    actions.iter().filter(|own| *own == action).count()
}

/// Answers the next three reads of attributes with "not found".
fn hide_for_three_reads(sqs: &Sqs) {
    let mut hidden = 0..3;
    sqs.intercept(move |call| (call.action == "GetQueueAttributes" && hidden.next().is_some()).then(not_found));
}

#[test]
fn a_hidden_queue_is_created_once_and_a_deleted_one_again() {
    let (project, sqs) = account(ORDERS);
    hide_for_three_reads(&sqs);
    project.run(APPLY).exits(0).prints("1 added");
    let actions = sqs.take_actions();
    // After a stale read, six in a row must be right.
    assert_eq!([count(&actions, "CreateQueue"), count(&actions, "GetQueueAttributes")], [1, 3 + 6]);

    hide_for_three_reads(&sqs);
    project.run(PLAN).exits(0);

    sqs.call("DeleteQueue", &json!({ "QueueUrl": "orders" }));
    project.run(APPLY).exits(0).prints("has been deleted").prints("1 added");
    assert_eq!(sqs.names(), ["orders"]);
}

#[test]
fn an_update_waits_until_it_shows_and_says_what_never_does() {
    let (project, sqs) = account(ORDERS);
    converge(&project, "1 added");
    let stale_for = |reads| {
        let (old, mut stale) = (json!({ "Attributes": sqs.attributes("orders") }), 0..reads);
        sqs.intercept(move |call| {
            (call.action == "GetQueueAttributes" && stale.next().is_some()).then(|| Response::json(200, &old))
        });
    };
    stale_for(3);
    sqs.take_actions();
    project.edit("main.tf", "= 5", "= 6").run(APPLY).exits(0);
    assert_eq!(count(&sqs.take_actions(), "GetQueueAttributes"), 3 + 6);

    stale_for(usize::MAX);
    project.edit("main.tf", "= 6", "= 7\n  timeouts { update = \"2s\" }");
    project.run(APPLY).exits(1).reports("to read back as written (not yet: delay_seconds)");
}

#[test]
fn no_failed_read_is_taken_for_a_deletion() {
    let policy = r#"resource "aws_sqs_queue_policy" "other" {
      queue_url = "URL"
      policy    = jsonencode({ Statement = [{ Effect = "Allow", Action = "sqs:*" }] })
    }
    "#;
    let (project, sqs) = account("");
    sqs.call("CreateQueue", &json!({ "QueueName": "other" }));
    project.write("main.tf", ORDERS.to_owned() + &policy.replace("URL", &sqs.url_of("other")));
    project.run(APPLY).exits(0);
    let before = project.read("terraform.tfstate");
    sqs.take_actions();

    for (action, answer, cause) in [
        ("GetQueueAttributes", refusal(403, "AccessDenied", "no"), "needs the permission sqs:GetQueueAttributes"),
        ("ListQueueTags", refusal(403, "AccessDenied", "no"), "needs the permission sqs:ListQueueTags"),
        ("GetQueueAttributes", refusal(500, "InternalError", "try later"), "500 InternalError"),
        ("GetQueueAttributes", refusal(403, "QueueDoesNotExist", "or you may not see it"), "or you may not see it"),
        ("GetQueueAttributes", Response::new(404, "no such route"), "no such route"),
        ("GetQueueAttributes", Response::new(200, "{}"), "did not answer with a queue's attributes"),
    ] {
        sqs.intercept(move |call| (call.action == action).then(|| answer.clone()));
        project.run(APPLY).exits(1).reports(cause).never_shows("has been deleted");
    }
    sqs.proxy().silence("/");
    project.write("bulkhead.toml", "[limits]\nidle_timeout = \"500ms\"\n");
    project.run(APPLY).exits(1).reports("idle_timeout").never_shows("has been deleted");
    assert_eq!((project.read("terraform.tfstate"), sqs.take_writes()), (before, vec![]));
}

#[test]
fn a_queue_made_elsewhere_is_never_taken_over() {
    let (project, sqs) = account(&ORDERS.replace(r#"tags          = { tier = "gold" }"#, ""));
    // With the same attributes, SQS would answer a create as if it had made the queue.
    let same = json!({ "DelaySeconds": "5", "MaximumMessageSize": "262144" });
    sqs.call("CreateQueue", &json!({ "QueueName": "orders", "Attributes": same }));
    let is_refused = || {
        let hint = format!("import it with the id {:?}", sqs.url_of("orders"));
        project.run(APPLY).exits(1).reports(r#"the queue "orders" already exists"#).reports(&hint);
        project.run(DESTROY).exits(0).prints("nothing to destroy");
        assert_eq!(sqs.names(), ["orders"]);
    };
    is_refused();
    assert_eq!(sqs.take_writes(), [""; 0]);

    // Even if the name seems free, the queue's age gives it away.
    let much_later = "Fri, 01 Jan 2100 00:00:00 GMT";
    sqs.intercept(move |call| (call.action == "GetQueueUrl").then(|| not_found().header("date", much_later)));
    is_refused();
    assert_eq!(sqs.take_writes(), ["CreateQueue"]);
}

#[test]
fn two_resources_cannot_share_a_name() {
    let (project, sqs) = account(&ORDERS.replace("delay_seconds = 5", "count = 2"));
    project.run(APPLY).exits(1).reports("already exists").reports("another resource here has this name");
    assert_eq!((addresses(&project).len(), sqs.take_writes()), (1, vec!["CreateQueue".into()]));
}

#[test]
fn a_replacement_waits_out_the_cooldown_and_can_be_interrupted() {
    let (project, sqs) = account(ORDERS);
    project.run(APPLY).exits(0);
    let taint = || project.edit("terraform.tfstate", r#""attributes""#, r#""status": "tainted", "attributes""#);
    let cooling = || refusal(400, "QueueDeletedRecently", "You must wait 60 seconds after deleting a queue.");

    // The old queue shows once more, and then its name is held for three tries.
    let (old, mut stale, mut held) = (json!({ "QueueUrl": sqs.url_of("orders") }), 0..1, 0..3);
    sqs.intercept(move |call| match call.action {
        "GetQueueUrl" => stale.next().map(|_| Response::json(200, &old)),
        "CreateQueue" => held.next().map(|_| cooling()),
        _ => None,
    });
    sqs.take_actions();
    taint().run(APPLY).exits(0).prints("1 added, 0 changed, 1 destroyed");
    assert_eq!((count(&sqs.take_actions(), "CreateQueue"), sqs.names()), (4, vec!["orders".into()]));

    let (tried, tries) = mpsc::channel();
    sqs.intercept(move |call| (call.action == "CreateQueue").then(|| tried.send(())).map(|_| cooling()));
    let mut apply = taint().start(APPLY);
    tries.iter().nth(1).unwrap();
    apply.signal(Signal::SIGINT);
    apply.finish().exits(1).reports("nterrupted");
    assert!(addresses(&project).is_empty() && sqs.names().is_empty());

    sqs.behave();
    converge(&project, "1 added");
}

#[test]
fn a_create_that_is_cut_short_stays_on_record() {
    let (project, sqs) = account(&ORDERS.replace("name  ", "name_prefix"));
    sqs.intercept(|call| {
        (call.action == "CreateQueue").then(|| call.forward()).map(|_| refusal(500, "InternalError", "made, in fact"))
    });
    project.run(APPLY).exits(1).reports("made, in fact");
    assert_eq!(sqs.names().len(), 1);
    sqs.behave();
    project.run(DESTROY).exits(0).prints("1 destroyed");
    assert!(sqs.names().is_empty());

    // An interrupt while it only settles does not even taint it.
    let (looked, looks) = mpsc::channel();
    sqs.intercept(move |call| (call.action == "GetQueueAttributes").then(|| looked.send(())).map(|_| not_found()));
    let mut apply = project.start(APPLY);
    looks.iter().nth(1).unwrap();
    apply.signal(Signal::SIGINT);
    apply.finish().exits(1);
    sqs.behave();
    project.run(PLAN).exits(0);
}

#[test]
fn throttling_is_waited_out_with_few_requests() {
    const QUEUES: usize = 50;
    let (project, sqs) = account(&format!("resource \"aws_sqs_queue\" \"many\" {{ count = {QUEUES} }}\n"));
    project.run(APPLY).exits(0);
    sqs.take_actions();

    // SQS throttles with a 400. Every request in the first second gets that.
    let mut first_request = None;
    sqs.intercept(move |_| {
        let is_throttled = first_request.get_or_insert_with(Instant::now).elapsed() < Duration::from_secs(1);
        is_throttled.then(|| refusal(400, "RequestThrottled", "Rate exceeded"))
    });
    project.run(PLAN).exits(0);
    let requests = sqs.take_actions().len();
    assert!((2 * QUEUES + 1..2 * QUEUES + 30).contains(&requests), "{requests}");
}

#[test]
fn endless_throttling_ends_at_the_deadline_and_is_named() {
    let (project, sqs) = account(&ORDERS.replace("delay_seconds = 5", "timeouts { create = \"2s\" }"));
    sqs.intercept(|_| Some(refusal(403, "ThrottlingException", "Rate exceeded")));
    project.run(APPLY).exits(1).reports("did not finish in 2s").reports("403 ThrottlingException");
    assert!(addresses(&project).is_empty());
}

#[test]
fn another_accounts_keys_do_not_make_a_queue_gone() {
    let ((project, sqs), other) = (account(ORDERS), Sqs::start());
    project.run(APPLY).exits(0);
    // The same endpoint now answers as it would to the other account's keys.
    let identity = format!("<Account>{}</Account>", other.account());
    sqs.proxy().intercept(move |request| {
        Some(if request.body.contains("GetCallerIdentity") { Response::new(200, &identity) } else { not_found() })
    });
    let accounts = format!("in the account {}, but the keys are of the account {}", sqs.account(), other.account());
    for command in [APPLY, DESTROY, "destroy -auto-approve -refresh=false"] {
        project.run(command).exits(1).reports(&accounts);
    }
    sqs.behave();
    project.run(PLAN).exits(0);
}

#[test]
fn a_queue_is_not_deleted_for_a_name_that_is_taken() {
    let (project, sqs) = account(ORDERS);
    project.run(APPLY).exits(0);
    sqs.call("CreateQueue", &json!({ "QueueName": "theirs" }));
    let refused = project.edit("main.tf", "= \"orders\"", "= \"theirs\"").run(APPLY).exits(1);
    refused.reports("already exists").reports("so the old one is kept");
    assert_eq!(sqs.names(), ["orders", "theirs"]);
}
