//! MinIO, an S3 server that checks every signature.

use std::process::Command;

use super::{AwsKey, Daemon};
use crate::{Process, required_path};

const KEY_ID: &str = "tester";
const SECRET: &str = "minio-secret-canary";

/// A server with no buckets, in the region `us-east-1`. It stops when this is dropped.
pub struct Minio(Daemon);

impl Minio {
    /// Starts it.
    pub fn start() -> Self {
        Self(Daemon::start(&required_path("BULKHEAD_TEST_MINIO"), "API: http", |command, port| {
            command.args(["server", "--address", &format!("127.0.0.1:{port}"), "data"]);
            command.env("MINIO_ROOT_USER", KEY_ID).env("MINIO_ROOT_PASSWORD", SECRET);
            command.env("MINIO_UPDATE", "off").env("MINIO_BROWSER", "off");
        }))
    }

    /// Its address. Buckets go in the path.
    pub fn url(&self) -> String {
        self.0.url()
    }

    pub(crate) fn port(&self) -> u16 {
        self.0.port
    }

    /// Much quicker than [`send`](Self::send), but only for a bucket that is open to all.
    pub(crate) fn send_unsigned(&self, line: &str, body: &str) -> (u16, String) {
        self.0.exchange(line, &[], body)
    }

    /// The key that may do anything.
    pub fn key(&self) -> AwsKey {
        AwsKey { id: KEY_ID.to_owned(), secret: SECRET.to_owned() }
    }

    /// The status and body with which it answers a request, such as `PUT` `/bucket`, that curl has signed.
    pub fn send(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let mut curl = Command::new(required_path("BULKHEAD_TEST_CURL"));
        curl.env_clear().args(["--disable", "--silent", "--show-error", "--write-out", "\n%{http_code}"]);
        curl.args(["--aws-sigv4", "aws:amz:us-east-1:s3", "--user", &format!("{KEY_ID}:{SECRET}")]);
        curl.args(["--request", method, "--header", "content-type: application/octet-stream", "--data-raw", body]);
        let printed = Process::start(curl.arg(self.url() + path)).finish().exits(0).stdout;
        let (body, status) = printed.rsplit_once('\n').expect("a status after the body");
        (status.parse().expect("a status"), body.to_owned())
    }
}
