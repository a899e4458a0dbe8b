//! A private certificate authority, for servers and clients that no system trusts.

use std::net::TcpStream;
use std::sync::Arc;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::pki_types::PrivateKeyDer;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig, ServerConnection, StreamOwned};

/// An authority with a new key.
pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// The TLS settings of a server.
#[derive(Clone)]
pub struct Tls(Arc<ServerConfig>);

impl Authority {
    /// Makes an authority.
    pub fn generate() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "a private authority");
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().expect("a key")).expect("a certificate"))
    }

    /// Its own certificate, in PEM.
    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A client's certificate and key, in PEM.
    pub fn client(&self) -> (String, String) {
        self.identity("client.test")
    }

    /// A certificate and key for this name or address, in PEM.
    pub(crate) fn identity(&self, name: &str) -> (String, String) {
        let (certificate, key) = self.issue(name);
        (certificate.pem(), key.serialize_pem())
    }

    /// Settings for a server with this name or address.
    pub fn server(&self, name: &str) -> Tls {
        self.settings(name, false)
    }

    /// The same, for one that lets in only this authority's clients.
    pub fn server_for_own_clients(&self, name: &str) -> Tls {
        self.settings(name, true)
    }

    fn issue(&self, name: &str) -> (Certificate, KeyPair) {
        let (params, key) = (CertificateParams::new([name.to_owned()]), KeyPair::generate().expect("a key"));
        (params.expect("a valid name").signed_by(&key, &self.0).expect("a certificate"), key)
    }

    fn settings(&self, name: &str, checks_clients: bool) -> Tls {
        #[allow(deprecated, reason = "ring is what the sandbox uses, so nothing more has to be built")]
        let crypto = Arc::new(rustls::crypto::ring::default_provider());
        let clients = if checks_clients {
            let mut roots = RootCertStore::empty();
            roots.add(self.0.der().clone()).expect("a valid root");
            WebPkiClientVerifier::builder_with_provider(roots.into(), crypto.clone()).build().expect("a verifier")
        } else {
            WebPkiClientVerifier::no_client_auth()
        };
        let (certificate, key) = self.issue(name);
        let builder = ServerConfig::builder_with_provider(crypto).with_safe_default_protocol_versions();
        let config = builder
            .expect("the default versions")
            .with_client_cert_verifier(clients)
            .with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        Tls(Arc::new(config.expect("a matching key")))
    }
}

impl Tls {
    pub(crate) fn accept(&self, socket: TcpStream) -> StreamOwned<ServerConnection, TcpStream> {
        StreamOwned::new(ServerConnection::new(Arc::clone(&self.0)).expect("valid settings"), socket)
    }
}
