//! What is tried again, how often, and how soon.

use std::time::{Duration, Instant};

use bulkhead_sandbox::Outcome;

use super::*;

#[test]
fn a_write_that_found_no_server_was_not_sent() {
    let (url, names) = ("http://absent.test", Arc::<Names>::default());
    let ran =
        granting("http_client", &[url]).resolver(names.clone()).start().run(Export::Create, &format!("POST {url}"));
    assert_eq!(detail(ran.fails("connect", &format!("cannot connect to {url}: no such name"))), "not sent");
    assert_eq!((ran.outcome, names.asked().len()), (Some(Outcome::Gone), 6));
}

#[test]
fn a_write_whose_connection_broke_has_an_unknown_outcome_and_is_not_repeated() {
    let server = Server::start();
    server.intercept(|_| Some(Response::hang_up()));
    let (case, url) = (client_of(&server).start(), server.url());
    let summary = format!("the connection to {url} failed: connection closed before message completed");
    let ran = case.run(Export::Create, &format!("POST {url}"));
    assert_eq!(detail(ran.fails("io", &summary)), "outcome unknown");
    assert_eq!((ran.outcome, server.take_requests().len()), (Some(Outcome::Unknown), 1));

    case.run(Export::Read, &format!("GET {url}")).fails("io", &summary);
    assert_eq!(server.take_requests().len(), 6);
}

#[test]
fn only_what_is_idempotent_is_retried_and_only_five_times() {
    let server = Server::start();
    let case = client_of(&server).start();
    for (method, option, status, requests) in [
        ("GET", "", 503, 6),
        ("POST", "idempotent", 502, 6),
        ("GET", "", 500, 1),
        ("POST", "", 503, 1),
        ("PUT", "", 502, 1),
        ("DELETE", "", 504, 1),
    ] {
        server.intercept(move |_| Some(Response::new(status, "")));
        let answer = case.run(Export::Update, &format!("{method} {} {option}", server.url())).succeeds();
        assert_eq!((answer, server.take_requests().len()), (status.to_string(), requests), "{method}");
    }
}

#[test]
fn a_throttled_write_is_repeated_only_if_it_was_turned_away() {
    for (status, answer, requests) in [(429, "200 ok", 2), (503, "503", 1)] {
        let (server, mut first) = (Server::start(), Some(Response::new(status, "").header("retry-after", "0")));
        server.intercept(move |_| first.take().or(Some(ok())));
        let ran = client_of(&server).start().run(Export::Create, &format!("POST {}", server.url()));
        assert_eq!((&*ran.succeeds(), server.take_requests().len()), (answer, requests));
    }
}

#[test]
fn retry_after_holds_back_every_call_and_lets_them_go_one_by_one() {
    let (server, arrivals) = (Server::start(), Arc::new(Mutex::new(Vec::new())));
    let (log, mut first) = (arrivals.clone(), Some(Response::new(503, "").header("retry-after", "2")));
    server.intercept(move |_| {
        log.lock().unwrap().push(Instant::now());
        first.take().or(Some(ok()))
    });
    let case = client_of(&server).start();
    assert_eq!(case.run(Export::Create, &format!("POST {}", server.url())).succeeds(), "503");
    for ran in at_once(&case, 20, &format!("GET {}/other", server.url())) {
        assert_eq!(ran.succeeds(), "200 ok");
    }
    let arrivals = arrivals.lock().unwrap();
    let [first, last] = [1, 20].map(|index| (arrivals[index] - arrivals[0]).as_millis());
    assert!(arrivals.len() == 21 && first >= 2000 && last >= 2350, "{first} ms, {last} ms");
}

#[test]
fn two_hundred_throttled_reads_all_succeed() {
    // It takes ten requests in a row, turns everything away for a while, and never says for how long.
    let (server, mut taken, mut closed_until) = (Server::start(), 0, Instant::now());
    server.intercept(move |_| {
        if Instant::now() < closed_until {
            return Some(Response::new(429, ""));
        }
        taken += 1;
        if taken % 10 == 0 {
            closed_until = Instant::now() + Duration::from_millis(200);
        }
        Some(ok())
    });
    let case = client_of(&server).policy(r#"limits.read_timeout = "60s""#).start();
    for ran in at_once(&case, 200, &format!("GET {}", server.url())) {
        assert_eq!(ran.succeeds(), "200 ok");
    }
    let requests = server.take_requests().len();
    assert!((201..=500).contains(&requests), "{requests}");
}

#[test]
fn a_permanent_failure_ends_on_time_and_names_the_last_real_error() {
    let server = Server::start();
    server.intercept(|_| Some(Response::new(429, "")));
    let url = server.url();
    let setup = || client_of(&server).policy(r#"limits.read_timeout = "3s""#).start();

    let ran = setup().run(Export::Read, &format!("GET {url}"));
    let said = detail(ran.fails("deadline", "the read did not finish in 3s"));
    assert!(said.ends_with(&format!("\nThe last failure: {url} answered 429")), "{said}");
    assert!(server.take_requests().len() <= 4);

    setup()
        .run(Export::Create, &format!("POST {url} timeout=2000"))
        .fails("timeout", &format!("{url} did not answer in 2s; the last failure: {url} answered 429"));
}
