//! How soon a signal ends a refresh, and how the bytes that an apply writes grow with its size.
//!
//! `bench-stopping BULKHEAD [RESOURCES [ROUNDS]]`, by default 500 and 50.

#![allow(clippy::print_stdout)]

use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, fs};

use bulkhead_tests::{Project, Server, Signal};

const APPLY: &str = "apply -auto-approve";

fn main() {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let usage = "usage: bench-stopping BULKHEAD [RESOURCES [ROUNDS]]";
    let bulkhead = arguments.first().and_then(|path| fs::canonicalize(path).ok()).expect(usage);
    let number = |index: usize, default| {
        arguments.get(index).map_or(Some(default), |text| text.parse().ok()).filter(|number| *number > 0).expect(usage)
    };
    let (resources, rounds) = (number(1, 500), number(2, 50));

    let times = signal_to_exit(&bulkhead, resources, rounds);
    println!("From SIGINT to exit, in a refresh of {resources} objects on local state, {rounds} times");
    println!("median {:.1?}, slowest {:.1?} (target: under 50 ms)\n", times[rounds / 2], times[rounds - 1]);

    let [few, many] = [resources, resources * 10].map(|count| bytes_written(&bulkhead, count));
    println!("Bytes written by an apply of local_file");
    println!("{few} for {resources}, {many} for {}", resources * 10);
    println!("ratio {:.2}x (target: at most 12x)", many as f64 / few as f64);
}

/// The times, sorted. The signal comes when as many reads as may run at once are waiting for the server.
fn signal_to_exit(bulkhead: &Path, count: usize, rounds: usize) -> Vec<Duration> {
    let (project, server) = (Project::new(bulkhead), Server::start());
    let provider = format!("provider \"restapi\" {{\nuri = {:?}\nwrite_returns_object = true\n}}\n", server.url());
    let objects =
        format!("resource \"restapi_object\" \"it\" {{\ncount = {count}\npath = \"/t\"\ndata = \"{{}}\"\n}}\n");
    project.write("main.tf", provider + &objects).run(APPLY).exits(0);
    server.silence("/t");
    let round = |_| {
        server.wait_for_hanging(0);
        let mut plan = project.start("plan -parallelism=64");
        server.wait_for_hanging(count.min(64));
        let signalled = Instant::now();
        plan.signal(Signal::SIGINT);
        let (finished, elapsed) = (plan.finish(), signalled.elapsed());
        finished.exits(1).reports("interrupted");
        assert!(!project.path(".terraform.tfstate.lock.info").exists(), "the lock was not released");
        elapsed
    };
    let mut times: Vec<_> = (0..rounds).map(round).collect();
    times.sort();
    times
}

fn bytes_written(bulkhead: &Path, count: usize) -> u64 {
    let project = Project::new(bulkhead);
    let file = "filename = \"out/${count.index}.txt\"\ncontent = \"File ${count.index}\"";
    project.write("main.tf", format!("resource \"local_file\" \"it\" {{\ncount = {count}\n{file}\n}}\n"));
    project.run("init").exits(0);
    project.bytes_written(APPLY)
}
