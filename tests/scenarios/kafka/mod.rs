//! The bundled `kafka` provider against real Apache Kafka, checked with Kafka's own tools.

mod acls;
mod faults;
mod hosted;
mod retention;
mod scale;
mod security;
mod topics;

use std::net::{Ipv4Addr, TcpListener};

use bulkhead_tests::{Kafka, KafkaApi, KafkaCall, KafkaTap, Project};

use crate::support::*;

const NO_TLS: &str = "tls_enabled = false";

fn topic(name: &str) -> String {
    format!(
        r#"
        resource "kafka_topic" "it" {{
          name               = "{name}"
          partitions         = 2
          replication_factor = 1
          config             = {{ "retention.ms" = "60000" }}
        }}
        "#
    )
}

fn acl(name: &str) -> String {
    format!(
        r#"
        resource "kafka_acl" "it" {{
          resource_type       = "Topic"
          resource_name       = "{name}"
          acl_principal       = "User:alice"
          acl_host            = "*"
          acl_operation       = "Read"
          acl_permission_type = "Allow"
        }}
        "#
    )
}

fn connect<'a>(project: &'a Project, ports: &[u16], settings: &str) -> &'a Project {
    project.forget_locations().write("provider.tf", Kafka::provider(ports, settings))
}

/// A project that talks straight to both brokers.
fn direct(main: &str) -> (Project, &'static Kafka) {
    let (project, kafka) = (project(main), Kafka::shared());
    connect(&project, &kafka.ports.open, NO_TLS);
    (project, kafka)
}

/// Leads all of a project's requests through a new proxy.
fn tap(project: &Project) -> KafkaTap {
    let tap = KafkaTap::start(Kafka::shared().ports.open[0]);
    connect(project, &[tap.port()], NO_TLS);
    tap
}

fn count(calls: &[KafkaCall], api: KafkaApi) -> usize {
    calls.iter().filter(|call| call.is(api)).count()
}

fn closed_port() -> u16 {
    TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.local_addr()).expect("a free port").port()
}

#[track_caller]
fn assert_shows(output: &str, texts: &[&str]) {
    assert!(texts.iter().all(|text| output.contains(text)), "not all of {texts:?} are in:\n{output}");
}
