//! Servers that never finish an answer. Each wait ends, and its socket closes.

use std::time::Duration;

use bulkhead_sandbox::Outcome;
use bulkhead_tests::{Gate, Listener};

use super::*;

/// The exports that can reach a server.
fn exports() -> impl Iterator<Item = Export> {
    Export::ALL.into_iter().filter(|export| !matches!(export, Export::Validate | Export::Upgrade))
}

/// A server that is silent under `/silent`, drips under `/dripped`, and otherwise answers.
fn stalling() -> Server {
    let server = Server::start();
    server.intercept(|request| Some(if request.path == "/dripped" { Response::dripped() } else { ok() }));
    server
}

/// Begins every export on both kinds of stall, and does `meanwhile`.
fn stall_every_export(case: &Case, server: &Server, meanwhile: impl FnOnce(usize)) -> Vec<(Export, String, Ran)> {
    let requests = ["silent", "dripped"].map(|path| format!("GET {}/{path}", server.url()));
    let ended = case.watch(|| {
        let all = exports().flat_map(|export| requests.iter().map(move |request| (export, request)));
        let begun: Vec<_> = all.map(|(export, request)| (export, request, case.begin(export, request))).collect();
        meanwhile(begun.len());
        begun.into_iter().map(|(export, request, operation)| (export, request.clone(), operation.end())).collect()
    });
    server.listener().wait_for_open(0);
    ended
}

#[test]
fn every_export_ends_at_its_deadline() {
    let server = stalling();
    let case = client_of(&server).policy(r#"limits = { read_timeout = "3s", write_timeout = "3s" }"#).start();
    for (export, request, ran) in stall_every_export(&case, &server, |_| ()) {
        let error = ran.fails("deadline", &format!("the {} did not finish in 3s", export.name()));
        assert_eq!(detail(error), format!("It was waiting for an answer to {request}."));
        assert_eq!(hint(error), raising(if export.writes() { "write_timeout" } else { "read_timeout" }));
    }
}

#[test]
fn every_export_ends_on_an_interrupt() {
    let server = stalling();
    let case = client_of(&server).start();
    let interrupt = |count| {
        server.listener().wait_for_open(count);
        case.interrupt.stop();
    };
    for (_, _, ran) in stall_every_export(&case, &server, interrupt) {
        ran.fails("cancelled", "interrupted");
    }
}

#[test]
fn silence_ends_at_the_idle_timeout_even_within_a_body() {
    let (server, halting) = (
        stalling(),
        Listener::start(None, |stream| {
            stream.read_exact(&mut [0])?;
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhalf")?;
            io::copy(stream, &mut io::sink()).map(drop)
        }),
    );
    for listener in [server.listener(), &halting] {
        let url = format!("http://127.0.0.1:{}", listener.port());
        let case = granting("http_client", &[&url]).policy(r#"limits.idle_timeout = "1s""#).start();
        let ran = case.run(Export::Read, &format!("GET {url}/silent"));
        let error = ran.fails("timeout", &format!("{url} sent nothing for 1s"));
        assert_eq!((detail(error), hint(error)), ("outcome unknown", &*raising("idle_timeout")));
        listener.wait_for_open(0);
    }
}

#[test]
fn a_handshake_that_never_ends_is_a_connect_timeout() {
    let server = Listener::silent();
    let address = format!("127.0.0.1:{}", server.port());
    for (guest, scheme, input) in
        [("http_client", "https", format!("POST https://{address}")), ("tcp_client", "tcp", format!("{address},tls"))]
    {
        let endpoint = format!("{scheme}://{address}");
        let ran = granting(guest, &[&endpoint])
            .policy(r#"limits.connect_timeout = "1s""#)
            .start()
            .run(Export::Create, &input);
        let error = ran.fails("timeout", &format!("{endpoint} accepted no connection in 1s"));
        assert_eq!((hint(error), &ran.outcome), (&*raising("connect_timeout"), &Some(Outcome::Gone)));
        server.wait_for_open(0);
    }
}

#[test]
fn a_dead_endpoint_fails_the_remaining_calls_at_once() {
    // The policy's patience may run out first, or the request's own.
    for (limits, option, what) in
        [(r#"limits.idle_timeout = "3s""#, "", "sent nothing for 3s"), ("", "timeout=3000", "did not answer in 3s")]
    {
        let (dead, alive) = (stalling(), stalling());
        let case = granting("http_client", &[&dead.url(), &alive.url()]).policy(limits).start();
        let (request, summary) = (format!("GET {}/silent {option}", dead.url()), format!("{} {what}", dead.url()));
        for ran in [3, 20].into_iter().flat_map(|count| at_once(&case, count, &request)) {
            ran.fails("timeout", &summary);
        }
        dead.listener().wait_for_open(0);
        assert_eq!(dead.take_requests().len(), 3);
        assert_eq!(case.run(Export::Read, &format!("GET {}", alive.url())).succeeds(), "200 ok");
    }
}

#[test]
fn one_slow_path_does_not_make_a_server_dead() {
    let server = stalling();
    let case = client_of(&server).policy(r#"limits.idle_timeout = "3s""#).start();
    let healthy = format!("GET {}/healthy", server.url());
    case.watch(|| {
        let slow = [(); 4].map(|()| case.begin(Export::Read, &format!("GET {}/silent", server.url())));
        server.wait_for_hanging(slow.len());
        case.begin(Export::Read, &healthy).end().succeeds();
        for read in slow {
            read.end().fails("timeout", &format!("{} sent nothing for 3s", server.url()));
        }
    });
    assert_eq!(case.run(Export::Read, &healthy).succeeds(), "200 ok");
}

/// Interrupts a create whose request the server has, and only then lets the server answer.
fn answered_after_an_interrupt(answer: Response) -> (Ran, Vec<Request>) {
    let (server, gate) = (Server::start(), Gate::default());
    let answer = answer.after(&gate);
    server.intercept(move |_| Some(answer.clone()));
    let case = client_of(&server).start();
    let ran = case.watch(|| {
        let create = case.begin(Export::Create, &format!("POST {}/things", server.url()));
        let read = case.begin(Export::Read, &format!("GET {}/silent", server.url()));
        server.wait_for("POST /things");
        server.wait_for_hanging(1);
        server.take_requests();
        case.interrupt.stop();
        read.end().fails("cancelled", "interrupted");
        server.wait_for_hanging(0);
        gate.open();
        create.end()
    });
    (ran, server.take_requests())
}

#[test]
fn a_write_on_the_wire_is_answered_after_an_interrupt() {
    assert_eq!(answered_after_an_interrupt(Response::new(201, "made")).0.succeeds(), "201 made");
}

#[test]
fn no_redirect_is_followed_after_an_interrupt() {
    let (ran, requests) = answered_after_an_interrupt(Response::new(307, "").header("location", "/elsewhere"));
    ran.fails("cancelled", "interrupted");
    assert!(requests.is_empty(), "{requests:?}");
}

#[test]
fn a_write_on_the_wire_is_dropped_after_an_abort() {
    let server = stalling();
    let case = client_of(&server).start();
    let create = case.begin(Export::Create, &format!("POST {}/silent", server.url()));
    server.wait_for_hanging(1);
    assert_eq!(case.begin(Export::Read, &format!("GET {}", server.url())).end().succeeds(), "200 ok");
    let aborted = std::time::Instant::now();
    case.interrupt.abort();
    let ran = create.end();
    assert!(aborted.elapsed() < Duration::from_secs(4), "it was given the grace of a first interrupt");
    ran.fails("cancelled", "interrupted");
    assert_eq!(ran.outcome, Some(Outcome::Unknown));
    server.wait_for_hanging(0);
    case.assert_idle();
}
