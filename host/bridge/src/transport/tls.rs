//! Mutual TLS with Terraform, which tells us its certificate when it starts us.
//!
//! That certificate is a self-signed authority. webpki takes no authority as a leaf, so it is pinned by its bytes.

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_net::tls::{certificates, crypto};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::verify_tls13_signature;
use rustls::pki_types::{CertificateDer, UnixTime};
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
        verify_tls13_signature(message, certificate, signature, &crypto().signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        crypto().signature_verification_algorithms.supported_schemes()
    }
}
