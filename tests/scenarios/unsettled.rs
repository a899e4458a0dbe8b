//! Creates whose answer never came, and how the next run settles each: by name, by token, or by a person.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use bulkhead_tests::{Kafka, KafkaApi, KafkaFault, KafkaTap, Nomad, Project, Relay, Response, Server, Sqs, Verdict};

use crate::support::*;

const NAMED: &str = "resource \"restapi_object\" \"it\" {\npath = \"/things\"\ndata = jsonencode({ id = \"a\" })\n}\n";
const TICKET: &str = "resource \"tickets_ticket\" \"it\" {\nlabel = \"a\"\n}\n";

const ASSIGNED: &str = r#"
resource "restapi_object" "it" {
  path = "/things"
  data = "{}"
}

resource "restapi_object" "dependent" {
  path = "/dependents"
  data = jsonencode({ of = restapi_object.it.id })
}
"#;

/// Kills an apply once the server has its request `line`, and has carried it out or not.
fn crashed(main: &str, line: &str, is_made: bool) -> (Project, Server) {
    let (project, server) = rest_project(main);
    add_tickets(&project, &server);
    server.intercept(move |request| (request.method == "POST" && !is_made).then(|| Response::new(500, "")));
    let (_never, apply) = (server.delay(line), project.start(APPLY));
    server.wait_for(line);
    kill(apply);
    server.behave();
    server.take_requests();
    (project, server)
}

#[test]
fn a_named_object_is_found_or_else_made() {
    for (is_made, sent) in [(true, &[][..]), (false, &["POST /things"])] {
        let (project, server) = crashed(NAMED, "POST /things", is_made);
        project.run(APPLY).exits(0);
        assert_eq!(writes(&server), sent);
        assert_eq!(addresses(&project), ["restapi_object.it"]);
        assert!(!project.path("terraform.tfstate.journal").exists());
    }
}

#[test]
fn destroy_finds_a_named_object_too() {
    let (project, server) = crashed(NAMED, "POST /things", true);
    project.run("destroy -auto-approve").exits(0).prints("1 destroyed");
    assert!(server.objects("/things").is_empty());
}

#[test]
fn a_create_with_a_token_is_repeated_until_it_is_answered() {
    for is_made in [true, false] {
        let (project, server) = crashed(TICKET, "POST /tickets", is_made);
        // That a repeat is refused says nothing of the first try, so the token has to outlast it.
        server.intercept(|_| Some(Response::new(403, "")));
        project.run(APPLY).exits(1).prints("pending");
        server.behave();
        project.run(APPLY).exits(0).reports("the same idempotency token will be sent");
        assert_eq!(server.objects("/tickets").into_keys().collect::<Vec<_>>(), ["1"]);
        assert_eq!(project.state()["resources"][0]["instances"][0]["attributes"]["id"], "1");
    }
}

#[test]
fn any_other_waits_for_a_person_with_its_dependents_and_the_rest_goes_on() {
    for (is_made, answer) in [(true, "import restapi_object.it /things/1"), (false, "state rm restapi_object.it")] {
        let (project, server) = crashed(ASSIGNED, "POST /things", is_made);
        project.write("bystander.tf", TICKET);
        for sent in [&["POST /tickets"][..], &[]] {
            let held_back = project.run(APPLY).exits(1).reports("may have created it");
            held_back.reports("bulkhead import restapi_object.it ID").reports("bulkhead state rm restapi_object.it");
            assert_eq!(writes(&server), sent);
        }
        project.run(answer).exits(0);
        project.run(APPLY).exits(0);
        assert_eq!(["/things", "/dependents"].map(|path| server.objects(path).len()), [1, 1]);
        assert!(!project.path("terraform.tfstate.journal").exists());
    }
}

#[test]
fn a_provider_that_learns_the_id_and_then_traps_leaves_a_tainted_object() {
    let (project, server) = rest_project(&TICKET.replace("\"a\"", "\"trap\""));
    add_tickets(&project, &server);
    project.run(APPLY).exits(1).reports("was told to trap");
    let instance = &project.state()["resources"][0]["instances"][0];
    assert_eq!((instance["attributes"]["id"].as_str(), instance["status"].as_str()), (Some("1"), Some("tainted")));
    project.run("destroy -auto-approve").exits(0);
    assert!(server.objects("/tickets").is_empty());
}

type Kill = Box<dyn Fn() + Send + Sync>;

/// Applies, and kills the run when the function that `arm` is given gets called. Then the next run
/// must find the object by itself.
#[track_caller]
fn assert_settled_after_kill(project: &Project, arm: impl FnOnce(Kill), disarm: impl FnOnce()) {
    let killer = Arc::new(OnceLock::<Kill>::new());
    let shared = Arc::clone(&killer);
    arm(Box::new(move || shared.get().into_iter().for_each(|kill| kill())));
    let mut apply = project.start(APPLY);
    killer.get_or_init(|| Box::new(apply.killer()));
    let finished = apply.finish();
    assert_eq!(finished.code, None, "{finished}");
    disarm();
    project.run(APPLY).exits(0).reports("it has been found").never_shows("creating");
    project.run(PLAN).exits(0);
    project.run("destroy -auto-approve").exits(0).prints("1 destroyed");
}

#[test]
fn a_real_sqs_queue_is_found_even_if_its_name_was_generated() {
    for naming in ["name = \"orders\"", "name_prefix = \"orders-\"", ""] {
        let sqs = Sqs::start();
        let project = project(&format!(
            r#"resource "aws_sqs_queue" "it" {{
              tags = {{ tier = "gold" }}
              {naming}
            }}
            "#
        ));
        project.write("provider.tf", Sqs::provider(&sqs.proxy().url(), ""));
        let arm = |kill: Kill| {
            sqs.intercept(move |call| {
                if call.action == "CreateQueue" {
                    kill();
                }
                None
            });
        };
        assert_settled_after_kill(&project, arm, || {
            sqs.behave();
            assert_eq!(sqs.names().len(), 1);
        });
        assert!(sqs.names().is_empty());
    }
}

#[test]
fn a_real_kafka_topic_is_found() {
    let (kafka, name) = (Kafka::shared(), "killed-in-mid-create");
    let tap = KafkaTap::start(kafka.ports.open[0]);
    let topic =
        format!("resource \"kafka_topic\" \"it\" {{\nname = {name:?}\npartitions = 2\nreplication_factor = 1\n}}\n");
    let project = project(&(Kafka::provider(&[tap.port()], "tls_enabled = false") + &topic));
    let arm = |kill: Kill| {
        tap.intercept(move |call| call.is(KafkaApi::CreateTopics).then(&kill).map(|()| KafkaFault::LoseAnswer));
    };
    assert_settled_after_kill(&project, arm, || {
        wait_until("the topic to show", || kafka.topics("--list").contains(name));
    });
}

#[test]
fn a_real_nomad_job_is_found() {
    let nomad = Nomad::start();
    let relay = Relay::to(nomad.url().rsplit(':').next().and_then(|port| port.parse().ok()).expect("a port"));
    let project = project(&format!(
        r#"provider "nomad" {{
          address = "http://127.0.0.1:{}"
        }}
        resource "nomad_job" "web" {{
          jobspec = <<-EOT
            job "web" {{
              group "app" {{
                task "main" {{
                  driver = "docker"
                  config {{ image = "web:1" }}
                }}
              }}
            }}
          EOT
        }}
        "#,
        relay.port()
    ));
    let arm = |kill: Kill| {
        let is_registering = AtomicBool::new(false);
        relay.rule(move |traffic| {
            is_registering.fetch_or(traffic.sends("\"EnforceIndex\""), Relaxed);
            if traffic.is_request || !is_registering.load(Relaxed) {
                return Verdict::Pass;
            }
            kill();
            Verdict::Cut
        });
    };
    assert_settled_after_kill(&project, arm, || relay.behave());
    assert_eq!(nomad.get("job/web").expect("the job")["Stop"], true);
}
