//! The headers that carry the settings for encryption, the ACL and tags with each request for an object.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bulkhead_model::Diagnostic;
use http::{HeaderMap, HeaderValue};
use md5::{Digest, Md5};

use super::endpoint::uri_encode;
use super::settings::is_enabled;
use crate::BackendSetup;

const CUSTOMER_KEY_VARIABLE: &str = "AWS_SSE_CUSTOMER_KEY";
const CUSTOMER_KEY_BYTES: usize = 32;

/// The headers of the requests for one kind of object.
#[derive(Default)]
pub(super) struct ObjectHeaders {
    pub(super) for_reads: HeaderMap,
    pub(super) for_writes: HeaderMap,
}

impl ObjectHeaders {
    /// Returns the headers for objects that get the tags in the setting named `tags_setting`.
    pub(super) fn new(setup: &BackendSetup<'_>, tags_setting: &str) -> Result<Self, Diagnostic> {
        let mut headers = Self::default();
        if is_enabled(setup, "encrypt") {
            headers.add_encryption(setup)?;
        } else {
            refuse_unused_key(setup)?;
        }
        if let Some(acl) = setup.string("acl") {
            headers.for_writes.insert("x-amz-acl", header_value("acl", acl)?);
        }
        let tags = encoded_tags(setup, tags_setting);
        if !tags.is_empty() {
            headers.for_writes.insert("x-amz-tagging", header_value(tags_setting, &tags.join("&"))?);
        }
        Ok(headers)
    }

    fn add_encryption(&mut self, setup: &BackendSetup<'_>) -> Result<(), Diagnostic> {
        let kms_key_id = setup.string("kms_key_id");
        let customer_key = setup.string("sse_customer_key").or(setup.env_var(CUSTOMER_KEY_VARIABLE));
        match (kms_key_id, customer_key) {
            (None, None) => {
                self.for_writes.insert("x-amz-server-side-encryption", HeaderValue::from_static("AES256"));
            }
            (Some(kms_key_id), None) => {
                let kms_key_id = header_value("kms_key_id", kms_key_id)?;
                self.for_writes.insert("x-amz-server-side-encryption", HeaderValue::from_static("aws:kms"));
                self.for_writes.insert("x-amz-server-side-encryption-aws-kms-key-id", kms_key_id);
            }
            (None, Some(customer_key)) => {
                self.for_reads = customer_key_headers(customer_key)?;
                self.for_writes = self.for_reads.clone();
            }
            (Some(_), Some(_)) => {
                return Err(Diagnostic::error("`kms_key_id` cannot be used with a customer-provided key")
                    .hint("remove it, or `sse_customer_key` and AWS_SSE_CUSTOMER_KEY"));
            }
        }
        Ok(())
    }
}

/// Fails if a key is set although `encrypt` is not. Terraform ignores such a key, but the user would expect neither
/// that nor that the key is used.
fn refuse_unused_key(setup: &BackendSetup<'_>) -> Result<(), Diagnostic> {
    let source = if setup.string("kms_key_id").is_some() {
        "kms_key_id"
    } else if setup.string("sse_customer_key").is_some() {
        "sse_customer_key"
    } else if setup.env_var(CUSTOMER_KEY_VARIABLE).is_some() {
        CUSTOMER_KEY_VARIABLE
    } else {
        return Ok(());
    };
    Err(Diagnostic::error(format!("`{source}` has no effect without `encrypt = true`"))
        .hint("set that, or remove the key"))
}

fn customer_key_headers(key_in_base64: &str) -> Result<HeaderMap, Diagnostic> {
    let key = match BASE64_STANDARD.decode(key_in_base64) {
        Ok(key) if key.len() == CUSTOMER_KEY_BYTES => key,
        _ => return Err(Diagnostic::error("`sse_customer_key` or AWS_SSE_CUSTOMER_KEY must be 32 bytes in base64")),
    };
    let key_digest = BASE64_STANDARD.encode(Md5::digest(key));
    let mut headers = HeaderMap::new();
    for (name, value) in [
        ("x-amz-server-side-encryption-customer-algorithm", "AES256"),
        ("x-amz-server-side-encryption-customer-key", key_in_base64),
        ("x-amz-server-side-encryption-customer-key-md5", &key_digest),
    ] {
        headers.insert(name, header_value("sse_customer_key", value)?);
    }
    Ok(headers)
}

/// Returns the tags in a setting, each as a percent-encoded `name=value`.
fn encoded_tags(setup: &BackendSetup<'_>, tags_setting: &str) -> Vec<String> {
    let Some(tags) = setup.settings.field(tags_setting).fields() else { return Vec::new() };
    let mut encoded = Vec::new();
    for (name, value) in tags {
        if let Some(value) = value.as_str() {
            encoded.push(format!("{}={}", uri_encode(name), uri_encode(value)));
        }
    }
    encoded
}

/// Converts `value` to a header's value. `setting` is the setting that it comes from, for the error.
fn header_value(setting: &str, value: &str) -> Result<HeaderValue, Diagnostic> {
    match HeaderValue::from_str(value) {
        Ok(header) if value.is_ascii() => Ok(header),
        _ => Err(Diagnostic::error(format!("`{setting}` has characters that cannot be sent"))),
    }
}
