//! Mutual TLS with Terraform, which tells us its certificate when it starts us.
//!
//! That certificate is a self-signed authority with a P-521 key. webpki takes no authority as a
//! leaf and ring has no P-521, so it is pinned by its bytes, and the curve comes from another crate.

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_net::tls::{certificates, crypto};
use p521::ecdsa::signature::Verifier;
use p521::ecdsa::{Signature, VerifyingKey};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm, UnixTime, alg_id,
};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

/// Accepts the client that has the key of this certificate, and no other. Also gives our own.
pub(super) fn acceptor(client_pem: &str) -> Result<(TlsAcceptor, CertificateDer<'static>), Diagnostic> {
    let client = certificates(client_pem.as_bytes()).and_then(|all| all.into_iter().next());
    let client = client.ok_or_else(|| Diagnostic::error("PLUGIN_CLIENT_CERT is not a certificate in PEM form"))?;
    let build = || -> Result<_, Box<dyn std::error::Error>> {
        let own = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
        let certificate = own.cert.der().clone();
        let mut config = ServerConfig::builder_with_provider(crypto())
            .with_protocol_versions(&[&rustls::version::TLS13])?
            .with_client_cert_verifier(Arc::new(Pinned(client)))
            .with_single_cert(vec![certificate.clone()], own.signing_key.into())?;
        config.alpn_protocols = vec![b"h2".into()];
        Ok((Arc::new(config).into(), certificate))
    };
    build().map_err(|error| Diagnostic::error(format!("cannot set up TLS: {error}")))
}

#[derive(Debug)]
struct Pinned(CertificateDer<'static>);

impl ClientCertVerifier for Pinned {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if *leaf == self.0 { Ok(ClientCertVerified::assertion()) } else { Err(CertificateError::UnknownIssuer.into()) }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("only TLS 1.3 is offered".into()))
    }

    /// The certificate is no secret. This is what shows that the client has its key.
    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = match signature.scheme {
            SignatureScheme::ECDSA_NISTP521_SHA512 => P521_ONLY,
            _ => crypto().signature_verification_algorithms,
        };
        verify_tls13_signature(message, certificate, signature, &algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        [P521_ONLY, crypto().signature_verification_algorithms].iter().flat_map(|it| it.supported_schemes()).collect()
    }
}

const P521_ONLY: WebPkiSupportedAlgorithms =
    WebPkiSupportedAlgorithms { all: &[&P521], mapping: &[(SignatureScheme::ECDSA_NISTP521_SHA512, &[&P521])] };

#[derive(Debug)]
struct P521;

impl SignatureVerificationAlgorithm for P521 {
    fn verify_signature(&self, key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let verify = || VerifyingKey::from_sec1_bytes(key)?.verify(message, &Signature::from_der(signature)?);
        verify().map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_SHA512
    }
}
