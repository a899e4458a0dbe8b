//! TLS settings. A guest names the user's certificates and keys; only the host reads them.

use std::collections::HashMap;
use std::io::Read;
use std::sync::{Arc, LazyLock, Mutex};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{ClientConfig, ConfigBuilder, DigitallySignedStruct, RootCertStore, SignatureScheme, WantsVerifier};
use wasmtime::component::Resource;

use crate::bindings::tls as wit;
use crate::capability::files::Place;
use crate::capability::{HostError, short};
use crate::locked;
use crate::operation::Guest;
use crate::scope::Scope;

/// More distinct settings than any provider configuration has use for.
const MOST_CONFIGS: usize = 32;
const LARGEST_PEM: u64 = 4 << 20;

#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of the time")]
static CRYPTO: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(crypto::ring::default_provider()));

/// A machine with no authorities has an empty store, and trusts no server.
static SYSTEM_ROOTS: LazyLock<Arc<RootCertStore>> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    Arc::new(roots)
});

/// The `tls.options` resource.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TlsOptions {
    authorities: Option<Pem>,
    identity: Option<(Pem, Pem)>,
    skip_verification: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Pem {
    pointer: String,
    is_file: bool,
}

impl TlsOptions {
    /// The same settings without the client certificate, which is a credential.
    pub(crate) fn anonymous(&self) -> Self {
        Self { identity: None, ..self.clone() }
    }
}

/// The rustls configurations of one provider configuration, each built once.
#[derive(Default)]
pub(crate) struct TlsConfigs(Mutex<HashMap<TlsOptions, Arc<ClientConfig>>>);

impl Scope {
    pub(crate) fn tls_config(&self, options: &TlsOptions) -> Result<Arc<ClientConfig>, HostError> {
        let mut configs = locked(&self.tls.0);
        if let Some(config) = configs.get(options) {
            return Ok(config.clone());
        }
        if configs.len() >= MOST_CONFIGS {
            return Err(HostError::new("limit", format!("a provider can use {MOST_CONFIGS} different TLS settings")));
        }
        let config = Arc::new(self.build_tls(options)?);
        configs.insert(options.clone(), config.clone());
        Ok(config)
    }

    fn build_tls(&self, options: &TlsOptions) -> Result<ClientConfig, HostError> {
        if options.skip_verification && !self.grants().allow.unverified_tls {
            let denial = HostError::denied("the policy does not let the provider skip TLS verification");
            return Err(denial.hint(self.grants().advice("allow it", "allow.unverified_tls = true")));
        }
        let builder = builder()?;
        let builder = match &options.authorities {
            _ if options.skip_verification => builder.dangerous().with_custom_certificate_verifier(Arc::new(AnyServer)),
            None => builder.with_root_certificates(SYSTEM_ROOTS.clone()),
            Some(pem) => {
                let mut roots = RootCertStore::empty();
                self.certificates(pem)?.into_iter().try_for_each(|root| roots.add(root)).map_err(unusable)?;
                builder.with_root_certificates(roots)
            }
        };
        let Some((certificate, key)) = &options.identity else { return Ok(builder.with_no_client_auth()) };
        let key = self.parse_pem(key, "an unencrypted private key", |text| PrivateKeyDer::from_pem_slice(text).ok())?;
        builder.with_client_auth_cert(self.certificates(certificate)?, key).map_err(unusable)
    }

    fn certificates(&self, pem: &Pem) -> Result<Vec<CertificateDer<'static>>, HostError> {
        self.parse_pem(pem, "a certificate", |text| {
            let all: Vec<_> = CertificateDer::pem_slice_iter(text).collect::<Result<_, _>>().ok()?;
            (!all.is_empty()).then_some(all)
        })
    }

    /// Errors name the attribute and never its text, which may be a key.
    fn parse_pem<T>(&self, pem: &Pem, kind: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T, HostError> {
        let (text, path) = self.given(&pem.pointer)?;
        let mut contents = Vec::new();
        if pem.is_file {
            // A guest can pass off any secret as a file's name, so no message may quote the name.
            let unreadable = |cause: &str| format!("cannot read the file that `{path}` names: {cause}");
            let place = Place::named_by_user(self, text).map_err(|error| match error.code {
                "denied" => HostError::denied(unreadable("the policy does not grant it"))
                    .hint(self.grants().advice("allow it", r#"allow.dirs = { "ITS/FOLDER" = "read" }"#)),
                code => HostError::new(code, unreadable("its path is invalid")),
            })?;
            let read = place.open().and_then(|file| file.take(LARGEST_PEM).read_to_end(&mut contents));
            read.map_err(|error| HostError::new("io", unreadable(&error.to_string())))?;
        }
        parse(if pem.is_file { &contents } else { text.as_bytes() })
            .ok_or_else(|| HostError::invalid(format!("`{path}` does not give {kind} in PEM form")))
    }
}

fn unusable(error: rustls::Error) -> HostError {
    HostError::invalid(format!("the TLS settings are unusable: {error}"))
}

fn builder() -> Result<ConfigBuilder<ClientConfig, WantsVerifier>, HostError> {
    ClientConfig::builder_with_provider(CRYPTO.clone()).with_safe_default_protocol_versions().map_err(unusable)
}

/// A configuration for a client that is not meant to use TLS at all.
pub(crate) fn trusting_nobody() -> Result<ClientConfig, HostError> {
    Ok(builder()?.with_root_certificates(RootCertStore::empty()).with_no_client_auth())
}

/// Skips the check of who the server is, but not of the handshake.
#[derive(Debug)]
struct AnyServer;

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for AnyServer {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Verdict<ServerCertVerified> {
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

impl TryFrom<wit::Pem> for Pem {
    type Error = wasmtime::Error;

    fn try_from(pem: wit::Pem) -> wasmtime::Result<Self> {
        let is_file = matches!(pem, wit::Pem::File(_));
        let (wit::Pem::Text(pointer) | wit::Pem::File(pointer)) = pem;
        Ok(Self { pointer: short("a pointer", pointer)?, is_file })
    }
}

impl wit::Host for Guest {}

impl wit::HostOptions for Guest {
    fn new(&mut self) -> wasmtime::Result<Resource<TlsOptions>> {
        Ok(self.table.push(TlsOptions::default())?)
    }

    fn trust(&mut self, this: Resource<TlsOptions>, authorities: wit::Pem) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.authorities = Some(authorities.try_into()?);
        Ok(())
    }

    fn identify(&mut self, this: Resource<TlsOptions>, certificate: wit::Pem, key: wit::Pem) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.identity = Some((certificate.try_into()?, key.try_into()?));
        Ok(())
    }

    fn skip_verification(&mut self, this: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.table.get_mut(&this)?.skip_verification = true;
        Ok(())
    }

    fn drop(&mut self, this: Resource<TlsOptions>) -> wasmtime::Result<()> {
        self.discard(this)
    }
}
