//! The headers that have the blob service encrypt with a key or a scope of the user's choice.

use base64::prelude::{BASE64_STANDARD, Engine};
use bulkhead_model::Diagnostic;
use http::{HeaderMap, HeaderValue};
use sha2::{Digest, Sha256};

use crate::BackendSetup;

#[derive(Default)]
pub(super) struct Encryption {
    /// For requests that read a blob's content or metadata.
    pub(super) reading: HeaderMap,
    /// For those that write either, or take a snapshot.
    pub(super) writing: HeaderMap,
}

impl Encryption {
    pub(super) fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let mut encryption = Self::default();
        match (setup.text("customer_provided_key"), setup.text("encryption_scope")) {
            (None, None) => {}
            (Some(text), None) => {
                let key = BASE64_STANDARD.decode(text.trim()).ok().filter(|key| key.len() == 32).ok_or_else(|| {
                    Diagnostic::error("`customer_provided_key` or ARM_CUSTOMER_PROVIDED_KEY must be 32 bytes in base64")
                })?;
                encryption.reading.insert("x-ms-encryption-algorithm", HeaderValue::from_static("AES256"));
                encryption.reading.insert("x-ms-encryption-key", in_base64(&key));
                encryption.reading.insert("x-ms-encryption-key-sha256", in_base64(&Sha256::digest(&key)));
                encryption.writing = encryption.reading.clone();
            }
            (None, Some(scope)) => {
                let invalid = |_| Diagnostic::error(format!("{scope:?} is not the name of an encryption scope"));
                encryption.writing.insert("x-ms-encryption-scope", scope.parse().map_err(invalid)?);
            }
            (Some(_), Some(_)) => {
                return Err(Diagnostic::error("`customer_provided_key` and `encryption_scope` cannot both be set")
                    .hint("also check ARM_CUSTOMER_PROVIDED_KEY and ARM_ENCRYPTION_SCOPE"));
            }
        }
        Ok(encryption)
    }
}

fn in_base64(bytes: &[u8]) -> HeaderValue {
    let mut value = HeaderValue::try_from(BASE64_STANDARD.encode(bytes)).expect("base64 is fit for a header");
    value.set_sensitive(true);
    value
}
