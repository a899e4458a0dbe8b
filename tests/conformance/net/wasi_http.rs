//! `wasi:http` is held to all that `http` is, though a guest may have several requests under way.

use bulkhead_model::Value;
use std::future::pending;
use std::sync::atomic::{AtomicUsize, Ordering};

use bulkhead_sandbox::{Call, Journal, Object, Outcome, Stage};
use bulkhead_tests::Gate;
use serde_json::json;

use super::*;
use bulkhead_tests::harness::SUBJECT;

fn fetching(server: &Server) -> Setup {
    granting("wasi_http", &[&server.url()])
}

/// Asserts that the guest got the error code `seen`, and the user the host's own words.
#[track_caller]
fn assert_told<'a>(ran: &'a Ran, code: &str, seen: &str, message: &str) -> &'a Diagnostic {
    ran.fails(code, &format!("ErrorCode::{seen} (its last request: {message})"))
}

#[test]
fn a_request_and_its_response_cross_whole() {
    let server = Server::start();
    server.intercept(|request| Some(Response::new(201, &request.body).header("x-say", "echo:")));
    let (case, url) = (fetching(&server).start(), server.url());
    let ran = case.run(Export::Create, &format!("POST {url}/things?a=b header=x-a,1 header=content-length,2 body=hi"));
    assert_eq!(ran.succeeds(), "201 echo:hi");
    let request = only_request(&server);
    assert_eq!((&*request.line(), request.query.as_deref()), ("POST /things", Some("a=b")));
    assert_eq!(request.header("x-a"), Some("1"));
    assert_eq!(case.run(Export::Create, &format!("PUT {url} zeroes=300000")).succeeds(), "201 echo:300000 bytes");
}

#[test]
fn wasi_http_reaches_only_what_is_granted() {
    let (granted, other) = (Server::start(), Server::start());
    let elsewhere = other.url();
    granted.intercept(move |_| Some(Response::new(307, "").header("location", &elsewhere)));
    let case = fetching(&granted).start();
    let denial = format!("the policy does not grant {}", other.url());
    let disguised = other.url().replace("//", &format!("//127.0.0.1:{}@", granted.listener().port()));
    for request in [format!("GET {}", other.url()), format!("POST {disguised} body=hi")] {
        let ran = case.run(Export::Create, &request);
        let error = assert_told(&ran, "denied", "HttpRequestDenied", &denial);
        assert_eq!(hint(error), allowing(&format!("allow.net = [{:?}]", other.url())));
        assert_eq!((ran.warnings(), &ran.outcome), (vec![], &Some(Outcome::Gone)));
    }
    assert_eq!(case.run(Export::Read, &format!("GET {} forget", other.url())).warnings(), [("denied", &*denial)]);
    let ran = case.run(Export::Validate, &format!("GET {}", granted.url()));
    assert_told(&ran, "denied", "HttpRequestDenied", "nothing is granted during describe, validate and upgrade");
    assert_eq!(granted.listener().connections(), 0);

    let ran = case.run(Export::Read, &format!("GET {}", granted.url()));
    assert_told(&ran, "denied", "HttpRequestDenied", &format!("{} redirected, and {denial}", granted.url()));
    assert_eq!(other.listener().connections(), 0);
}

#[test]
fn a_malformed_wasi_request_is_not_sent() {
    let server = Server::start();
    let (case, url) = (fetching(&server).start(), server.url());
    for (request, message) in [
        (format!("TRACE {url}"), r#"cannot send a "TRACE" request"#),
        (format!("GET {}", url.replace("http", "tcp")), "the URL must start with http:// or https:// and a host"),
        (format!("GET {url} header=te,gzip"), "only the host sets the header `te`"),
        (format!("POST {url} body=half drop-body"), "the provider did not finish the body of its request"),
        (format!("POST {url} body=hi trailers"), "cannot send a request with trailers"),
        (
            format!("GET {url} header=x-key,plain header=bulkhead-secrets,x-key"),
            r#"`bulkhead-secrets` lists "x-key", but no such header has a pointer"#,
        ),
    ] {
        assert_told(&case.run(Export::Create, &request), "invalid", "InternalError", message);
    }
    case.run(Export::Read, &format!("GET {url} header=host,other")).fails("", "HeaderError::Forbidden");
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn a_secret_goes_only_into_the_headers_that_ask_for_it() {
    let server = Server::start();
    server.intercept(|request| Some(Response::new(200, request.header("authorization").unwrap_or_default())));
    let case = fetching(&server).block(json!({ "token": CANARY })).logged().start();
    let headers = "header=authorization,Token+/token header=x-note,/token header=bulkhead-secrets,Authorization";
    case.run(Export::Read, &format!("GET {} {headers}", server.url())).succeeds();
    let request = only_request(&server);
    assert_eq!(request.header("authorization"), Some(&*format!("Token {CANARY}")));
    assert_eq!([request.header("x-note"), request.header("bulkhead-secrets")], [Some("/token"), None]);

    let ran = case.run(Export::Read, &format!("GET http://{CANARY}.example.test"));
    assert_eq!(ran.error().code, Some("denied"));
    for text in [ran.diagnostics.to_string(), case.log()] {
        assert!(text.contains("does not grant") && !text.contains(CANARY), "{text}");
    }
}

#[test]
fn what_wasi_http_makes_the_host_keep_is_bounded() {
    let case = granting("wasi_http", &[]).start();
    for what in "method scheme authority path from-list get has delete set append small-fields".split(' ') {
        case.run(Export::Read, &format!("flood {what}"))
            .fails("limit", "a request's URL and headers are over the limit of 64 KiB");
    }
    case.run(Export::Read, "flood requests")
        .fails("limit", "the number of handles that the provider holds is over the limit of 4096");
}

#[test]
fn bodies_under_way_share_one_limit() {
    let server = Server::start();
    server.intercept(|request| match &*request.path {
        "/endless" => Some(Response::endless()),
        "/large" => Some(Response::new(200, "x".repeat(600_000))),
        "/headers" => Some(ok().header("x-say", &"x".repeat(70_000))),
        _ => Some(ok()),
    });
    let (case, url) =
        (fetching(&server).policy("limits.value = '1MiB'\nallow.http_read = ['POST /**']").start(), server.url());
    let (upload, download) = (format!("POST {url} zeroes=600000"), format!("GET {url}/large"));
    for (requests, what) in [
        (format!("POST {url} zeroes=2000000"), "the body of a request".into()),
        (format!("GET {url}/endless"), format!("the response from {url}")),
        (
            format!("{download} & {download}"),
            format!("the response from {url}, together with the responses that the provider has not read yet,"),
        ),
    ] {
        let ran = case.run(Export::Read, &requests);
        let error = assert_told(&ran, "limit", "InternalError", &format!("{what} is over the limit of 1 MiB"));
        assert_eq!(hint(error), raising("value"));
    }
    assert!(server.take_requests().iter().all(|request| request.method == "GET"));

    let stuck = format!("POST {url}/silent zeroes=600000 forget");
    let what =
        "the body of a request, together with the bodies of the other requests in flight, is over the limit of 1 MiB";
    assert_told(&case.run(Export::Read, &format!("{stuck} ; {upload}")), "limit", "InternalError", what);
    let ran = case.run(Export::Read, &format!("GET {url}/headers"));
    assert_told(&ran, "limit", "InternalError", "a response's headers are over the limit of 64 KiB");

    let in_turn = case.run(Export::Read, &format!("{download} ; {download} ; {upload} ; {upload}"));
    assert_eq!(in_turn.succeeds(), "200 600000 bytes, 200 600000 bytes, 200 ok, 200 ok");
}

#[test]
fn requests_overlap_up_to_the_limit_of_sockets() {
    let server = agreeable(Server::start());
    let (case, url) = (fetching(&server).policy("limits.sockets = 2").start(), server.url());
    // Each that is given up waits half a second, and frees its place.
    let stuck = format!("GET {url}/silent forget");
    let overtaking = case.run(Export::Read, &format!("{stuck} ; GET {url}/silent give-up ; GET {url}/next"));
    assert_eq!(overtaking.succeeds(), "200 ok");
    server.wait_for_hanging(0);
    server.take_requests();

    case.run(Export::Read, &format!("{stuck} ; {stuck} ; GET {url}/queued give-up")).succeeds();
    server.wait_for_hanging(0);
    assert!(server.take_requests().iter().all(|request| request.path == "/silent"));
}

#[test]
fn a_wasi_request_ends_at_the_deadline_or_its_own_timeout() {
    let server = Server::start();
    let (case, url) = (fetching(&server).policy(r#"limits.write_timeout = "2s""#).start(), server.url());
    for (request, awaited, outcome) in [
        (format!("POST {url}/silent"), format!("an answer to POST {url}/silent"), Outcome::Unknown),
        (format!("POST {url} body=half keep-body"), "the provider to finish its request".into(), Outcome::Gone),
    ] {
        let ran = case.run(Export::Create, &request);
        let error = ran.fails("deadline", "the create did not finish in 2s");
        assert_eq!((detail(error), &ran.outcome), (&*format!("It was waiting for {awaited}."), &Some(outcome)));
    }
    let ran = case.run(Export::Read, &format!("GET {url}/silent timeout=200"));
    assert_told(&ran, "timeout", "HttpResponseTimeout", &format!("{url} did not answer in 200ms"));
    server.listener().wait_for_open(0);
}

#[test]
fn an_interrupt_ends_wasi_reads_and_lets_a_write_be_answered() {
    let (server, gate) = (Server::start(), Gate::default());
    let answer = Response::new(201, "made").after(&gate);
    server.intercept(move |_| Some(answer.clone()));
    let (case, url) = (fetching(&server).start(), server.url());
    case.watch(|| {
        let read = case.begin(Export::Read, &format!("GET {url}/silent & GET {url}/silent"));
        let create = case.begin(Export::Create, &format!("POST {url}/one body=hi"));
        let eager = case.begin(Export::Create, &format!("POST {url}/two body=hi ; POST {url}/three"));
        server.wait_for("POST /one");
        server.wait_for("POST /two");
        server.wait_for_hanging(2);
        server.take_requests();
        case.interrupt.stop();
        read.end().fails("cancelled", "interrupted");
        server.wait_for_hanging(0);
        gate.open();
        assert_eq!(create.end().succeeds(), "201 made");
        let eager = eager.end();
        eager.fails("cancelled", "interrupted");
        assert_eq!(eager.outcome, Some(Outcome::Unknown));
    });
    assert!(server.take_requests().is_empty());
}

#[test]
fn a_rejected_write_does_not_hide_one_beside_it() {
    let (server, gate) = (Server::start(), Gate::default());
    let rejection = Response::new(400, "no").after(&gate);
    server.intercept(move |request| Some(if request.path == "/rejected" { rejection.clone() } else { ok() }));
    let (case, url) = (fetching(&server).start(), server.url());
    let ran = case.watch(|| {
        let create = case.begin(Export::Create, &format!("POST {url}/rejected & POST {url}/made ; TRACE {url}"));
        server.wait_for("POST /made");
        gate.open();
        create.end()
    });
    assert_eq!((ran.error().code, &ran.outcome), (Some("invalid"), &Some(Outcome::Unknown)));
    let ran = case.run(Export::Create, &format!("POST {url}/rejected & POST {url}/rejected ; TRACE {url}"));
    assert_eq!((ran.error().code, &ran.outcome), (Some("invalid"), &Some(Outcome::Gone)));
}

/// A journal that lets one change through.
#[derive(Default)]
struct Filling(AtomicUsize);

impl Journal for Filling {
    fn record<'a>(&'a self, _: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { if self.0.fetch_add(1, Ordering::SeqCst) == 0 { Ok(()) } else { Err("it is full".into()) } })
    }
}

/// A journal whose first entry never becomes durable, and which lets later changes pass on the strength of it.
#[derive(Default)]
struct Stuck(AtomicUsize);

impl Journal for Stuck {
    fn record<'a>(&'a self, _: Stage, _: &'a Object) -> BoxFuture<'a, Result<(), String>> {
        self.before_change()
    }

    fn before_change(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { if self.0.fetch_add(1, Ordering::SeqCst) == 0 { pending().await } else { Ok(()) } })
    }
}

#[test]
fn no_write_overtakes_one_that_waits_for_the_journal() {
    let server = agreeable(Server::start());
    let (case, url) = (fetching(&server).start(), server.url());
    for first in ["forget", "give-up"] {
        let call = Call::new(SUBJECT).journal(Arc::new(Stuck::default()));
        let requests = format!("POST {url}/a {first} ; POST {url}/b timeout=500");
        let ran = case.watch(|| case.begin_on(case.guest(), call, Export::Create, &requests).end());
        assert_eq!((ran.error().code, &ran.outcome), (Some("timeout"), &Some(Outcome::Gone)));
    }
    assert_eq!(server.listener().connections(), 0);
}

#[test]
fn no_wasi_write_is_sent_off_the_record() {
    let server = agreeable(Server::start());
    let (case, url) = (fetching(&server).start(), server.url());
    let call = Call::new(SUBJECT).journal(Arc::new(Filling::default()));
    let requests = format!("GET {url}/a ; POST {url}/b ; GET {url}/c ; POST {url}/d");
    let ran = case.watch(|| case.begin_on(case.guest(), call, Export::Create, &requests).end());
    assert_told(&ran, "journal", "InternalError", "nothing more can be changed: it is full");
    assert_eq!(server.take_requests().iter().map(Request::line).collect::<Vec<_>>(), ["GET /a", "POST /b", "GET /c"]);
}

#[test]
fn unannounced_write() {
    let server = Server::start();
    let case = granting("unannounced_write", &[&server.url()]).start();
    let rehearse = |method: &str| {
        let input = format!("{method} 127.0.0.1:{}", server.listener().port());
        let (call, planned) = (Call::new(SUBJECT), bulkhead_tests::harness::object(&input, Value::UNKNOWN));
        let type_name = bulkhead_tests::harness::TYPE;
        let rehearsal =
            bulkhead_provider::Configured::rehearse_create(case.guest(), &call, type_name, &planned.value, &planned);
        case.watch(|| assert!(!case.block_on(rehearsal).has_errors()));
    };
    rehearse("POST");
    assert_eq!(server.listener().connections(), 0);
    rehearse("GET");
    assert_eq!(only_request(&server).line(), "GET /");
}
