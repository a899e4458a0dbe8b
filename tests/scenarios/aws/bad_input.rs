//! Mistakes, each of which gets an error that names its cause and points at its attribute.

use std::net::{Ipv4Addr, TcpListener};

use bulkhead_tests::{Authority, Server};

use super::*;

/// A queue for each of these bodies.
fn queues<'a>(bodies: impl IntoIterator<Item = &'a str>) -> String {
    let block = |(index, body)| format!("resource \"aws_sqs_queue\" \"q{index}\" {{\n{body}\n}}\n");
    bodies.into_iter().enumerate().map(block).collect()
}

/// Checks that each body is refused with its message, and that the error quotes the body's last line.
#[track_caller]
fn all_are_refused(command: &str, cases: &[(&str, &str)]) {
    let (project, sqs) = account(&queues(cases.iter().map(|(body, _)| *body)));
    cases.iter().fold(project.run(command).exits(1), |run, (body, message)| {
        run.reports(message).reports(body.lines().last().expect("a line"))
    });
    assert_eq!(sqs.take_actions(), [""; 0]);
}

#[test]
fn a_value_out_of_range_is_refused_by_validation() {
    all_are_refused(
        "validate",
        &[
            ("delay_seconds = 901", "`delay_seconds` must be at most 900"),
            ("max_message_size = 1023", "`max_message_size` must be at least 1024"),
            ("visibility_timeout_seconds = -1", "`visibility_timeout_seconds` must be at least 0"),
            ("name = \"a b\"", "`name` must match"),
            ("name = \"a\"\nname_prefix = \"b\"", "`name` does not start with `name_prefix`"),
            ("kms_master_key_id = \"k\"\nsqs_managed_sse_enabled = true", "with SQS's own key or with a KMS key"),
            ("policy = \"{\"", "`policy` is not valid JSON"),
            ("redrive_policy = \"[]\"", "`redrive_policy` must be a JSON object"),
            ("tags = { \"aws:owner\" = \"x\" }", "reserved for AWS"),
            ("deduplication_scope = \"queue\"\nfifo_throughput_limit = \"perMessageGroupId\"", "per message group"),
        ],
    );
}

#[test]
fn a_queue_must_be_wholly_fifo_or_not_at_all() {
    let long_prefix = format!("fifo_queue = true\nname_prefix = {:?}", "p".repeat(50));
    all_are_refused(
        "plan",
        &[
            ("name = \"a.fifo\"", "a `name` that ends in `.fifo` is only for FIFO queues"),
            ("fifo_queue = true\nname = \"b\"", "must end in `.fifo`"),
            (&long_prefix, "must have at most 49 characters"),
            ("content_based_deduplication = true", "`content_based_deduplication` is only for FIFO queues"),
            ("deduplication_scope = \"queue\"", "`deduplication_scope` is only for FIFO queues"),
        ],
    );
}

#[test]
fn what_sqs_refuses_points_at_its_attribute_and_leaves_nothing() {
    let (project, sqs) = account(ORDERS);
    let message = "Invalid value for the parameter DelaySeconds.";
    sqs.intercept(move |call| (call.action == "CreateQueue").then(|| refusal(400, "InvalidAttributeValue", message)));
    project.run(APPLY).exits(1).reports(message).reports("delay_seconds = 5");
    assert!(addresses(&project).is_empty());
}

#[test]
fn any_other_type_is_told_what_this_provider_covers() {
    let (project, _sqs) = account("resource \"aws_s3_bucket\" \"b\" {}\ndata \"aws_caller_identity\" \"me\" {}\n");
    let run = project.run("plan").exits(1).reports("no resource type `aws_s3_bucket`");
    run.reports("are: aws_sqs_queue, aws_sqs_queue_policy.").reports("data sources are: aws_sqs_queue.");
}

#[test]
fn a_setting_that_would_be_ignored_is_refused() {
    let sqs = Sqs::start();
    let project = project_at(&sqs.proxy().url(), "allowed_account_ids = [\"111122223333\"]", ORDERS);
    project.run("plan").exits(1).reports("`allowed_account_ids` is not supported");
    project.edit("provider.tf", "allowed_account_ids", "# ");
    let fips = [("AWS_USE_FIPS_ENDPOINT", "true")];
    project.run_with_env("plan", &fips).exits(1).reports("`use_fips_endpoint` is not supported");
    project.edit("provider.tf", "region", "# region");
    project.run("plan").exits(1).reports("no AWS region is set");
}

#[test]
fn an_endpoint_without_a_scheme_is_traced_to_its_variable() {
    let (project, sqs) = account(ORDERS);
    let bare = sqs.proxy().url().replace("http://", "user:canary@");
    let run = project.run_with_env("plan", &[("AWS_ENDPOINT_URL", &bare)]).exits(1);
    run.reports("starts with https://").reports("or AWS_ENDPOINT_URL").never_shows("canary");
}

#[test]
fn a_missing_queue_is_named() {
    let (project, sqs) = account(ORDERS);
    project.run("import aws_sqs_queue.orders orders").exits(1).reports("is not the URL of a queue");
    project.run(&format!("import aws_sqs_queue.orders {}", sqs.url_of("orders"))).exits(1).reports("there is no");
    project.write("main.tf", "data \"aws_sqs_queue\" \"x\" { name = \"nope\" }\n");
    project.run("plan").exits(1).reports(r#"there is no queue "nope" in eu-west-1"#);
}

#[test]
fn a_policy_needs_a_statement_and_a_queue() {
    let policy = |name, url: &str, text: &str| {
        format!("resource \"aws_sqs_queue_policy\" \"{name}\" {{\n  queue_url = {url:?}\n  policy = {text:?}\n}}\n")
    };
    let (project, sqs) = account(&policy("void", "orders", "{}"));
    project.run("validate").exits(1).reports("at least one statement").reports("is not the URL of a queue");
    project.write("main.tf", policy("lost", &sqs.url_of("nope"), r#"{"Statement": {"Effect": "Deny"}}"#));
    project.run(APPLY).exits(1).reports("there is no queue at");
    assert!(addresses(&project).is_empty());
}

#[test]
fn a_private_authority_is_trusted_only_when_named() {
    let authority = Authority::generate();
    let server = Server::start_with_tls(authority.server("127.0.0.1"));
    server.intercept(|_| Some(refusal(403, "AccessDenied", "reached over TLS")));
    let project = project_at(&server.url(), "", ORDERS);
    project.run(APPLY).exits(1).reports("certificate");
    project.write("ca.pem", authority.pem());
    project.run_with_env(APPLY, &[("AWS_CA_BUNDLE", "ca.pem")]).exits(1).reports("reached over TLS");
}

#[test]
fn a_refused_connection_names_the_endpoint() {
    let closed = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap().local_addr().unwrap();
    let project = project_at(&format!("http://{closed}"), "", ORDERS);
    project.run(APPLY).exits(1).reports(&closed.to_string()).reports("refused");
    assert!(addresses(&project).is_empty());
}

#[test]
fn an_endpoint_that_is_not_known_yet_is_not_called() {
    // Only a queue that exists gives a plan something to ask.
    let (project, sqs) = account(ORDERS);
    project.run(APPLY).exits(0);
    sqs.take_actions();
    let url = sqs.proxy().url();
    project.write("file.tf", ONE_FILE);
    project.edit("provider.tf", &format!("{url:?}"), &format!("local_file.motd.id == \"\" ? \"\" : {url:?}"));
    project.run(PLAN).exits(2).prints("1 to add").reports("were not refreshed");
    assert_eq!(sqs.take_actions(), [""; 0]);
    converge(&project, "1 added");
}
