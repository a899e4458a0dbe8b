//! Runs a Go provider in the sandbox, beside OpenTofu with the same provider's native build.
//!
//! `bench-go BULKHEAD COMPONENT NATIVE_FOLDER`, which `tests/bench/go` calls. It exits with 1 if a target is missed.

#![allow(clippy::print_stdout, reason = "the figures are its output")]

mod cost;

use std::env;
use std::process::{Command, ExitCode};
use std::time::Instant;

use bulkhead_tests::{Project, Server, Signal};

use self::cost::{Cost, median, run};

/// Exit code 0 proves that the plan is empty.
const PLAN: &str = "plan -detailed-exitcode";
const APPLY: &str = "apply -auto-approve";

struct Bench {
    bulkhead: String,
    component: String,
    native_folder: String,
}

fn main() -> ExitCode {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [bulkhead, component, native_folder] = arguments.try_into().expect("three arguments");
    let bench = Bench { bulkhead, component, native_folder };
    let results = [
        bench.compare_plans(1, 21, 1.0, 0.0),
        bench.compare_plans(1000, 5, 2.0, 0.0),
        bench.compare_plans(5000, 3, 3.0, 2.0),
        bench.compare_slow_creates(),
        bench.signal_to_exit(),
    ];
    if results.contains(&false) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

impl Bench {
    fn project(&self, main: &str, policy: &str) -> (Project, Server) {
        let (project, server) = (Project::new(&self.bulkhead), Server::start());
        project.write("main.tf", format!("provider \"things\" {{ endpoint = {:?} }}\n{main}", server.url()));
        let source = format!("[providers.things]\nsource = {:?}\n", self.component);
        project.write("bulkhead.toml", format!("{source}allow.net_from = [\"endpoint\"]\n{policy}"));
        let overrides = format!("dev_overrides {{ \"hashicorp/things\" = {:?} }}", self.native_folder);
        project.write("../native.tfrc", format!("provider_installation {{\n{overrides}\n}}\n"));
        (project, server)
    }

    /// A project with this many objects, which exist already.
    fn applied(&self, count: usize) -> (Project, Server) {
        let body = format!(
            "count = {count}\nname = \"n${{count.index}}\"\ntags = {{ team = \"blue\" }}\nrule {{ port = 80 }}"
        );
        let (project, server) = self.project(&format!("resource \"things_thing\" \"it\" {{\n{body}\n}}\n"), "");
        run(project.command(APPLY));
        (project, server)
    }

    fn compare_plans(&self, count: usize, rounds: usize, min_speedup: f64, min_memory_ratio: f64) -> bool {
        let (project, server) = self.applied(count);
        let costs = compare(rounds, &project, PLAN, || drop(server.take_requests()));
        report(&format!("Empty plan of {count}"), costs, min_speedup, min_memory_ratio)
    }

    fn compare_slow_creates(&self) -> bool {
        let main = "resource \"things_probe\" \"it\" {\ncount = 200\naction = \"sleep\"\nargument = \"1s\"\n}\n";
        let (project, _server) = self.project(main, "limits.writers = 10\n");
        let costs = compare(1, &project, APPLY, || _ = project.forget_state());
        report("Apply of 200 creates that take 1 s", costs, 1.0, 0.0)
    }

    /// The signal comes when ten workers are waiting for the server.
    fn signal_to_exit(&self) -> bool {
        let (project, server) = self.applied(100);
        server.silence("/things");
        let milliseconds = median((0..11).map(|_| {
            server.wait_for_hanging(0);
            let mut plan = project.start("plan");
            server.wait_for_hanging(10);
            let signalled = Instant::now();
            plan.signal(Signal::SIGINT);
            plan.finish().exits(1).reports("interrupted");
            signalled.elapsed().as_secs_f64() * 1000.0
        }));
        println!("From SIGINT to exit, during a plan: {milliseconds:.0} ms (target: 50 ms)");
        milliseconds <= 50.0
    }
}

fn opentofu(project: &Project, arguments: &str) -> Command {
    let mut command = project.tofu_command(arguments);
    command.env("TF_CLI_CONFIG_FILE", project.path("../native.tfrc"));
    command
}

/// Runs both tools in turn, so that they meet the same noise, and returns the median cost of each.
fn compare(rounds: usize, project: &Project, arguments: &str, after_each: impl Fn()) -> [Cost; 2] {
    let round = |_| {
        [project.command(arguments), opentofu(project, arguments)].map(|command| {
            let cost = run(command);
            after_each();
            cost
        })
    };
    let costs: Vec<[Cost; 2]> = (0..rounds).map(round).collect();
    [0, 1].map(|tool| Cost {
        seconds: median(costs.iter().map(|pair| pair[tool].seconds)),
        mib: median(costs.iter().map(|pair| pair[tool].mib)),
    })
}

/// Prints a comparison, and returns whether it meets its targets.
fn report(title: &str, [ours, theirs]: [Cost; 2], min_speedup: f64, min_memory_ratio: f64) -> bool {
    let speedup = theirs.seconds / ours.seconds;
    let is_met = speedup >= min_speedup && theirs.mib / ours.mib >= min_memory_ratio;
    println!(
        "{title}: {:.3} s and {:.0} MiB, against OpenTofu's {:.3} s and {:.0} MiB: {speedup:.2}x (target: {min_speedup}x){}",
        ours.seconds,
        ours.mib,
        theirs.seconds,
        theirs.mib,
        if is_met { "" } else { ", MISSED" },
    );
    is_met
}
