//! From the backend's settings to the names of its objects, the headers that they are stored with,
//! and the HTTP client.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use bulkhead_net::retry::RetryPolicy;
use bulkhead_net::tls::{self, Trust};
use bulkhead_net::{Env, http_client};
use http::{HeaderMap, HeaderValue};
use md5::{Digest, Md5};

use super::endpoint::escape;
use crate::BackendSetup;
use crate::remote::Client;

const MAX_RETRIES: u32 = 100;

/// The settings, each with the variables that it falls back on.
#[derive(Clone, Copy)]
pub(super) struct Settings<'a>(pub(super) &'a BackendSetup<'a>);

/// What goes with requests for one sort of object.
#[derive(Clone, Default)]
pub(super) struct Storage {
    pub(super) reading: HeaderMap,
    pub(super) writing: HeaderMap,
}

impl<'a> Settings<'a> {
    pub(super) fn variable(self, name: &str) -> Option<&'a str> {
        self.0.env.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub(super) fn is_on(self, name: &str, variable: Option<&str>) -> bool {
        let by_variable = || Some(self.variable(variable?)?.eq_ignore_ascii_case("true"));
        self.0.settings.field(name).as_bool().or_else(by_variable).unwrap_or_default()
    }

    pub(super) fn strings(self, name: &str) -> Vec<String> {
        self.0.settings.field(name).children().filter_map(|(_, text)| text.as_str().map(Into::into)).collect()
    }

    pub(super) fn bucket(self) -> Result<&'a str, Diagnostic> {
        let name = self.0.text("bucket").unwrap_or_default();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._:".contains(c);
        if name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(is_plain)
            && !name.starts_with("arn:")
        {
            return Ok(name);
        }
        Err(Diagnostic::error(format!("{name:?} is not a bucket's name"))
            .hint("set `bucket` to the name alone, not a URL or ARN"))
    }

    /// The state's key in the selected workspace.
    pub(super) fn key(self) -> Result<String, Diagnostic> {
        // A URL cannot carry such parts unchanged, so they would name another object.
        let checked = |name: &str, path: &'a str| match path.split('/').any(|part| matches!(part, "" | "." | "..")) {
            false => Ok(path),
            true => Err(Diagnostic::error(format!("{path:?} is not a usable `{name}`"))
                .hint("it cannot be empty, start or end with `/`, or have `//`, `.` or `..` as a part")),
        };
        let key = checked("key", self.0.text("key").unwrap_or_default())?;
        let prefix = match self.0.settings.field("workspace_key_prefix").as_str().unwrap_or("env:") {
            "" => String::new(),
            prefix => format!("{}/", checked("workspace_key_prefix", prefix)?),
        };
        let workspace = self.0.workspace;
        Ok(if workspace.is_default() { key.into() } else { format!("{prefix}{}/{key}", workspace.as_str()) })
    }

    /// The environment, with those settings written into it that are read from there.
    pub(super) fn environment(self) -> Env {
        let variables = [
            ("HTTP_PROXY", self.0.text("http_proxy")),
            ("HTTPS_PROXY", self.0.text("https_proxy")),
            ("NO_PROXY", self.0.text("no_proxy")),
            ("AWS_SHARED_CREDENTIALS_FILE", self.0.text("shared_credentials_file")),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT", self.0.text("ec2_metadata_service_endpoint")),
            ("AWS_EC2_METADATA_SERVICE_ENDPOINT_MODE", self.0.text("ec2_metadata_service_endpoint_mode")),
            ("AWS_ENDPOINT_URL_STS", self.endpoint("sts").map(|(_, url)| url)),
        ];
        let set = variables.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into())));
        self.0.env.clone().into_iter().chain(set).collect()
    }

    /// A service's own address if one is given, after the name under which it is.
    pub(super) fn endpoint(self, service: &str) -> Option<(String, &'a str)> {
        let old = if service == "s3" { "endpoint".into() } else { format!("{service}_endpoint") };
        let nested = self.0.settings.field("endpoints").field(service).as_str().filter(|url| !url.is_empty());
        let settings = [(format!("`endpoints.{service}`"), nested), (format!("`{old}`"), self.0.text(&old))];
        let service = service.to_uppercase();
        let variables =
            [format!("AWS_ENDPOINT_URL_{service}"), format!("AWS_{service}_ENDPOINT"), "AWS_ENDPOINT_URL".into()];
        let variables = variables.map(|name| (name.clone(), self.variable(&name)));
        settings.into_iter().chain(variables).find_map(|(name, url)| Some((name, url?)))
    }

    pub(super) fn client(self, location: &str) -> Result<Client, Diagnostic> {
        let mut retries = RetryPolicy::STANDARD;
        if let Some(count) = self.0.settings.field("max_retries").as_number() {
            let count = count.to_i64().and_then(|count| count.try_into().ok()).filter(|count| *count <= MAX_RETRIES);
            let invalid = || Diagnostic::error(format!("`max_retries` must be a whole number from 0 to {MAX_RETRIES}"));
            retries = RetryPolicy { max_retries: count.ok_or_else(invalid)?, time_limit: Duration::MAX, ..retries };
        }
        // A store that compresses an object gives it another ETag, which no condition would match.
        let client = http_client(&self.environment(), tls::config(self.trust()?, None)?)?.no_gzip();
        Client::new(client, location.into(), retries)
    }

    fn trust(self) -> Result<Trust, Diagnostic> {
        if self.is_on("insecure", None) {
            return Ok(Trust::Anyone);
        }
        let Some(file) = self.0.text("custom_ca_bundle").or(self.variable("AWS_CA_BUNDLE")) else {
            return Ok(Trust::System);
        };
        let unusable = |why: String| {
            Diagnostic::error(format!("cannot use the certificates in {file:?}: {why}"))
                .hint("check `custom_ca_bundle` and AWS_CA_BUNDLE")
        };
        let in_home = file.strip_prefix("~/").zip(self.variable("HOME")).map(|(rest, home)| format!("{home}/{rest}"));
        let pem = std::fs::read(self.0.project.join(in_home.as_deref().unwrap_or(file)));
        let pem = pem.map_err(|error| unusable(error.to_string()))?;
        tls::certificates(&pem).map(Trust::Only).ok_or_else(|| unusable("it has none in PEM form".into()))
    }

    /// How objects are stored that get the tags in the setting `tags`.
    pub(super) fn storage(self, tags: &str) -> Result<Storage, Diagnostic> {
        let mut storage = self.encryption()?;
        if let Some(acl) = self.0.text("acl") {
            storage.writing.insert("x-amz-acl", header("acl", acl)?);
        }
        let pairs = self.0.settings.field(tags).fields().into_iter().flatten();
        let pairs: Vec<_> =
            pairs.filter_map(|(name, value)| Some(format!("{}={}", escape(name), escape(value.as_str()?)))).collect();
        if !pairs.is_empty() {
            storage.writing.insert("x-amz-tagging", header(tags, &pairs.join("&"))?);
        }
        Ok(storage)
    }

    fn encryption(self) -> Result<Storage, Diagnostic> {
        let mut storage = Storage::default();
        if !self.is_on("encrypt", None) {
            // Terraform passes over such a key. Neither that nor using it would be what the user expects.
            let setting = ["kms_key_id", "sse_customer_key"].into_iter().find(|key| self.0.text(key).is_some());
            return match setting.or(self.variable("AWS_SSE_CUSTOMER_KEY").map(|_| "AWS_SSE_CUSTOMER_KEY")) {
                Some(key) => Err(Diagnostic::error(format!("`{key}` has no effect without `encrypt = true`"))
                    .hint("set that, or remove the key")),
                None => Ok(storage),
            };
        }
        match (self.0.text("kms_key_id"), self.0.text("sse_customer_key").or(self.variable("AWS_SSE_CUSTOMER_KEY"))) {
            (None, None) => {
                _ = storage.writing.insert("x-amz-server-side-encryption", HeaderValue::from_static("AES256"))
            }
            (Some(id), None) => {
                storage.writing.insert("x-amz-server-side-encryption", HeaderValue::from_static("aws:kms"));
                storage.writing.insert("x-amz-server-side-encryption-aws-kms-key-id", header("kms_key_id", id)?);
            }
            (None, Some(text)) => {
                let key = BASE64_STANDARD.decode(text).ok().filter(|key| key.len() == 32).ok_or_else(|| {
                    Diagnostic::error("`sse_customer_key` or AWS_SSE_CUSTOMER_KEY must be 32 bytes in base64")
                })?;
                let headers = [
                    ("x-amz-server-side-encryption-customer-algorithm", "AES256"),
                    ("x-amz-server-side-encryption-customer-key", text),
                    ("x-amz-server-side-encryption-customer-key-md5", &BASE64_STANDARD.encode(Md5::digest(key))),
                ];
                for (name, value) in headers {
                    storage.reading.insert(name, header("sse_customer_key", value)?);
                }
                storage.writing = storage.reading.clone();
            }
            (Some(_), Some(_)) => {
                return Err(Diagnostic::error("`kms_key_id` cannot be used with a customer's key")
                    .hint("remove it, or `sse_customer_key` and AWS_SSE_CUSTOMER_KEY"));
            }
        }
        Ok(storage)
    }
}

fn header(setting: &str, value: &str) -> Result<HeaderValue, Diagnostic> {
    let header = HeaderValue::from_str(value).ok().filter(|_| value.is_ascii());
    header.ok_or_else(|| Diagnostic::error(format!("`{setting}` has characters that cannot be sent")))
}
