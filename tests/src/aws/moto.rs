//! moto, which imitates SQS, S3, IAM and the rest in memory.

use std::sync::OnceLock;

use super::{AwsKey, Daemon};
use crate::required_path;

/// A moto server, which stops when this is dropped. It accepts any key until [told otherwise](Self::check_signatures).
pub struct Moto(Daemon);

impl Moto {
    /// A server for one test alone.
    pub fn start() -> Self {
        Self(Daemon::start(&required_path("BULKHEAD_TEST_MOTO"), "Running on", |command, port| {
            command.args(["--host", "127.0.0.1", "--port", &port.to_string()]);
        }))
    }

    /// The server that the tests of one binary share. Keep apart on it by name, or with [`Sqs`](crate::Sqs).
    pub fn shared() -> &'static Self {
        static SHARED: OnceLock<Moto> = OnceLock::new();
        SHARED.get_or_init(Self::start)
    }

    /// Its address, for every service.
    pub fn url(&self) -> String {
        self.0.url()
    }

    /// Its answer to a request that a proxy has received.
    pub fn forward(&self, request: &crate::Request) -> crate::Response {
        self.0.forward(request)
    }

    /// The status and body with which a service such as `s3` answers a request such as `PUT /bucket`.
    pub fn send(&self, service: &str, region: &str, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        // moto tells the service and the region from the signature's scope.
        let scope = format!("AWS4-HMAC-SHA256 Credential=any/20200101/{region}/{service}/aws4_request");
        self.exchange(line, &[headers, &[("authorization", &scope)]].concat(), body)
    }

    /// From now on, checks each request's signature with botocore's signer, and its permissions. The
    /// key that it returns may do these `actions`, such as `sqs:*`. [`send`](Self::send) stops working.
    pub fn check_signatures(&self, actions: &str) -> AwsKey {
        let iam = |form: &str| {
            let headers = [("content-type", "application/x-www-form-urlencoded")];
            let (status, body) = self.send("iam", "us-east-1", "POST /", &headers, &format!("{form}&UserName=tester"));
            assert_eq!(status, 200, "{form}: {body}");
            body
        };
        let statement = format!(r#"{{"Effect":"Allow","Action":"{actions}","Resource":"*"}}"#);
        let policy = format!(r#"{{"Version":"2012-10-17","Statement":[{statement}]}}"#);
        iam("Action=CreateUser");
        iam(&format!("Action=PutUserPolicy&PolicyName=granted&PolicyDocument={policy}"));
        let created = iam("Action=CreateAccessKey");
        let element = |name| Some(created.split_once(&format!("<{name}>"))?.1.split_once('<')?.0.to_owned());
        let (id, secret) = element("AccessKeyId").zip(element("SecretAccessKey")).expect("a key");

        let (status, body) = self.exchange("POST /moto-api/reset-auth", &[("content-type", "text/plain")], "0");
        assert_eq!(status, 200, "{body}");
        AwsKey { id, secret }
    }

    pub(super) fn exchange(&self, line: &str, headers: &[(&str, &str)], body: &str) -> (u16, String) {
        self.0.exchange(line, headers, body)
    }
}
