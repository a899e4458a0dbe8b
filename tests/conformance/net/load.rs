//! Servers that cannot take all the reads that run at once.

use std::time::{Duration, Instant};

use bulkhead_sandbox::Running;
use bulkhead_tests::Gate;

use super::*;

#[test]
fn an_endpoint_gets_few_requests_at_first_and_the_rest_wait() {
    let (server, gate) = (Server::start(), Gate::default());
    let held = ok().after(&gate);
    server.intercept(move |_| Some(held.clone()));
    let case = client_of(&server).start();
    let queued = format!("{} to answer earlier requests", server.url());
    case.watch(|| {
        let reads: Vec<_> = (0..200).map(|_| case.begin(Export::Read, &format!("GET {}", server.url()))).collect();
        // On a slow machine, the stall lets a few more through meanwhile.
        let is_queued = |running: &&Running| running.waiting_for.as_ref() == Some(&queued);
        bulkhead_tests::wait_until("a queue", || case.sandbox.running().iter().filter(is_queued).count() >= 20);
        gate.open();
        reads.into_iter().for_each(|read| assert_eq!(read.end().succeeds(), "200 ok"));
    });
}

/// nginx's `limit_conn` answers 503, a full pool of database connections gives 500, and a full backlog a reset.
/// GitHub's secondary rate limits answer 403.
#[test]
fn a_server_that_refuses_more_than_twelve_at_once_fails_no_read() {
    const WORK: Duration = Duration::from_millis(150);
    for refusal in
        [Response::new(503, "busy"), Response::new(500, "busy"), Response::new(403, "busy"), Response::hang_up()]
    {
        let (server, mut busy_until) = (Server::start(), Vec::new());
        server.intercept(move |_| {
            busy_until.retain(|end| *end > Instant::now());
            if busy_until.len() == 12 {
                return Some(refusal.clone());
            }
            busy_until.push(Instant::now() + WORK);
            Some(ok().delayed(WORK))
        });
        for ran in at_once(&client_of(&server).start(), 120, &format!("GET {}", server.url())) {
            assert_eq!(ran.succeeds(), "200 ok");
        }
        assert!(server.take_requests().len() < 180);
    }
}

#[test]
fn queueing_behind_our_own_requests_counts_against_no_time_limit() {
    const WORK: Duration = Duration::from_millis(100);
    // One worker answers in turn, so the last of these reads waits 12 s.
    let (server, mut free_at) = (Server::start(), Instant::now());
    server.intercept(move |_| {
        free_at = free_at.max(Instant::now()) + WORK;
        Some(ok().delayed(free_at.saturating_duration_since(Instant::now())))
    });
    let case = client_of(&server).policy(r#"limits.read_timeout = "8s""#).start();
    for ran in at_once(&case, 120, &format!("GET {} timeout=8000", server.url())) {
        assert_eq!(ran.succeeds(), "200 ok");
    }
}
