//! The TLS settings that a guest chooses for a connection.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::ClientConfig;

/// The `tls.options` resource.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct TlsOptions {
    pub(crate) authorities: Option<Pem>,
    pub(crate) identity: Option<(Pem, Pem)>,
    pub(crate) skip_verification: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Pem {
    pub(crate) pointer: String,
    pub(crate) is_file: bool,
}

impl TlsOptions {
    /// The same settings without the client certificate, which is a credential.
    pub(crate) fn anonymous(&self) -> Self {
        Self { identity: None, ..self.clone() }
    }
}

/// The rustls configurations of one provider configuration, each built once.
#[derive(Default)]
pub(crate) struct TlsConfigs(pub(crate) Mutex<HashMap<TlsOptions, Arc<ClientConfig>>>);
