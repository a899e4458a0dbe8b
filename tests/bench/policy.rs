//! Measures what HTTP rules and the audit log add to a plan of `restapi_object` resources, on a server on loopback.
//!
//! `bench-policy BULKHEAD`. It exits with 1 if they slow an empty plan of 1,000 by more than 10%.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

use std::env;
use std::process::{ExitCode, Stdio};
use std::time::Instant;

use bulkhead_tests::{Project, Server};

const ROUNDS: usize = 31;
const MAX_SLOWDOWN: f64 = 1.1;

fn main() -> ExitCode {
    let bulkhead = env::args().nth(1).and_then(|path| std::fs::canonicalize(path).ok());
    let bulkhead = bulkhead.expect("usage: bench-policy BULKHEAD");
    println!("Medians of {ROUNDS} plans: under `allow.net`, and then under `allow.http` with an audit log");

    let mut is_met = true;
    for count in [1000, 5000] {
        let (project, server) = (Project::new(&bulkhead), Server::start());
        let url = server.url();
        let resource =
            format!("count = {count}\npath = \"/things\"\ndata = jsonencode({{ id = \"n${{count.index}}\" }})");
        let provider = format!("provider \"restapi\" {{ uri = \"{url}\" }}");
        project.write("main.tf", format!("{provider}\nresource \"restapi_object\" \"it\" {{\n{resource}\n}}\n"));
        project.write("../origin.toml", format!("[providers.restapi]\nallow.net = [\"{url}\"]\n"));
        let rules = format!("\"POST {url}/things\", \"GET,PUT,DELETE {url}/things/*\"");
        project.write("../rules.toml", format!("[providers.restapi]\nallow.http = [{rules}]\n"));

        compare(&project, &server, &format!("First plan of {count}"));
        project.run("apply -auto-approve").exits(0);
        let slowdown = compare(&project, &server, &format!("Empty plan of {count}"));
        is_met &= count != 1000 || slowdown <= MAX_SLOWDOWN;
    }
    if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Times both kinds of plan in turn, so that they meet the same noise. Prints them, and returns their ratio.
fn compare(project: &Project, server: &Server, title: &str) -> f64 {
    let commands = ["plan -policy=../origin.toml", "plan -policy=../rules.toml -audit=../audit.jsonl"];
    let mut times = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        for (arguments, times) in commands.iter().zip(&mut times) {
            let started = Instant::now();
            let status = project.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).status();
            times.push(started.elapsed().as_secs_f64());
            assert!(status.is_ok_and(|status| status.success()), "`{arguments}` failed");
            server.take_requests();
        }
    }
    let [plain, ruled] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    println!("  {title}: {plain:.3} s, then {ruled:.3} s ({:+.1}%)", (ruled / plain - 1.0) * 100.0);
    ruled / plain
}
