//! A running `bulkhead reconcile`, seen through its JSON log and its HTTP server.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value as Json;

use crate::{Finished, Level, Process, Project, Signal, wait_until};

/// Dropping it kills the process.
pub struct Reconciler {
    /// The command.
    pub process: Process,
    /// Where it listens.
    pub address: String,
}

impl Reconciler {
    /// Starts `reconcile` with these further arguments.
    pub fn start(project: &Project, arguments: &str) -> Self {
        let process = project.start(&format!("reconcile -json -listen=127.0.0.1:0 {arguments}"));
        let mut started = Self { process, address: String::new() };
        started.address = started.wait_for("listening", 1)["address"].as_str().expect("an address").into();
        started
    }

    /// The entries of one kind that it has logged so far.
    pub fn events(&self, event: &str) -> Vec<Json> {
        let (log, mark) = (self.process.stdout(), format!(r#""event":"{event}""#));
        let lines = log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&mark));
        lines.map(|line| serde_json::from_str(line).expect("a line of JSON")).collect()
    }

    /// Waits until it has logged `count` entries of one kind, and returns the last of those.
    #[track_caller]
    pub fn wait_for(&self, event: &str, count: usize) -> Json {
        self.wait_until(&format!("{event} number {count}"), || self.events(event).len() >= count);
        self.events(event).swap_remove(count - 1)
    }

    /// Waits for `count` whole passes from now.
    #[track_caller]
    pub fn wait_for_passes(&self, count: usize) {
        self.wait_for("pass_ended", self.events("pass_ended").len() + count + 1);
    }

    /// Waits for something that it is to bring about. If that never comes, its log is printed.
    #[track_caller]
    pub fn wait_until(&self, what: &str, mut has_happened: impl FnMut() -> bool) {
        let _log = OnFailure(&self.process);
        wait_until(what, || {
            let has_ended = self.process.has_ended();
            let is_done = has_happened();
            assert!(is_done || !has_ended, "it ended before {what}");
            is_done
        });
    }

    /// Waits until every project is in sync.
    #[track_caller]
    pub fn wait_for_sync(&self) {
        let is_in_sync = |projects: &serde_json::Map<_, Json>| projects.values().all(|it| it["in_sync"] == true);
        self.wait_until("all to be in sync", || self.status()["projects"].as_object().is_some_and(is_in_sync));
    }

    /// The status and body of the answer to a request such as `GET /status`.
    pub fn request(&self, line: &str) -> (u16, String) {
        let (mut server, mut answer) = (TcpStream::connect(&self.address).expect("a server"), String::new());
        write!(server, "{line} HTTP/1.0\r\n\r\n").and_then(|()| server.read_to_string(&mut answer)).expect("an answer");
        let status = answer.split(' ').nth(1).and_then(|status| status.parse().ok());
        status.zip(answer.split_once("\r\n\r\n").map(|(_, body)| body.to_owned())).expect("an answer in HTTP")
    }

    /// What `/status` says.
    pub fn status(&self) -> Json {
        serde_json::from_str(&self.request("GET /status").1).expect("a status in JSON")
    }

    /// What that says of one resource of the project in `.`.
    pub fn resource(&self, address: &str) -> Json {
        self.status()["projects"]["."]["resources"][address].take()
    }

    /// The sum of the series in `/metrics` that have this name, and `label` among their labels.
    pub fn metric(&self, name: &str, label: &str) -> f64 {
        let (_, text) = self.request("GET /metrics");
        let series = text.lines().filter_map(|line| line.strip_prefix(name)?.strip_prefix('{')?.rsplit_once("} "));
        let values = series.filter(|(labels, _)| labels.contains(label)).map(|(_, value)| value.parse::<f64>());
        values.sum::<Result<_, _>>().expect("numbers")
    }

    /// What it holds now.
    pub fn level(&self) -> Level {
        Level::of(self.process.id())
    }

    /// Ends it with SIGTERM, on which it must exit with 0.
    #[track_caller]
    pub fn stop(mut self) -> Finished {
        self.process.signal(Signal::SIGTERM);
        self.process.finish().exits(0)
    }
}

/// Prints the end of a log if the test fails while this lives.
struct OnFailure<'a>(&'a Process);

impl Drop for OnFailure<'_> {
    #[expect(clippy::print_stderr, reason = "it goes with the failure")]
    fn drop(&mut self) {
        if std::thread::panicking() {
            let log = self.0.stdout();
            eprintln!("its log ends with:\n{}", &log[log.floor_char_boundary(log.len().saturating_sub(6000))..]);
        }
    }
}
