//! What goes wrong in a provider is an error about one resource, and what it made is not lost.

use bulkhead_tests::{Process, Signal, Tool};

use super::{BOTH, Hosted, error_with, finish};
use crate::support::{APPLY, PLAN, addresses};

#[test]
fn of_a_hundred_a_panic_a_spin_and_a_silent_server_each_fail_alone() {
    let main = r#"
        resource "flaky_thing" "item" {
          count     = 100
          name      = "item-${count.index}"
          on_create = lookup({ 3 = "spin", 13 = "panic", 42 = "wait" }, count.index, "ok")
        }
    "#;
    let limits = r#"write_timeout = "4s", idle_timeout = "1s""#;
    let (hosted, _server) = Hosted::with_server(Tool::OpenTofu, "flaky", main, limits);
    let run = hosted.run(APPLY).exits(1);

    assert_eq!(run.stderr.matches("Error: ").count(), 3, "{run}");
    for (index, cause) in [(3, "write_timeout"), (13, "item-13 was told to panic"), (42, "idle_timeout")] {
        assert!(error_with(&run, &format!("with flaky_thing.item[{index}],")).contains(cause), "{run}");
    }
    let healthy = (0..100).filter(|n| ![3, 13, 42].contains(n)).map(|n| format!("flaky_thing.item[{n}]"));
    assert_eq!(addresses(&hosted.project), healthy.collect::<Vec<_>>());
}

#[test]
fn a_trap_after_the_id_is_learned_leaves_a_tainted_object_that_destroy_removes() {
    let main = r#"resource "tickets_ticket" "a" { label = "trap" }"#;
    let (hosted, server) = Hosted::with_server(Tool::OpenTofu, "tickets", main, "");
    hosted.run(APPLY).exits(1).reports("ticket 1 was told to trap");
    let ticket = hosted.instance("a");
    assert_eq!([&ticket["attributes"]["id"], &ticket["status"]], ["1", "tainted"]);
    assert_eq!(server.objects("/tickets").len(), 1);

    hosted.run("destroy -auto-approve").exits(0);
    assert!(server.objects("/tickets").is_empty());
}

const ORDERS: &str = r#"
locals { waits = false }

resource "shapes_order" "intended" {
  name  = "intended"
  waits = local.waits
}
resource "shapes_order" "exists" {
  name  = "exists"
  waits = local.waits
}
resource "shapes_order" "complete" {
  name  = "complete"
  waits = local.waits
}
"#;

fn standing(hosted: &Hosted) -> [&'static str; 3] {
    ["intended", "exists", "complete"].map(|name| match hosted.instance(name) {
        order if order["attributes"]["id"] != name => "absent",
        order if order["status"] == "tainted" => "tainted",
        _ => "ready",
    })
}

#[test]
fn a_failed_create_stores_what_exists_and_names_what_was_only_intended() {
    for tool in BOTH {
        let (hosted, _server) = Hosted::with_server(tool, "shapes", ORDERS, "");
        let run = hosted.run(APPLY).exits(1).prints(r#""intended" may have been created, and is not in the state"#);
        assert_eq!(run.stderr.matches("Error: the order failed").count(), 3, "{run}");
        assert_eq!(standing(&hosted), ["absent", "tainted", "tainted"]);
    }
}

#[test]
fn an_interrupt_does_not_taint_an_object_that_only_had_to_settle() {
    for tool in BOTH {
        let (hosted, server) = Hosted::with_server(tool, "shapes", &ORDERS.replace("false", "true"), "");
        let apply = Process::start(&mut hosted.command(APPLY));
        server.wait_for_hanging(3);
        apply.signal(Signal::SIGINT);
        finish(apply).exits(1).prints(r#""intended" may have been created"#);
        assert_eq!(standing(&hosted), ["absent", "tainted", "ready"]);
    }
}

#[test]
fn a_denial_a_bad_policy_and_a_missing_provider_each_say_what_to_do() {
    for tool in BOTH {
        let (hosted, _server) =
            Hosted::with_server(tool, "tickets", r#"resource "tickets_ticket" "a" { label = "a" }"#, "");
        hosted.project.edit("bulkhead.toml", r#"["endpoint"]"#, "[]");
        hosted.run(APPLY).exits(1).reports("with tickets_ticket.a,").reports("allow.net");

        hosted.project.edit("bulkhead.toml", "net_from", "net_form");
        hosted.run(PLAN).exits(1).reports("did you mean `net_from`?").reports("bulkhead.toml:3");

        hosted.project.write("bulkhead.toml", "");
        hosted.run(PLAN).exits(1).reports(r#"there is no provider "tickets""#).reports("[providers.tickets]");
    }
}
