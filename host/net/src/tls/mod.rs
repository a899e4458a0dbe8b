//! TLS settings for clients. They accept the certificates that Go's clients do, where rustls alone would not.

mod curves;
mod hint;
mod verifier;

use std::sync::{Arc, LazyLock};

use bulkhead_model::{Diagnostic, codes};
pub use hint::certificate_hint;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys};
use verifier::{Authorities, Verifier};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
static CRYPTO: LazyLock<Arc<CryptoProvider>> =
    LazyLock::new(|| Arc::new(curves::with_missing_algorithms(crypto::ring::default_provider())));

/// The certificate authorities of this machine. If it has none, no server is trusted.
static SYSTEM_AUTHORITIES: LazyLock<Arc<Authorities>> =
    LazyLock::new(|| Arc::new(Authorities::ignoring_unreadable(rustls_native_certs::load_native_certs().certs)));

/// Returns the cryptography that all of the host's TLS uses.
pub fn crypto() -> Arc<CryptoProvider> {
    CRYPTO.clone()
}

/// Returns the certificates of this machine's authorities.
pub fn system_authorities() -> &'static Certificates {
    SYSTEM_AUTHORITIES.certificates()
}

/// Certificates, in the order in which their PEM text has them.
pub type Certificates = Vec<CertificateDer<'static>>;

/// The servers that a client accepts.
pub enum Trust {
    /// Servers whose certificate was signed by one of the system's authorities.
    System,
    /// Servers whose certificate is one of these, or was signed by one of these.
    Only(Certificates),
    /// The servers that [`Only`](Self::Only) accepts, without a check of the host name in their certificate.
    SignedBy(Certificates),
    /// Every server. This is for a user who asks to skip verification.
    Anyone,
}

/// Returns the TLS settings of a client. `identity` is the client's own certificate chain and key, if it has them.
pub fn config(
    trust: Trust,
    identity: Option<(Certificates, PrivateKeyDer<'static>)>,
) -> Result<ClientConfig, Diagnostic> {
    build_config(trust, identity)
        .map_err(|error| Diagnostic::error(format!("the TLS settings are unusable: {error}")).code(codes::INVALID))
}

fn build_config(
    trust: Trust,
    identity: Option<(Certificates, PrivateKeyDer<'static>)>,
) -> Result<ClientConfig, rustls::Error> {
    let checks_name = matches!(trust, Trust::System | Trust::Only(_));
    let authorities = match trust {
        Trust::System => Some(SYSTEM_AUTHORITIES.clone()),
        Trust::Only(certificates) | Trust::SignedBy(certificates) => Some(Arc::new(Authorities::new(certificates)?)),
        Trust::Anyone => None,
    };
    let builder = ClientConfig::builder_with_provider(CRYPTO.clone())
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { authorities, checks_name }));
    let Some((chain, key)) = identity else {
        return Ok(builder.with_no_client_auth());
    };
    let resolver = SingleCertAndKey::from(certified_key(chain, key)?);
    Ok(builder.with_client_cert_resolver(Arc::new(resolver)))
}

/// Pairs a client's certificate chain with its key, and fails if the two do not match.
///
/// rustls has such a check too, but it cannot read a certificate of X.509 version 1.
fn certified_key(chain: Certificates, key: PrivateKeyDer<'static>) -> Result<CertifiedKey, rustls::Error> {
    let key = match curves::p521_signing_key(&key) {
        Some(key) => key,
        None => CRYPTO.key_provider.load_private_key(key)?,
    };
    if let Some(key_in_certificate) = chain.first().and_then(verifier::public_key_of)
        && let Some(public_key) = key.public_key()
        && key_in_certificate != public_key
    {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// Returns the certificates in PEM text, if it has any and all of them are well formed.
pub fn certificates(pem: &[u8]) -> Option<Certificates> {
    let certificates: Certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    if certificates.is_empty() { None } else { Some(certificates) }
}

/// Returns the first unencrypted private key in PEM text.
pub fn private_key(pem: &[u8]) -> Option<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem).ok()
}
