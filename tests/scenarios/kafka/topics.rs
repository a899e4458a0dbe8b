//! `kafka_topic`.

use std::fs;
use std::path::Path;

use bulkhead_tests::{KafkaFault, Listener};
use serde_json::json;

use super::*;

#[test]
fn a_topic_is_created_updated_repaired_imported_and_destroyed() {
    let (project, kafka) = direct(&topic("orders"));
    let describe = || kafka.topics("--describe --topic orders");
    converge(&project, "1 added");
    assert_shows(&describe(), &["PartitionCount: 2", "ReplicationFactor: 1", "retention.ms=60000"]);

    // Kafka reports both values in another spelling.
    let settings = r#""cleanup.policy" = "compact, delete", "min.cleanable.dirty.ratio" = "0.250""#;
    project.edit("main.tf", r#""retention.ms" = "60000""#, settings).edit("main.tf", "= 2", "= 3");
    converge(project.edit("main.tf", "factor = 1", "factor = 2"), "1 changed");
    let grown = describe();
    assert_shows(&grown, &["PartitionCount: 3", "cleanup.policy=compact,delete", "min.cleanable.dirty.ratio=0.25"]);
    assert_eq!(grown.matches("Replicas: 1,2").count() + grown.matches("Replicas: 2,1").count(), 3, "{grown}");
    assert!(!grown.contains("retention.ms=60000"), "{grown}");

    kafka.configs("--alter --topic orders --add-config min.cleanable.dirty.ratio=0.75,segment.ms=700000");
    project.run(PLAN).exits(2).prints(r#""0.75" -> "0.250""#).prints("segment.ms");
    converge(project.edit("main.tf", "factor = 2", "factor = 1"), "1 changed");
    let repaired = describe();
    assert_shows(&repaired, &["ReplicationFactor: 1", "min.cleanable.dirty.ratio=0.25"]);
    assert!(!repaired.contains("segment.ms"), "{repaired}");

    reimport(&project, "kafka_topic.it", "orders");
    project.edit("main.tf", "= 3", "= 1").run(PLAN).exits(2).reports("messages lost").reports("`partitions = 3`");
    converge(&project, "1 added, 0 changed, 1 destroyed");
    project.run(DESTROY).exits(0);
    project.run("import kafka_topic.it orders").exits(1).reports("there is no `kafka_topic`");
    assert!(!kafka.topics("--list").lines().any(|name| name == "orders"));
}

#[test]
fn inherited_settings_and_ignored_keys_are_no_drift() {
    let (project, kafka) = direct(&topic("inherits").replace("factor = 1", "factor = -1"));
    converge(&project, "1 added");
    kafka.configs("--alter --entity-type brokers --entity-default --add-config message.max.bytes=777777");
    project.run(PLAN).exits(0).never_shows("has changed");

    kafka.configs("--alter --topic inherits --add-config segment.ms=700000");
    project.run(PLAN).exits(2).prints("segment.ms");
    connect(&project, &kafka.ports.open, &format!("{NO_TLS}\nignore_topic_config = [\"segment.ms\"]"));
    project.run(PLAN).exits(0);
    converge(project.edit("main.tf", "60000", "90000"), "1 changed");
    let described = kafka.topics("--describe --topic inherits");
    assert_shows(&described, &["max.message.bytes=777777", "segment.ms=700000", "retention.ms=90000"]);
}

#[test]
fn a_rebalancing_under_way_is_no_drift() {
    let (project, kafka) = direct(&topic("moving").replace("= 2", "= 1"));
    let throttles = ["leader.replication.throttled.replicas", "follower.replication.throttled.replicas"];
    converge(
        connect(&project, &kafka.ports.open, &format!("{NO_TLS}\nignore_topic_config = {throttles:?}")),
        "1 added",
    );
    let describe = || kafka.topics("--describe --topic moving");
    let other = if describe().contains("Replicas: 1") { 2 } else { 1 };

    // At a byte a second, this move never ends.
    kafka.fill("moving", 5);
    let moves = json!({ "version": 1, "partitions": [{ "topic": "moving", "partition": 0, "replicas": [other] }] });
    let file = project.write("moves.json", moves.to_string()).path("moves.json");
    kafka.reassign(&format!("--execute --additional --throttle 1 --reassignment-json-file {}", file.display()));
    project.run(APPLY).exits(0).prints("No changes");
    assert_shows(&describe(), &[&format!("Adding Replicas: {other}")]);
    project.run(DESTROY).exits(0);
}

#[test]
fn a_value_out_of_range_names_its_attribute() {
    let (project, _) = direct("");
    let refuses = |from: &str, to: &str, attribute: &str, cause: &str| {
        project.write("main.tf", topic("ranges").replace(from, to));
        project.run(APPLY).exits(1).reports(attribute).reports(cause).never_shows("may have been made");
    };
    refuses("= 2", "= 0", "`partitions`", "at least 1");
    refuses("factor = 1", "factor = 0", "`replication_factor`", "at least 1 replica");
    refuses("factor = 1", "factor = 40000", "`replication_factor`", "32767");
    refuses("ranges", "two words", "`name`", "must match");
    refuses("factor = 1", "factor = 3", "`replication_factor`", "only 2 broker(s)");
    refuses("60000", "-7", "`config`", "retention.ms");
    refuses("retention.ms", "no.such.key", "`config`", "no.such.key");
    assert!(addresses(&project).is_empty());

    converge(project.write("main.tf", topic("ranges")), "1 added");
    let alike = |name| topic(name).replace(r#""it""#, &format!("{:?}", name.replace('.', "-")));
    converge(project.write("alike.tf", alike("ranges.a")), "1 added");
    project.write("alike2.tf", alike("ranges_a")).run(APPLY).exits(1).reports("`name`").reports("collides");
    project.write("alike2.tf", "");
    refuses("factor = 1", "factor = 3", "`replication_factor`", "the cluster has 2");
    refuses("60000", "soon", "`config`", "retention.ms");
    project.write("main.tf", topic("ranges")).run(PLAN).exits(0);
}

#[test]
fn two_resources_cannot_share_a_topic() {
    let (project, _) = direct(&(topic("twins") + &topic("twins").replace(r#""it""#, r#""other""#)));
    project.run(APPLY).exits(1).reports("the topic already exists");
    assert_eq!(addresses(&project).len(), 1);
}

#[test]
fn the_oldest_versions_of_every_request_work_too() {
    /// Lowers the newest version of each API to the oldest that the provider speaks.
    #[allow(clippy::ptr_arg, reason = "other edits change the length")]
    fn age(answer: &mut Vec<u8>) {
        for api in answer[10..].chunks_mut(6) {
            api[5] = if api[1] == KafkaApi::Metadata as u8 { 4 } else { api[3] };
        }
    }
    let project = project(&(topic("aged") + &acl("aged")));
    let tap = tap(&project);
    tap.intercept(|call| call.is(KafkaApi::ApiVersions).then_some(KafkaFault::Edit(age)));
    converge(&project, "2 added");
    converge(project.edit("main.tf", "60000", "90000").edit("main.tf", "= 2", "= 3"), "1 changed");
    project.run(DESTROY).exits(0).prints("2 destroyed");
    let calls = tap.take_calls();
    assert!(calls.iter().any(|call| call.is(KafkaApi::CreateTopics) && call.version() == 2));
    assert!(calls.iter().all(|call| call.version() <= if call.is(KafkaApi::Metadata) { 4 } else { 2 }));
}

#[test]
fn state_in_the_go_providers_form_plans_no_changes() {
    let main = topic("handed-over").replace(r#"config             = { "retention.ms" = "60000" }"#, "");
    let (project, _) = direct(&(main + &acl("handed-over")));
    converge(&project, "2 added");
    let mut state = project.state();
    let [acl, topic] = &mut state["resources"].as_array_mut().unwrap()[..] else { panic!("two resources") };
    let (acl, topic) = (&mut acl["instances"][0], &mut topic["instances"][0]);
    assert_eq!((&acl["schema_version"], &topic["schema_version"]), (&json!(1), &json!(0)));
    assert_eq!(acl["attributes"]["id"], "User:alice|*|Read|Allow|Topic|handed-over|Literal");

    let name = "handed-over";
    topic["attributes"] = json!({ "id": name, "name": name, "partitions": 2, "replication_factor": 1, "config": null });
    acl["schema_version"] = json!(0);
    acl["attributes"].as_object_mut().unwrap().remove("resource_pattern_type_filter");
    project.write("terraform.tfstate", state.to_string()).run(PLAN).exits(0);
}

#[test]
fn an_unknown_address_opens_no_connection() {
    // Only objects that exist give a plan something to ask.
    let (server, (project, _)) = (Listener::silent(), direct(&(topic("later") + &acl("later"))));
    project.run(APPLY).exits(0);
    project.write("new.tf", topic("latest").replace(r#""it""#, r#""new""#));
    let provider = format!(
        r#"
        resource "local_file" "cluster" {{
          filename = "cluster"
          content  = "not built yet"
        }}
        provider "kafka" {{
          bootstrap_servers = ["127.0.0.1:{}", "127.0.0.1:${{length(local_file.cluster.id)}}"]
        }}
        "#,
        server.port()
    );
    project
        .write("provider.tf", provider)
        .run(PLAN)
        .exits(2)
        .prints("2 to add")
        .reports("were not refreshed")
        .never_shows("tcp://");
    assert_eq!(server.connections(), 0);
}

#[test]
fn the_example_works() {
    let example = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../examples/kafka/main.tf");
    let project = project(&fs::read_to_string(example).unwrap());
    let servers = Kafka::shared().ports.open.map(|port| format!("127.0.0.1:{port}"));
    project.write("terraform.tfvars", format!("bootstrap_servers = {servers:?}\n"));
    for (command, summary) in [(APPLY, "4 added"), (PLAN, "No changes"), (DESTROY, "4 destroyed")] {
        project.run_with_env(command, &[("KAFKA_ENABLE_TLS", "false")]).exits(0).prints(summary);
    }
}
