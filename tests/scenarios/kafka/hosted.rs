//! What hosted clusters do: quotas, which real Kafka enforces here, and the ways of Confluent Cloud and Redpanda.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use bulkhead_tests::KafkaFault;

use super::*;

#[test]
fn a_quota_on_new_partitions_is_waited_out_and_taints_nothing() {
    let kafka = Kafka::start();
    kafka.configs("--alter --add-config controller_mutation_rate=1 --entity-type clients --entity-default");
    // The quota allows 11 at once, so the first topic's connection is not read for 19 s.
    let project = project(
        r#"
        resource "kafka_topic" "first" {
          name               = "first"
          partitions         = 30
          replication_factor = 1
        }
        resource "kafka_topic" "second" {
          name               = "after-${kafka_topic.first.id}"
          partitions         = 1
          replication_factor = 1
          depends_on         = [kafka_topic.first]
        }
        "#,
    );
    let (tap, (created, times)) = (KafkaTap::start(kafka.ports.open[0]), mpsc::channel());
    tap.intercept(move |call| call.is(KafkaApi::CreateTopics).then(|| created.send(Instant::now())).and(None));
    project.write("bulkhead.toml", "[limits]\nidle_timeout = \"15s\"\n");
    connect(&project, &[tap.port()], NO_TLS).run(APPLY).exits(0).prints("2 added").never_shows("warning");
    project.run(PLAN).exits(0);
    let [first, second] = times.try_iter().collect::<Vec<_>>().try_into().unwrap();
    assert!(second - first >= Duration::from_secs(18), "the second came after {:?}", second - first);

    // A wait that would outlast the deadline fails at once, with nothing sent.
    project.write("bulkhead.toml", "[limits]\nwrite_timeout = \"60s\"\n");
    project.edit("main.tf", "= 30", "= 150").edit("main.tf", "partitions         = 1\n", "partitions = 2\n");
    project.run(APPLY).exits(1).reports("the cluster's quota allows no change for").prints("1 changed");
}

/// Reported in confluentinc/terraform-provider-confluent#242. That its filters match the id is assumed.
#[test]
fn an_acl_whose_principal_comes_back_as_a_number_is_read_and_deleted() {
    #[allow(clippy::ptr_arg, reason = "other edits change the length")]
    fn as_number(answer: &mut Vec<u8>) {
        if let Some(start) = answer.windows(9).position(|bytes| bytes == b"sa-abc123") {
            answer[start..start + 9].copy_from_slice(b"123456789");
        }
    }
    let project = project(&acl("numbered").replace("alice", "sa-abc123"));
    let tap = tap(&project);
    tap.intercept(|call| call.is(KafkaApi::DescribeAcls).then_some(KafkaFault::Edit(as_number)));
    project.run(APPLY).exits(0).never_shows("warning");
    project.run(PLAN).exits(0);
    project.run(DESTROY).exits(0).prints("1 destroyed");
    assert!(!Kafka::shared().acls("--list --topic numbered").contains("sa-abc123"));
}

/// Redpanda has such settings in `allowlist_topic_noop_confs`, in `kafka/server/handlers/topics/types.h`.
#[test]
fn a_setting_that_is_accepted_and_never_shown_is_named() {
    let project = project(&topic("ignoring"));
    let tap = tap(&project);
    project.run(APPLY).exits(0);
    // No tags, no throttle, one topic, no error and no message.
    let accepted = b"\0\0\0\0\0\x02\0\0\0";
    tap.intercept(|call| call.is(KafkaApi::IncrementalAlterConfigs).then(|| KafkaFault::Answer(accepted.into())));
    project.edit("provider.tf", NO_TLS, &format!("{NO_TLS}\ntimeout = 1"));
    project.edit("main.tf", "\"60000\"", "\"60000\", \"min.insync.replicas\" = 2");
    project.run(APPLY).exits(1).reports("(not yet: min.insync.replicas)").reports("as Redpanda does");
}
