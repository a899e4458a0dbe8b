//! The checksums that every resource and data source of this provider exports.

use base64::prelude::*;
use bulkhead_sdk::prelude::*;
use md5::Md5;
use sha1::{Digest, Sha1};
use sha2::{Sha256, Sha512};

#[derive(Schema)]
pub(crate) struct Checksums {
    /// The SHA-1 of the contents, in hex.
    id: String,
    /// The MD5 of the contents, in hex.
    content_md5: String,
    /// The SHA-1 of the contents, in hex.
    content_sha1: String,
    /// The SHA-256 of the contents, in hex.
    content_sha256: String,
    /// The SHA-256 of the contents, in base64.
    content_base64sha256: String,
    /// The SHA-512 of the contents, in hex.
    content_sha512: String,
    /// The SHA-512 of the contents, in base64.
    content_base64sha512: String,
}

impl Checksums {
    /// Computes every checksum of `contents`.
    pub(crate) fn of(contents: &[u8]) -> Self {
        let sha1 = hex::encode(Sha1::digest(contents));
        let sha256 = Sha256::digest(contents);
        let sha512 = Sha512::digest(contents);
        Self {
            id: sha1.clone(),
            content_md5: hex::encode(Md5::digest(contents)),
            content_sha1: sha1,
            content_sha256: hex::encode(sha256),
            content_base64sha256: BASE64_STANDARD.encode(sha256),
            content_sha512: hex::encode(sha512),
            content_base64sha512: BASE64_STANDARD.encode(sha512),
        }
    }

    /// Returns whether these are the checksums of `contents`.
    pub(crate) fn matches(&self, contents: &[u8]) -> bool {
        self.id == hex::encode(Sha1::digest(contents))
    }

    /// Returns the checksums to keep in the state, or `None` if `contents` has changed.
    pub(crate) fn refresh(self, contents: &[u8]) -> Option<Self> {
        if !self.matches(contents) {
            return None;
        }
        // State from an old version of HashiCorp's provider has only the id.
        if self.content_sha1.is_empty() {
            return Some(Self::of(contents));
        }
        Some(self)
    }
}
