//! The life of a queue, its tags, and the data source.

use std::fs;
use std::path::Path;

use super::*;

#[test]
fn a_queue_is_created_updated_repaired_imported_and_destroyed() {
    let (project, sqs) = account(ORDERS);
    converge(&project, "1 added");
    assert_eq!(sqs.attributes("orders")["DelaySeconds"], "5");
    assert_eq!(sqs.attributes("orders")["MaximumMessageSize"], "262144");
    assert_eq!((sqs.tags("orders"), sqs.take_writes()), (json!({ "tier": "gold" }), vec!["CreateQueue".into()]));

    project.edit("main.tf", "delay_seconds = 5", "receive_wait_time_seconds = 20").edit("main.tf", "tier", "rank");
    converge(&project, "1 changed");
    let live = sqs.attributes("orders");
    assert_eq!([&live["DelaySeconds"], &live["ReceiveMessageWaitTimeSeconds"]], ["0", "20"]);
    assert_eq!(sqs.tags("orders"), json!({ "rank": "gold" }));

    set_by_hand(&sqs, "orders", &json!({ "VisibilityTimeout": "99" }));
    sqs.call("TagQueue", &json!({ "QueueUrl": "orders", "Tags": { "rank": "tin", "stray": "x" } }));
    project.run(PLAN).exits(2).prints("99 -> 30").prints("stray");
    converge(&project, "1 changed");
    assert_eq!(sqs.attributes("orders")["VisibilityTimeout"], "30");
    assert_eq!(sqs.tags("orders"), json!({ "rank": "gold" }));

    let before = record(&project.state(), "aws_sqs_queue", "orders");
    project.forget_state();
    project.run(&format!("import aws_sqs_queue.orders {}", sqs.url_of("orders"))).exits(0);
    project.run(PLAN).exits(0);
    assert_eq!(record(&project.state(), "aws_sqs_queue", "orders")["attributes"], before["attributes"]);

    project.run(DESTROY).exits(0).prints("1 destroyed");
    assert!(sqs.names().is_empty());
}

#[test]
fn a_fifo_queue_gets_a_name_a_dead_letter_queue_and_a_key() {
    let (project, sqs) = account(
        r#"
        resource "aws_sqs_queue" "dead" {
          name       = "dead.fifo"
          fifo_queue = true
        }
        resource "aws_sqs_queue" "events" {
          name_prefix                       = "events-"
          fifo_queue                        = true
          content_based_deduplication       = true
          deduplication_scope               = "messageGroup"
          fifo_throughput_limit             = "perMessageGroupId"
          kms_data_key_reuse_period_seconds = 600
          sqs_managed_sse_enabled           = false
          redrive_policy = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead.arn, maxReceiveCount = "4" })
        }
        "#,
    );
    converge(&project, "2 added");
    let name = sqs.names().remove(1);
    assert!(name.starts_with("events-") && name.ends_with(".fifo") && name.len() == 38, "{name}");
    let live = sqs.attributes(&name);
    let shown = ["ContentBasedDeduplication", "DeduplicationScope", "FifoThroughputLimit", "SqsManagedSseEnabled"];
    assert_eq!(shown.map(|name| &live[name]), ["true", "messageGroup", "perMessageGroupId", "false"]);
    let dead = &sqs.attributes("dead.fifo")["QueueArn"];
    assert_eq!(document(&sqs, &name, "RedrivePolicy"), json!({ "deadLetterTargetArn": dead, "maxReceiveCount": 4 }));

    project.edit("main.tf", "sqs_managed_sse_enabled           = false", r#"kms_master_key_id = "alias/events""#);
    project.edit("main.tf", "redrive_policy = ", "redrive_policy = \"\" # ");
    converge(&project, "0 added, 1 changed");
    let live = sqs.attributes(&name);
    assert_eq!([&live["KmsMasterKeyId"], &live["KmsDataKeyReusePeriodSeconds"]], ["alias/events", "600"]);
    assert_eq!(live["RedrivePolicy"], Json::Null);

    project.forget_state();
    project.run(&format!("import aws_sqs_queue.dead {}", sqs.url_of("dead.fifo"))).exits(0);
    project.run(&format!("import aws_sqs_queue.events {}", sqs.url_of(&name))).exits(0);
    project.run(PLAN).exits(0);

    project.edit("main.tf", "events-", "later-");
    converge(&project, "1 added, 0 changed, 1 destroyed");
    assert!(matches!(&sqs.names()[..], [_, new] if new.starts_with("later-")), "{:?}", sqs.names());
}

#[test]
fn default_tags_are_added_and_ignored_tags_are_left_alone() {
    let settings = r#"
        default_tags { tags = { team = "shop", tier = "basic" } }
        ignore_tags {
          keys         = ["owner"]
          key_prefixes = ["scanner:"]
        }"#;
    let lookup = r#"
        data "aws_sqs_queue" "orders" { name = aws_sqs_queue.orders.name }
        output "found" { value = data.aws_sqs_queue.orders }
    "#;
    let sqs = Sqs::start();
    let project = project_at(&sqs.proxy().url(), settings, &format!("{ORDERS}{lookup}"));
    converge(&project, "1 added");
    assert_eq!(sqs.tags("orders"), json!({ "team": "shop", "tier": "gold" }));

    sqs.call("TagQueue", &json!({ "QueueUrl": "orders", "Tags": { "owner": "ann", "scanner:seen": "yes" } }));
    project.run(PLAN).exits(0).never_shows("ann");
    project.edit("provider.tf", r#"team = "shop""#, r#"unit = "sales""#);
    converge(&project, "1 changed");
    assert_eq!(sqs.tags("orders"), json!({ "unit": "sales", "tier": "gold", "owner": "ann", "scanner:seen": "yes" }));

    let (state, url, managed) = (project.state(), sqs.url_of("orders"), json!({ "unit": "sales", "tier": "gold" }));
    let stored = &record(&state, "aws_sqs_queue", "orders")["attributes"];
    assert_eq!([&stored["tags"], &stored["tags_all"]], [&json!({ "tier": "gold" }), &managed]);
    let arn = &sqs.attributes("orders")["QueueArn"];
    let found = json!({ "name": "orders", "region": Sqs::REGION, "id": url, "url": url, "arn": arn, "tags": managed });
    assert_eq!(state["outputs"]["found"]["value"], found);

    sqs.call("UntagQueue", &json!({ "QueueUrl": "orders", "TagKeys": ["unit"] }));
    project.edit("main.tf", r#"tier = "gold""#, r#"owner = "bob""#);
    converge(&project, "1 changed");
    assert_eq!(sqs.tags("orders"), json!({ "unit": "sales", "tier": "basic", "owner": "ann", "scanner:seen": "yes" }));
}

#[test]
fn a_sensitive_tag_stays_hidden_in_tags_all() {
    let (project, sqs) = account(&ORDERS.replace(r#""gold""#, r#"sensitive("tag-canary")"#));
    converge(&project, "1 added");
    assert_eq!(sqs.tags("orders"), json!({ "tier": "tag-canary" }));
    project.run(DESTROY).exits(0).prints("tags_all").never_shows("canary");
}

#[test]
fn a_sensitive_default_tag_stays_hidden_until_it_is_gone() {
    let (sqs, tags) = (Sqs::start(), r#"default_tags { tags = { key = sensitive("canary-1"), unit = "sales" } }"#);
    let lookup = "data \"aws_sqs_queue\" \"orders\" { name = aws_sqs_queue.orders.name }\n";
    let project = project_at(&sqs.proxy().url(), tags, &format!("{ORDERS}{lookup}"));
    converge(&project, "sales");
    converge(project.edit("provider.tf", "canary-1", "canary-2"), "1 changed");
    assert_eq!(sqs.tags("orders")["key"], "canary-2");
    project.run("show").exits(0).prints("sales").never_shows("canary");
    converge(project.edit("provider.tf", r#"key = sensitive("canary-2"),"#, ""), "1 changed");
}

#[test]
fn a_queue_stays_in_its_own_region_or_follows_the_providers() {
    let (project, sqs) = account(&format!("{ORDERS}resource \"aws_sqs_queue\" \"far\" {{ region = \"us-west-2\" }}\n"));
    converge(&project, "2 added");
    let far = sqs.names_in("us-west-2").remove(0);
    assert!(far.starts_with("terraform-"), "{far}");

    project.edit("provider.tf", "eu-west-1", "eu-north-1");
    converge(&project, "1 added, 0 changed, 1 destroyed");
    assert_eq!((sqs.names(), sqs.names_in("eu-north-1")), (vec![], vec!["orders".to_owned()]));

    project.forget_state();
    project.run(&format!("import aws_sqs_queue.far {}@us-west-2", sqs.url_of(&far))).exits(0);
    project.run(PLAN).exits(2).prints("1 to add, 0 to change, 0 to destroy");
}

#[test]
fn a_region_that_only_apply_tells_is_not_the_providers() {
    let late = "resource \"terraform_data\" \"region\" { input = \"us-west-2\" }";
    let queue = "resource \"aws_sqs_queue\" \"far\" { region = terraform_data.region.output }";
    let (project, sqs) = account(&format!("{late}\n{queue}\n"));
    converge(&project, "2 added");
    assert_eq!((sqs.names().len(), sqs.names_in("us-west-2").len()), (0, 1));
}

#[test]
fn the_example_does_what_its_readme_says() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/aws/main.tf");
    let (sqs, project) = (Sqs::start(), project(&fs::read_to_string(example).unwrap()));
    let endpoint = sqs.proxy().url();
    let run = |arguments| project.run_with_env(arguments, &variables("AWS_ENDPOINT_URL_SQS", &endpoint));
    run(APPLY).exits(0).prints("3 added");
    run(PLAN).exits(0);
    assert_eq!(sqs.names(), ["shop-orders", "shop-orders-failed"]);
    run("plan -var team=sales").exits(0).prints("0 to add, 2 to change");
    run(DESTROY).exits(0);
    assert!(sqs.names().is_empty());
}
