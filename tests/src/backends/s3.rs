//! A key of its own in a bucket on MinIO, which checks the signature of every request that has one.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use serde_json::json;

use super::{Expiry, Place};
use crate::{Minio, Relay};

const LEASE: Duration = Duration::from_secs(4);

/// Its bucket is open to all, so that a test can look at it often without signing.
static SERVER: LazyLock<Minio> = LazyLock::new(|| {
    let minio = Minio::start();
    let resources = ["arn:aws:s3:::states", "arn:aws:s3:::states/*"];
    let open = json!({ "Effect": "Allow", "Principal": "*", "Action": "s3:*", "Resource": resources });
    let policy = json!({ "Version": "2012-10-17", "Statement": [open] }).to_string();
    for (path, body) in [("/states", ""), ("/states?policy=", &policy)] {
        let (status, answer) = minio.send("PUT", path, body);
        assert!(status < 300, "{path}: {answer}");
    }
    minio
});

/// A place for the `s3` backend.
pub struct S3Place {
    key: String,
    relay: Relay,
}

impl S3Place {
    /// The server that all places share.
    pub fn server() -> &'static Minio {
        &SERVER
    }

    /// A `backend` block with these `settings`, for the stand-in for all of AWS at `url`.
    pub fn block_for(url: &str, settings: &str) -> String {
        format!(
            r#"backend "s3" {{
  region                      = "us-east-1"
  endpoints                   = {{ s3 = "{url}", dynamodb = "{url}", sts = "{url}", iam = "{url}" }}
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true
  {settings}
}}"#
        )
    }

    /// The path in requests for the state's key with this suffix, such as `.tflock`.
    pub fn path(&self, suffix: &str) -> String {
        format!("/states/{}{suffix}", self.key)
    }

    /// The object at the state's key with this suffix.
    pub fn get(&self, suffix: &str) -> Option<String> {
        let (status, body) = SERVER.send_unsigned(&format!("GET {}", self.path(suffix)), "");
        assert!(matches!(status, 200 | 404), "{body}");
        (status == 200).then_some(body)
    }

    /// Writes that object, or deletes it.
    pub fn set(&self, suffix: &str, body: Option<&str>) {
        let line = format!("{} {}", if body.is_some() { "PUT" } else { "DELETE" }, self.path(suffix));
        let (status, answer) = SERVER.send_unsigned(&line, body.unwrap_or_default());
        assert!(status < 300, "{line}: {answer}");
    }

    /// How many objects have keys that start with the state's.
    pub fn objects(&self) -> usize {
        let (status, listing) = SERVER.send_unsigned(&format!("GET /states?list-type=2&prefix={}", self.key), "");
        assert_eq!(status, 200, "{listing}");
        listing.matches("<Key>").count()
    }
}

impl Place for S3Place {
    fn fresh() -> Self {
        static MADE: AtomicUsize = AtomicUsize::new(0);
        let key = format!("{}/terraform.tfstate", MADE.fetch_add(1, Ordering::Relaxed));
        Self { key, relay: Relay::to(SERVER.port()) }
    }

    fn block(&self) -> String {
        let settings = format!("bucket = \"states\"\nkey = {:?}\nuse_lockfile = true\nuse_path_style = true", self.key);
        Self::block_for(&format!("http://127.0.0.1:{}", self.relay.port()), &settings)
    }

    fn variables(&self) -> Vec<(String, String)> {
        let key = SERVER.key();
        let variables = [
            ("AWS_ACCESS_KEY_ID", key.id),
            ("AWS_SECRET_ACCESS_KEY", key.secret),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
            ("BULKHEAD_LEASE", format!("{}s", LEASE.as_secs())),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    fn expiry(&self) -> Expiry {
        Expiry::Lease(LEASE)
    }

    fn relay(&self) -> Option<&Relay> {
        Some(&self.relay)
    }

    fn is_locked(&self) -> bool {
        self.get(".tflock").is_some()
    }

    fn stored(&self) -> Option<Vec<u8>> {
        self.get("").filter(|state| !state.is_empty()).map(String::into_bytes)
    }

    fn store(&self, state: Option<&[u8]>) {
        self.set("", state.map(String::from_utf8_lossy).as_deref());
    }
}
