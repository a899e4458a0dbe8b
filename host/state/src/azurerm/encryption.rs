//! The headers that make the blob service encrypt with the user's own key, or with an encryption scope.

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::Diagnostic;
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use crate::BackendSetup;

const CUSTOMER_KEY_BYTES: usize = 32;

#[derive(Default)]
pub(super) struct EncryptionHeaders {
    /// The headers of requests that read a blob's content or metadata.
    pub(super) for_reads: HeaderMap,
    /// The headers of requests that write a blob's content or metadata, or take a snapshot.
    pub(super) for_writes: HeaderMap,
}

impl EncryptionHeaders {
    pub(super) fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        match (setup.string("customer_provided_key"), setup.string("encryption_scope")) {
            (None, None) => Ok(Self::default()),
            (Some(key), None) => Self::for_customer_key(key),
            (None, Some(scope)) => Self::for_scope(scope),
            (Some(_), Some(_)) => {
                Err(Diagnostic::error("`customer_provided_key` and `encryption_scope` cannot both be set")
                    .hint("also check ARM_CUSTOMER_PROVIDED_KEY and ARM_ENCRYPTION_SCOPE"))
            }
        }
    }

    fn for_customer_key(key_in_base64: &str) -> Result<Self, Diagnostic> {
        let key = match BASE64_STANDARD.decode(key_in_base64.trim()) {
            Ok(key) if key.len() == CUSTOMER_KEY_BYTES => key,
            _ => {
                let summary = "`customer_provided_key` or ARM_CUSTOMER_PROVIDED_KEY must be 32 bytes in base64";
                return Err(Diagnostic::error(summary));
            }
        };
        let mut headers = HeaderMap::new();
        headers.insert("x-ms-encryption-algorithm", HeaderValue::from_static("AES256"));
        headers.insert("x-ms-encryption-key", sensitive_base64(&key));
        headers.insert("x-ms-encryption-key-sha256", sensitive_base64(&Sha256::digest(&key)));
        Ok(Self { for_reads: headers.clone(), for_writes: headers })
    }

    fn for_scope(scope: &str) -> Result<Self, Diagnostic> {
        let Ok(value) = scope.parse() else {
            return Err(Diagnostic::error(format!("{scope:?} is not the name of an encryption scope")));
        };
        let mut headers = Self::default();
        headers.for_writes.insert("x-ms-encryption-scope", value);
        Ok(headers)
    }
}

/// Returns `bytes` in base64, as a header's value that is marked as sensitive.
fn sensitive_base64(bytes: &[u8]) -> HeaderValue {
    let mut value = HeaderValue::try_from(BASE64_STANDARD.encode(bytes)).expect("base64 is valid in a header");
    value.set_sensitive(true);
    value
}
