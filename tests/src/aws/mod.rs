//! Stand-ins for AWS on loopback: moto, which imitates most services, and MinIO, a real S3 server.

mod minio;
mod moto;
mod sqs;

use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

pub use self::minio::Minio;
pub use self::moto::Moto;
pub use self::sqs::{Sqs, SqsCall};
use crate::Process;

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
struct Daemon {
    process: Process,
    port: u16,
    _home: TempDir,
}

impl Daemon {
    /// Starts `program` as `configure` sets it up for a free port, and waits until it prints `ready`.
    fn start(program: &Path, ready: &str, configure: impl FnOnce(&mut Command, u16)) -> Self {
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
