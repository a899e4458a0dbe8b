//! TLS settings for clients.

use std::sync::{Arc, LazyLock};

use bulkhead_model::Diagnostic;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
static CRYPTO: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

/// A machine with no authorities has an empty store, and trusts no server.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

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
    /// Those that one of these authorities signed.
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
    let unusable = |error| Diagnostic::error(format!("the TLS settings are unusable: {error}")).code("invalid");
    let builder = ClientConfig::builder_with_provider(CRYPTO.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(unusable)?;
    let store = |authorities: Certificates| {
        let mut roots = RootCertStore::empty();
        authorities.into_iter().try_for_each(|root| roots.add(root)).map(|()| roots).map_err(unusable)
    };
    let builder = match trust {
        Trust::System => builder.with_root_certificates(SYSTEM_ROOTS.clone()),
        Trust::Only(authorities) => builder.with_root_certificates(store(authorities)?),
        Trust::SignedBy(authorities) => {
            builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(Some(store(authorities)?))))
        }
        Trust::Anyone => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyName(None))),
    };
    match identity {
        Some((chain, key)) => builder.with_client_auth_cert(chain, key).map_err(unusable),
        None => Ok(builder.with_no_client_auth()),
    }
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

/// Skips the check of who the server is, but not of the handshake, nor of the authority if any are given.
#[derive(Debug)]
struct AnyName(Option<RootCertStore>);

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        intermediates: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.0 {
            let (certificate, algorithms) = (certificate.try_into()?, CRYPTO.signature_verification_algorithms.all);
            verify_server_cert_signed_by_trust_anchor(&certificate, roots, intermediates, now, algorithms)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signature, &CRYPTO.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        CRYPTO.signature_verification_algorithms.supported_schemes()
    }
}
