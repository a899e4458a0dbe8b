//! The TLS settings that a guest chooses for a connection, and the cache of the configurations built from them.

use std::collections::HashMap;
use std::sync::Arc;

use bulkhead_model::codes;
use parking_lot::Mutex;
use rustls::ClientConfig;

use crate::error::HostError;

/// The number of distinct TLS settings for one provider configuration. It is more than any has a use for.
const MAX_CONFIGS: usize = 32;

/// The `tls.options` resource, which holds what the guest has asked for. None of it has been checked.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TlsOptions {
    authorities: Option<Pem>,
    identity: Option<ClientIdentity>,
    skips_verification: bool,
}

/// A client certificate with its private key.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct ClientIdentity {
    pub(crate) certificate: Pem,
    pub(crate) key: Pem,
}

/// Where the host finds a certificate or a key. A pointer is a JSON pointer into the provider's configuration.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Pem {
    /// The attribute at the pointer holds the PEM text.
    Text(String),
    /// The attribute at the pointer holds the path of a file with the PEM text.
    File(String),
    /// This is the PEM text itself, which a Go provider has read.
    Literal(Arc<str>),
}

impl TlsOptions {
    /// Returns the certificate authorities that are trusted instead of the system's.
    pub(crate) fn authorities(&self) -> Option<&Pem> {
        self.authorities.as_ref()
    }

    pub(crate) fn identity(&self) -> Option<&ClientIdentity> {
        self.identity.as_ref()
    }

    /// Returns the JSON pointer of the attribute that holds the client's private key, or names its file.
    pub(crate) fn key_pointer(&self) -> Option<&str> {
        match &self.identity.as_ref()?.key {
            Pem::Text(pointer) | Pem::File(pointer) => Some(pointer),
            Pem::Literal(_) => None,
        }
    }

    pub(crate) fn skips_verification(&self) -> bool {
        self.skips_verification
    }

    pub(crate) fn set_authorities(&mut self, authorities: Pem) {
        self.authorities = Some(authorities);
    }

    pub(crate) fn set_identity(&mut self, identity: ClientIdentity) {
        self.identity = Some(identity);
    }

    pub(crate) fn skip_verification(&mut self) {
        self.skips_verification = true;
    }

    /// Returns these settings without the client certificate, which is a credential.
    pub(crate) fn without_identity(&self) -> Self {
        Self { identity: None, ..self.clone() }
    }
}

/// The rustls configurations of one provider configuration, each built once.
#[derive(Default)]
pub(crate) struct TlsConfigs(Mutex<HashMap<TlsOptions, Arc<ClientConfig>>>);

impl TlsConfigs {
    /// Returns the configuration for `options`. If there is none yet, `build` makes it while the cache is locked.
    pub(crate) fn get_or_build(
        &self,
        options: &TlsOptions,
        build: impl FnOnce() -> Result<ClientConfig, HostError>,
    ) -> Result<Arc<ClientConfig>, HostError> {
        let mut configs = self.0.lock();
        if let Some(config) = configs.get(options) {
            return Ok(config.clone());
        }
        if configs.len() >= MAX_CONFIGS {
            let message = format!("a provider can use at most {MAX_CONFIGS} different TLS settings");
            return Err(HostError::new(codes::LIMIT, message));
        }
        let config = Arc::new(build()?);
        configs.insert(options.clone(), config.clone());
        Ok(config)
    }
}
