//! Mutual TLS with Terraform, which passes its certificate to a plugin in an environment variable.
//!
//! That certificate is a self-signed authority. rustls's usual verifier refuses an authority as a client's own
//! certificate, so this module compares the bytes of the certificate instead.

use std::sync::Arc;

use bulkhead_model::Diagnostic;
use bulkhead_net::tls::{certificates, crypto};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::verify_tls13_signature;
use rustls::pki_types::{CertificateDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{CertificateError, DigitallySignedStruct, DistinguishedName, Error, ServerConfig, SignatureScheme};
use tokio_rustls::TlsAcceptor;

/// Returns an acceptor that admits only the client which has the key of the certificate `client_pem`, and the new
/// certificate that this acceptor presents.
pub(super) fn acceptor(client_pem: &str) -> Result<(TlsAcceptor, CertificateDer<'static>), Diagnostic> {
    let client_certificates = certificates(client_pem.as_bytes()).unwrap_or_default();
    let Some(client_certificate) = client_certificates.into_iter().next() else {
        return Err(Diagnostic::error("PLUGIN_CLIENT_CERT is not a certificate in PEM form"));
    };
    build_acceptor(client_certificate).map_err(|error| Diagnostic::error(format!("cannot set up TLS: {error}")))
}

fn build_acceptor(
    client_certificate: CertificateDer<'static>,
) -> Result<(TlsAcceptor, CertificateDer<'static>), Box<dyn std::error::Error>> {
    let generated = rcgen::generate_simple_self_signed(["localhost".to_owned()])?;
    let server_certificate = generated.cert.der().clone();
    let mut config = ServerConfig::builder_with_provider(crypto())
        .with_protocol_versions(&[&rustls::version::TLS13])?
        .with_client_cert_verifier(Arc::new(PinnedClientVerifier { certificate: client_certificate }))
        .with_single_cert(vec![server_certificate.clone()], generated.signing_key.into())?;
    config.alpn_protocols = vec![b"h2".into()];
    Ok((TlsAcceptor::from(Arc::new(config)), server_certificate))
}

/// A verifier that accepts exactly one client certificate.
#[derive(Debug)]
struct PinnedClientVerifier {
    certificate: CertificateDer<'static>,
}

impl ClientCertVerifier for PinnedClientVerifier {
    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        leaf: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        if *leaf == self.certificate {
            Ok(ClientCertVerified::assertion())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(Error::General("only TLS 1.3 is offered".into()))
    }

    /// Checks that the client has the key of its certificate. The certificate alone proves nothing, since it is no
    /// secret.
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
