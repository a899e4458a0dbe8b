//! Every resource type of the bundled providers, on its real server.

use bulkhead_tests::{Kafka, Nomad, Sqs};
use serde_json::json;

use super::*;
use crate::support::rest_project;

/// Checks an example whose variable `size` is updated from 1 to 2, and that each of `blocks` met its faults.
#[track_caller]
fn passes(project: &Project, blocks: &[&str]) -> Finished {
    project.write("size.tf", "variable \"size\" { default = 1 }\n").write("update.tfvars", "size = 2\n");
    let passed = check_patiently(project).exits(0).prints("Passed").never_shows("canary").never_shows(": 0 faults");
    blocks.iter().fold(passed, |passed, block| passed.prints(&format!("ok    failed writes  {block}: ")))
}

/// Hundreds of applies can take longer on a busy machine than other commands are given.
fn check_patiently(project: &Project) -> Finished {
    let output = project
        .command_under(&["timeout", "--foreground", "--signal=KILL", "600"], "plugin check .")
        .output()
        .expect("a run");
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Finished { code: output.status.code(), stdout, stderr }
}

#[test]
fn local() {
    let project = project(
        r#"
        resource "local_file" "it" {
          filename = "out/plain.txt"
          content  = var.size
        }
        resource "local_sensitive_file" "it" {
          filename = "out/secret.txt"
          content  = "canary"
        }
        data "local_file" "it" {
          filename = local_file.it.filename
        }
        "#,
    );
    passes(&project, &["local_file.it", "local_sensitive_file.it"])
        .never_shows("warning")
        .prints("data.local_file.it: 1 fault");
    assert!(project.list("out").is_empty());
}

#[test]
fn restapi() {
    let (project, server) = rest_project(
        r#"
        resource "restapi_object" "named" {
          path = "/things"
          data = jsonencode({ id = "named", size = var.size })
        }
        resource "restapi_object" "numbered" {
          path = "/things"
          data = jsonencode({ size = var.size })
        }
        output "import_ids" {
          value = {
            "restapi_object.named"    = "/things/named"
            "restapi_object.numbered" = "/things/${restapi_object.numbered.id}"
          }
        }
        "#,
    );
    passes(&project, &["restapi_object.named", "restapi_object.numbered"])
        .reports("restapi_object.numbered: if the answer to its create is lost")
        .prints("with 1 warning");
    assert_eq!(server.objects("/things").len(), 0);
}

#[test]
fn nomad() {
    let (nomad, project) = (
        Nomad::start(),
        project(
            r#"
            resource "nomad_namespace" "it" {
              name = "shop"
              meta = { size = var.size }
            }
            resource "nomad_variable" "it" {
              namespace = nomad_namespace.it.name
              path      = "app/login"
              items     = { password = "canary-${var.size}" }
            }
            resource "nomad_job" "it" {
              purge_on_destroy = true
              jobspec          = <<-EOT
                job "web" {
                  group "app" {
                    count = ${var.size}
                    task "main" {
                      driver = "docker"
                      config { image = "web:1" }
                    }
                  }
                }
              EOT
            }
            output "import_ids" {
              value = { "nomad_job.it" = "web@default" }
            }
            "#,
        ),
    );
    project.write("provider.tf", format!("provider \"nomad\" {{\n  address = {:?}\n}}\n", nomad.url()));
    passes(&project, &["nomad_job.it", "nomad_namespace.it", "nomad_variable.it"]);
    assert_eq!([nomad.get("job/web"), nomad.get("namespace/shop")], [None, None]);
}

/// One type at a time, since Kafka's many small calls make for many faults.
fn kafka(block: &str, main: &str) -> &'static Kafka {
    let (kafka, project) = (Kafka::shared(), project(main));
    project.write("provider.tf", Kafka::provider(&kafka.ports.open, "tls_enabled = false"));
    passes(&project, &[block]).never_shows("warning");
    kafka
}

#[test]
fn kafka_topic() {
    let main = r#"
        resource "kafka_topic" "it" {
          name               = "checked-topic"
          partitions         = 1
          replication_factor = 1
          config             = { "retention.ms" = var.size * 60000 }
        }
        "#;
    assert!(!kafka("kafka_topic.it", main).topics("--list").contains("checked-topic"));
}

#[test]
fn kafka_acl() {
    let main = r#"
        resource "kafka_acl" "it" {
          resource_type       = "Topic"
          resource_name       = "checked-acl-${var.size}"
          acl_principal       = "User:alice"
          acl_host            = "*"
          acl_operation       = "Read"
          acl_permission_type = "Allow"
        }
        "#;
    assert!(!kafka("kafka_acl.it", main).acls("--list").contains("checked-acl"));
}

/// One type at a time, since the provider waits a while each time before it believes that something is gone.
fn aws(sqs: &Sqs, block: &str, main: &str) {
    let project = project(main);
    project
        .write("provider.tf", Sqs::provider(&sqs.proxy().url(), ""))
        .write("queue.tf", format!("locals {{ queue = {:?} }}\n", sqs.url_of("orders")));
    passes(&project, &[block]).never_shows("warning");
}

#[test]
fn aws_sqs_queue() {
    let main = r#"
        resource "aws_sqs_queue" "it" {
          name          = "orders"
          delay_seconds = var.size
          tags          = { size = var.size }
        }
        "#;
    let sqs = Sqs::start();
    aws(&sqs, "aws_sqs_queue.it", main);
    assert!(sqs.names().is_empty());
}

#[test]
fn aws_sqs_queue_policy() {
    let main = r#"
        resource "aws_sqs_queue_policy" "it" {
          queue_url = local.queue
          policy = jsonencode({
            Version   = "2012-10-17"
            Statement = [{ Sid = "Size${var.size}", Effect = "Deny", Principal = "*", Action = "sqs:*" }]
          })
        }
        "#;
    let sqs = Sqs::start();
    sqs.call("CreateQueue", &json!({ "QueueName": "orders" }));
    aws(&sqs, "aws_sqs_queue_policy.it", main);
    assert_eq!(sqs.attributes("orders")["Policy"].as_str().unwrap_or_default(), "");
}
