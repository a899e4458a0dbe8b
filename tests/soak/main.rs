//! 100,000 operations, a tenth of them misbehaving, leave the host's memory, descriptors and
//! mappings level. It measures the whole process, so it is the only test of its program.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

use bulkhead_sandbox::{Call, Configured};
use bulkhead_tests::harness::{Case, Export, invoke};
use bulkhead_tests::{Level, Listener, Server};
use serde_json::json;

const ROUNDS: usize = 10;
const TASKS: usize = 10;
const EACH: usize = 1000;

/// A guest, its limits, the export and input that make it misbehave, and the code of its error.
const MISBEHAVIOUR: [(&str, &str, Export, &str, &str); 12] = [
    ("panic", "", Export::Create, "on purpose", "panic"),
    ("trap", "", Export::Read, "abort", "trap"),
    ("endless_loop", "limits.fuel = 2000000", Export::Read, "", "limit"),
    ("endless_sleep", "limits.write_timeout = '5ms'", Export::Create, "3600000000000", "deadline"),
    ("memory_growth", "limits.memory = '3MiB'", Export::Read, "8", "limit"),
    ("flood", "limits.handles = 20", Export::Read, "requests 30", "limit"),
    ("any_answer", "", Export::Create, r#"{"json": "{"}"#, "contract"),
    ("locks", "", Export::Create, "exclusive a, pause, crash", "panic"),
    ("files", "allow.dirs.'.' = 'read'", Export::Read, "read ../outside", "denied"),
    ("checkpoints", "allow.dirs.'.' = 'write'", Export::Create, "intended, write a, exists, crash", "panic"),
    ("tcp_client", "allow.net = ['tcp://127.0.0.1:*']", Export::Read, "ECHO say=a hear=1 panic", "panic"),
    ("http_client", STALLING, Export::Read, "GET SERVER/silent", "deadline"),
];
const STALLING: &str = "allow.net = ['http://127.0.0.1:*']\nlimits.read_timeout = '100ms'";

/// One operation in `every` misbehaves.
async fn work(healthy: Configured, misbehaving: Vec<(Configured, String)>, task: usize, every: usize) {
    for index in 0..EACH {
        let call = Call::new(format_args!("task {task}, operation {index}"));
        if index % every == 0 {
            let kind = (task + index / every) % MISBEHAVIOUR.len();
            let ((_, _, export, _, code), (guest, input)) = (MISBEHAVIOUR[kind], misbehaving[kind].clone());
            assert_eq!(invoke(guest, call, export, input).await.error().code, Some(code));
        } else {
            let export = [Export::Read, Export::Create, Export::Plan][index % 3];
            assert_eq!(invoke(healthy.clone(), call, export, "you".into()).await.succeeds(), "hello, you");
        }
    }
}

#[test]
fn the_host_stays_level() {
    let add = |setup: bulkhead_tests::harness::Setup, (name, limits, ..): &(&str, &str, _, _, _)| {
        setup.with_provider(name, name).policy(limits)
    };
    let case = MISBEHAVIOUR.iter().fold(Case::of("healthy"), add).start();
    let (server, echo) = (Server::start(), Listener::echo(None));
    let aim =
        |input: &str| input.replace("SERVER", &server.url()).replace("ECHO", &format!("127.0.0.1:{}", echo.port()));
    let misbehaving =
        MISBEHAVIOUR.map(|(name, _, _, input, _)| (case.configure(name, &json!({})), aim(input))).to_vec();

    let round = |every| {
        let start = |task| case.spawn(work(case.guest().clone(), misbehaving.clone(), task, every));
        let tasks: Vec<_> = (0..TASKS).map(start).collect();
        tasks.into_iter().for_each(|task| task.end());
        case.assert_idle();
        server.listener().wait_for_open(0);
        echo.wait_for_open(0);
        server.take_requests();
        let level = Level::of(std::process::id());
        println!("{level:?}");
        level
    };
    // A slot of the pool keeps some of the pages that were written in it, and only misbehaviour writes many.
    round(1);
    // The first of these fills the pools of threads and of free memory.
    let levels = [10; ROUNDS].map(round);
    let (first, last) = (&levels[0], &levels[ROUNDS - 1]);
    assert_eq!(last.descriptors, first.descriptors);
    // Each further thread that waits for the disk has a few mappings of its own.
    assert!(last.mappings <= first.mappings + 200, "{levels:#?}");
    // This is about 45 bytes for each operation.
    assert!(last.resident_kib <= first.resident_kib + 4096, "{levels:#?}");
    assert!(last.resident_kib <= levels[ROUNDS / 2 - 1].resident_kib + 2048, "{levels:#?}");
}
