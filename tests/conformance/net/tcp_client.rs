//! Byte streams: which are kept for a later call, and that all others close.

use std::time::Duration;

use bulkhead_tests::Listener;
use serde_json::json;

use super::*;

/// A case that grants `server`, and the server's address.
fn case_for(guest: &str, server: &Listener, limits: &str) -> (Case, String) {
    let address = format!("127.0.0.1:{}", server.port());
    (granting(guest, &[&format!("tcp://{address}")]).policy(limits).start(), address)
}

#[test]
fn a_connection_that_is_handed_back_is_reused_with_its_note() {
    let server = Listener::echo(None);
    let (case, address) = case_for("tcp_client", &server, "");
    assert_eq!(case.run(Export::Read, &format!("{address} say=a hear=1 hand-back=ready")).succeeds(), "new a");

    let alias = case.configure("guest", &json!({}));
    assert_eq!(case.run_on(&alias, Export::Read, &format!("{address} say=b hear=1")).succeeds(), "new b");
    assert_eq!(case.run(Export::Read, &format!("{address} say=c hear=1")).succeeds(), "ready c");
    server.wait_for_open(0);
    assert_eq!(server.connections(), 2);
}

#[test]
fn a_connection_closes_when_its_guest_panics() {
    let server = Listener::echo(None);
    let (case, address) = case_for("tcp_client", &server, "");
    let ran = case.run(Export::Read, &format!("{address} say=a hear=1 panic"));
    let error = ran.error();
    assert!(error.code == Some("panic") && error.summary.contains("with a connection open"), "{error}");
    server.wait_for_open(0);
}

#[test]
fn a_connection_that_died_or_is_out_of_step_is_not_reused() {
    let closing = Listener::start(None, |stream| {
        stream.read_exact(&mut [0])?;
        stream.write_all(b"a")
    });
    for (server, left_open) in [(closing, 0), (Listener::echo(None), 1)] {
        let (case, address) = case_for("tcp_client", &server, "");
        let text = &"ab"[..=left_open];
        case.run(Export::Read, &format!("{address} say={text} hear=1 hand-back=stale")).succeeds();
        server.wait_for_open(left_open);
        // A timer fires only once the runtime has also looked at its sockets.
        case.block_on(async { tokio::time::sleep(Duration::from_millis(1)).await });
        assert_eq!(case.run(Export::Read, &format!("{address} say=a hear=1")).succeeds(), "new a");
        server.wait_for_open(0);
    }
}

#[test]
fn a_connection_that_timed_out_is_closed_though_it_is_handed_back() {
    let server = Listener::silent();
    let (case, address) = case_for("tcp_client", &server, r#"limits.idle_timeout = "1s""#);
    case.run(Export::Read, &format!("{address} try-to-hear hand-back=late")).succeeds();
    assert_eq!(case.run(Export::Read, &address).succeeds(), "new");
    server.wait_for_open(0);
}

#[test]
fn a_silent_server_times_out_and_then_counts_as_dead() {
    let server = Listener::silent();
    let (case, address) = case_for("tcp_client", &server, r#"limits.idle_timeout = "3s""#);
    for ran in [3, 20].into_iter().flat_map(|count| at_once(&case, count, &format!("{address} say=a hear=1"))) {
        ran.fails("timeout", &format!("tcp://{address} sent nothing for 3s"));
    }
    server.wait_for_open(0);
    assert_eq!(server.connections(), 3);
}

#[test]
fn a_wait_for_bytes_ends_at_the_deadline_or_on_an_interrupt() {
    let server = Listener::silent();
    let (case, address) = case_for("tcp_client", &server, r#"limits.write_timeout = "2s""#);
    let input = format!("{address} say=a hear=1");
    let ran = case.run(Export::Delete, &input);
    let error = ran.fails("deadline", "the delete did not finish in 2s");
    assert_eq!(detail(error), format!("It was waiting for an answer from tcp://{address}."));
    server.wait_for_open(0);

    case.watch(|| {
        let read = case.begin(Export::Read, &input);
        server.wait_for_open(1);
        case.interrupt.stop();
        read.end().fails("cancelled", "interrupted");
    });
    server.wait_for_open(0);
}

#[test]
fn socket_flood() {
    let server = Listener::silent();
    let (case, _) = case_for("socket_flood", &server, "");
    let ran = case.run(Export::Read, &server.port().to_string());
    assert_eq!(hint(ran.fails("limit", "the number of open connections is over the limit of 16")), raising("sockets"));
    server.wait_for_open(0);
    assert!(server.connections() <= 16);
}
