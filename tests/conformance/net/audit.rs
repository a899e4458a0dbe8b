//! The audit log has a line for all that a provider does outside the sandbox, before it is done.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use bulkhead_sandbox::Outcome;
use bulkhead_tests::Listener;
use serde_json::{Value as Json, json};
use tempfile::TempDir;

use super::*;

struct Log(TempDir);

impl Log {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self) -> PathBuf {
        self.0.path().join("audit.jsonl")
    }

    fn lines(&self) -> Vec<Json> {
        fs::read_to_string(self.path()).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// Each entry of this `kind`, as the values of these fields. Those of its outcome count too.
    fn entries(&self, kind: &str, fields: &[&str]) -> Vec<String> {
        let lines = self.lines();
        let describe = |entry: &Json| {
            let pair = lines.iter().filter(|line| line["id"] == entry["id"]);
            let values = fields.iter().filter_map(|field| pair.clone().find_map(|line| line.get(field)));
            values.map(|value| value.to_string().replace('"', "")).collect::<Vec<_>>().join(" ")
        };
        lines.iter().filter(|line| line["kind"] == kind).map(describe).collect()
    }
}

#[test]
fn every_request_redirect_retry_token_call_and_denial_has_its_line() {
    let (server, log) = (Server::start(), Log::new());
    let mut has_throttled = false;
    server.intercept(move |request| match &*request.path {
        "/token" => Some(Response::json(200, &json!({ "access_token": format!("{CANARY}-token") }))),
        "/old" => Some(Response::new(307, "").header("location", &format!("/new?key={CANARY}"))),
        _ if !std::mem::replace(&mut has_throttled, true) => Some(Response::new(429, "").header("retry-after", "0")),
        _ => Some(Response::new(201, CANARY)),
    });
    let url = server.url();
    let case = client_of(&server).block(json!({ "token": CANARY })).audited(&log.path()).start();

    let with_login = url.replace("//", "//user:canary-password@");
    let options = format!("oauth={url}/token header=x-key,canary-header body=canary-body");
    case.run(Export::Create, &format!("POST {url}/old?key=canary-query {options}")).succeeds();
    case.run(Export::Read, &format!("GET {with_login}/things/{CANARY}")).succeeds();
    case.run(Export::Read, &format!("DELETE {url}/things?key=canary-query")).error();

    let requests = log.entries("http", &["address", "operation", "method", "url", "decision", "status"]);
    let expected = [
        "create POST @/token allow 200",
        "create POST @/old allow 307",
        "create POST @/new allow 429",
        "create POST @/new allow 201",
        "read GET @/things/(redacted) allow 201",
        "read DELETE @/things deny",
    ];
    assert_eq!(requests, expected.map(|line| format!("case_subject.it {}", line.replace('@', &url))));
    assert_eq!(server.take_requests().len(), 5);
    assert!(log.lines().iter().all(|line| line["version"] == 1 && !line.to_string().contains("canary")));
    assert_eq!(log.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn wasi_http_connections_and_files_are_logged_too() {
    let (server, echo, log) = (agreeable(Server::start()), Listener::echo(None), Log::new());
    let address = format!("127.0.0.1:{}", echo.port());
    let case = granting("wasi_http", &[&server.url()]).audited(&log.path());
    let case = case.with_provider("tcp", "tcp_client").policy(&format!("allow.net = ['tcp://{address}']"));
    let case = case.with_provider("files", "files").policy("allow.dirs = { '.' = 'write' }").start();

    case.run(Export::Read, &format!("GET {}/a", server.url())).succeeds();
    assert_eq!(case.run(Export::Read, &format!("PUT {}/b forget", server.url())).warnings().len(), 1);
    assert_eq!(log.entries("http", &["method", "decision", "status"]), ["GET allow 200", "PUT deny"]);

    let tcp = case.configure("tcp", &json!({}));
    case.run_on(&tcp, Export::Read, &format!("{address} say=hi hear=2")).succeeds();
    case.run_on(&tcp, Export::Read, "other.test:1").error();
    let connections = log.entries("tcp", &["provider", "endpoint", "decision", "outcome"]);
    assert_eq!(connections, [format!("tcp tcp://{address} allow done"), "tcp tcp://other.test:1 deny".into()]);

    let files = case.configure("files", &json!({}));
    case.run_on(&files, Export::Create, "write ./a.txt").succeeds();
    case.run_on(&files, Export::Read, "read missing.txt").error();
    case.run_on(&files, Export::Read, "write a.txt").error();
    assert_eq!(
        log.entries("file", &["action", "path", "decision", "outcome", "error"]),
        ["write a.txt allow done", "read missing.txt allow failed not-found", "write a.txt deny"]
    );
}

#[test]
fn the_line_is_written_before_the_request_and_says_if_no_answer_came() {
    let (server, log) = (Server::start(), Log::new());
    let case = client_of(&server).audited(&log.path()).start();
    case.watch(|| {
        let read = case.begin(Export::Read, &format!("GET {}/silent", server.url()));
        server.wait_for_hanging(1);
        assert_eq!(log.entries("http", &["method", "outcome"]), ["GET"]);
        read.abandon();
    });
    assert_eq!(log.entries("http", &["method", "outcome"]), ["GET abandoned"]);
}

#[test]
fn nothing_is_done_once_the_log_cannot_be_written() {
    let (server, echo, log) = (agreeable(Server::start()), Listener::echo(None), Log::new());
    let address = format!("127.0.0.1:{}", echo.port());
    // A pipe takes the lines of the setup, and fails every write once its reader has gone.
    nix::unistd::mkfifo(&log.path(), nix::sys::stat::Mode::S_IRWXU).unwrap();
    let reader = fs::File::options().read(true).write(true).open(log.path()).unwrap();
    let case = client_of(&server).audited(&log.path());
    let case = case.with_provider("wasi", "wasi_http").policy(&format!("allow.net = [{:?}]", server.url()));
    let case = case.with_provider("tcp", "tcp_client").policy(&format!("allow.net = ['tcp://{address}']"));
    let case = case.with_provider("files", "files").policy("allow.dirs = { '.' = 'write' }").start();
    let post = format!("POST {}", server.url());
    let attempts = [("guest", &*post), ("wasi", &post), ("tcp", &address), ("files", "write a.txt")]
        .map(|(name, input)| (case.configure(name, &json!({})), input));
    drop(reader);

    for (provider, input) in attempts {
        let ran = case.run_on(&provider, Export::Create, input);
        assert!(ran.error().summary.contains("cannot write the audit log"), "{}", ran.diagnostics);
        assert_eq!((ran.error().code, &ran.outcome), (Some("audit"), &Some(Outcome::Gone)));
    }
    assert_eq!([server.listener().connections(), echo.connections()], [0, 0]);
    assert!(!case.project().join("a.txt").exists());
}
