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
    LazyLock::new(|| Arc::new(curves::added_to(crypto::ring::default_provider())));

/// A machine with no authorities has an empty store, and trusts no server.
static SYSTEM_AUTHORITIES: LazyLock<Arc<Authorities>> =
    LazyLock::new(|| Arc::new(Authorities::usable_among(rustls_native_certs::load_native_certs().certs)));

/// The cryptography that all of the host's TLS uses.
pub fn crypto() -> Arc<CryptoProvider> {
    CRYPTO.clone()
}

/// Certificates, in the order in which their PEM text has them.
pub type Certificates = Vec<CertificateDer<'static>>;

/// Which servers a client accepts.
pub enum Trust {
    /// Those that one of the system's authorities signed.
    System,
    /// Those that one of these authorities signed, and those that have one of these very certificates.
    Only(Certificates),
    /// The same, whatever name their certificate has.
    SignedBy(Certificates),
    /// Any, for when the user asks to skip verification.
    Anyone,
}

/// The settings of a client, which presents `identity` if it has one.
pub fn config(
    trust: Trust,
    identity: Option<(Certificates, PrivateKeyDer<'static>)>,
) -> Result<ClientConfig, Diagnostic> {
    let unusable = |error| Diagnostic::error(format!("the TLS settings are unusable: {error}")).code(codes::INVALID);
    let given = |certificates| Authorities::new(certificates).map(Arc::new).map_err(unusable);
    let verifier = match trust {
        Trust::System => Verifier { authorities: Some(SYSTEM_AUTHORITIES.clone()), checks_name: true },
        Trust::Only(certificates) => Verifier { authorities: Some(given(certificates)?), checks_name: true },
        Trust::SignedBy(certificates) => Verifier { authorities: Some(given(certificates)?), checks_name: false },
        Trust::Anyone => Verifier { authorities: None, checks_name: false },
    };
    let builder = ClientConfig::builder_with_provider(CRYPTO.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity {
        Some((chain, key)) => {
            let identity = certified_key(chain, key).map_err(unusable)?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        None => builder.with_no_client_auth(),
    })
}

/// rustls would compare the key with the certificate too, but cannot read one of X.509 version 1.
fn certified_key(chain: Certificates, key: PrivateKeyDer<'static>) -> Result<CertifiedKey, rustls::Error> {
    let key = match curves::p521_signing_key(&key) {
        Some(key) => key,
        None => CRYPTO.key_provider.load_private_key(key)?,
    };
    let certified = chain.first().and_then(verifier::public_key_of);
    if certified.zip(key.public_key()).is_some_and(|(certified, own)| certified != own) {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(CertifiedKey::new(chain, key))
}

/// The certificates in PEM text, if it has any and all are well formed.
pub fn certificates(pem: &[u8]) -> Option<Certificates> {
    let all: Certificates = CertificateDer::pem_slice_iter(pem).collect::<Result<_, _>>().ok()?;
    (!all.is_empty()).then_some(all)
}

/// The first unencrypted private key in PEM text.
pub fn private_key(pem: &[u8]) -> Option<PrivateKeyDer<'static>> {
    PrivateKeyDer::from_pem_slice(pem).ok()
}
