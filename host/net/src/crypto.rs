//! The hashes and signatures that the reqsign library needs to sign requests. They come from ring, which TLS
//! already uses.

use reqsign_core::crypto::CryptoProvider;
use reqsign_core::{Error, Result};
use ring::{digest, hmac};

#[derive(Debug)]
pub(crate) struct Ring;

fn to_array<const N: usize>(output: impl AsRef<[u8]>) -> Result<[u8; N]> {
    output.as_ref().try_into().map_err(|_| Error::unexpected("a digest has the wrong length"))
}

impl CryptoProvider for Ring {
    fn sha1(&self, input: &[u8]) -> Result<[u8; 20]> {
        to_array(digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, input))
    }

    fn sha256(&self, input: &[u8]) -> Result<[u8; 32]> {
        to_array(digest::digest(&digest::SHA256, input))
    }

    fn hmac_sha1(&self, key: &[u8], input: &[u8]) -> Result<[u8; 20]> {
        to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY, key), input))
    }

    fn hmac_sha256(&self, key: &[u8], input: &[u8]) -> Result<[u8; 32]> {
        to_array(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), input))
    }
}
