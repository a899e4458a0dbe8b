//! Stand-ins for AWS on loopback: moto, which imitates most services, and MinIO, a real S3 server.

mod minio;
mod moto;
mod sqs;

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub use self::minio::Minio;
pub use self::moto::Moto;
pub use self::sqs::{Sqs, SqsCall};
use crate::{Process, Request, Response};

/// An access key.
#[derive(Debug, Clone)]
pub struct AwsKey {
    /// Its id.
    pub id: String,
    /// Its secret.
    pub secret: String,
}

/// Kills the command when its stdin closes. That happens however the tests end, even if the server
/// is in a `static` and never dropped.
const WATCHDOG: &str = r#"exec 3<&0; (read -r _ <&3; kill -KILL $$) >/dev/null 2>&1 & exec "$@""#;

/// A server process with a home of its own, which cannot outlive the test binary.
pub(crate) struct Daemon {
    process: Process,
    pub(crate) port: u16,
    _home: TempDir,
}

impl Daemon {
    /// Starts `program` as `configure` sets it up for a free port, and waits until it prints `ready`.
    pub(crate) fn start(program: &Path, ready: &str, configure: impl FnOnce(&mut Command, u16)) -> Self {
        let home = TempDir::new().expect("a temporary directory");
        let socket = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).and_then(|socket| socket.local_addr());
        let port = socket.expect("a free port on loopback").port();
        let mut command = Command::new("/bin/sh");
        command.args(["-c", WATCHDOG, "sh"]).arg(program).current_dir(home.path()).env_clear();
        command.env("HOME", home.path()).env("PATH", "/usr/bin:/bin").env("AWS_EC2_METADATA_DISABLED", "true");
        configure(&mut command, port);
        let daemon = Self { process: Process::start(&mut command), port, _home: home };
        daemon.process.wait_for(ready);
        daemon
    }

    /// One request in HTTP/1.0, whose answer is never chunked.
    fn exchange(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        let (status, _, body) = self.exchange_with_head(line, headers, body);
        (status, body)
    }

    /// Passes a request on, and gives the answer with the headers that a state backend reads.
    fn forward(&self, request: &Request) -> Response {
        let query = request.query.as_ref().map(|query| format!("?{query}")).unwrap_or_default();
        let headers = request.headers.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let headers: Vec<_> = headers.filter(|(name, _)| *name != "content-length").collect();
        let (status, head, body) = self.exchange_with_head(&(request.line() + &query), &headers, &request.body);
        let headers = head.lines().filter_map(|line| line.split_once(": "));
        let kept = headers.filter(|(name, _)| ["date", "etag", "last-modified"].contains(&&*name.to_lowercase()));
        kept.fold(Response::new(status, body), |response, (name, value)| response.header(name, value))
    }

    fn exchange_with_head(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String, String) {
        let mut head: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        if !headers.iter().any(|(name, _)| *name == "host") {
            head += &format!("host: 127.0.0.1:{}\r\n", self.port);
        }
        let request = format!("{line} HTTP/1.0\r\n{head}content-length: {}\r\n\r\n{body}", body.len());
        let answer = || -> io::Result<String> {
            let (mut server, mut answer) = (TcpStream::connect((Ipv4Addr::LOCALHOST, self.port))?, String::new());
            server.write_all(request.as_bytes())?;
            server.read_to_string(&mut answer).map(|_| answer)
        };
        let answer = answer().expect("an answer from the server");
        let status = answer.split(' ').nth(1).and_then(|status| status.parse().ok());
        let (status, (head, body)) = status.zip(answer.split_once("\r\n\r\n")).expect("an answer in HTTP");
        (status, head.to_owned(), body.to_owned())
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        // Left to the watchdog, which would otherwise signal a process id that is no longer the server's.
        self.process.close_stdin();
        self.process.finish();
    }
}
