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
        self.send_to("s3", "application/octet-stream", method, path, body)
    }

    /// The variables for a temporary key that may do only what an IAM `policy` allows.
    pub fn variables_limited_to(&self, policy: &str) -> Vec<(&'static str, String)> {
        let policy: String = policy.bytes().map(|byte| format!("%{byte:02X}")).collect();
        let form = format!("Action=AssumeRole&Version=2011-06-15&Policy={policy}");
        let (status, answer) = self.send_to("sts", "application/x-www-form-urlencoded", "POST", "/", &form);
        assert_eq!(status, 200, "{answer}");
        let element = |name| answer.split(&format!("<{name}>")).nth(1).and_then(|rest| rest.split('<').next());
        let variables = [
            ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
            ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
            ("AWS_SESSION_TOKEN", "SessionToken"),
        ];
        variables.map(|(variable, name)| (variable, element(name).expect("a key").to_owned())).into()
    }

    fn send_to(&self, service: &str, content_type: &str, method: &str, path: &str, body: &str) -> (u16, String) {
        let mut curl = Command::new(required_path("BULKHEAD_TEST_CURL"));
        curl.env_clear().args(["--disable", "--silent", "--show-error", "--write-out", "\n%{http_code}"]);
        curl.args(["--aws-sigv4", &format!("aws:amz:us-east-1:{service}"), "--user", &format!("{KEY_ID}:{SECRET}")]);
        curl.args(["--request", method, "--header", &format!("content-type: {content_type}"), "--data-raw", body]);
        let printed = Process::start(curl.arg(self.url() + path)).finish().exits(0).stdout;
        let (body, status) = printed.rsplit_once('\n').expect("a status after the body");
        (status.parse().expect("a status"), body.to_owned())
    }
}
