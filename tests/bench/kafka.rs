//! Times an empty plan of topics and ACLs on real Kafka, through a proxy that makes it seem far away.
//!
//! `bench-kafka BULKHEAD [COUNT [MILLISECONDS]]`, by default 500 of each and a round trip of 20.
//! It needs `need_kafka` from `tests/tools.sh`.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::time::{Duration, Instant};
use std::{env, fs};

use bulkhead_tests::{Kafka, KafkaTap, Project};

const MAX_ROUND_TRIPS: u32 = 100;
const ROUNDS: usize = 5;

fn main() {
    let usage = "usage: bench-kafka BULKHEAD [COUNT [MILLISECONDS]]";
    let bulkhead = env::args().nth(1).and_then(|path| fs::canonicalize(path).ok()).expect(usage);
    let count = env::args().nth(2).map_or(500, |count| count.parse().expect(usage));
    let round_trip = Duration::from_millis(env::args().nth(3).map_or(20, |time| time.parse().expect(usage)));

    let (kafka, project) = (Kafka::start(), Project::new(bulkhead));
    project.write("main.tf", Kafka::estate(count, count));
    project.write("provider.tf", Kafka::provider(&kafka.ports.open, "tls_enabled = false"));
    project.run("apply -auto-approve").exits(0);

    let mut rounds = [(); ROUNDS].map(|()| {
        let tap = KafkaTap::with_latency(kafka.ports.open[0], round_trip);
        project.forget_locations().write("provider.tf", Kafka::provider(&[tap.port()], "tls_enabled = false"));
        let started = Instant::now();
        // Exit code 0 proves that the plan is empty.
        project.run("plan -detailed-exitcode").exits(0);
        (started.elapsed(), tap.take_calls().len(), tap.connections())
    });
    rounds.sort();
    let (time, requests, connections) = rounds[ROUNDS / 2];
    println!("Empty plan of {count} topics and {count} ACLs, {round_trip:?} from Kafka (median of {ROUNDS})");
    println!("  {time:.2?}, or {:.0} round trips of at most {MAX_ROUND_TRIPS}", time.div_duration_f64(round_trip));
    println!("  {requests} requests on {connections} connections");
    assert!(time <= MAX_ROUND_TRIPS * round_trip, "the plan is slower than it must be");
}
