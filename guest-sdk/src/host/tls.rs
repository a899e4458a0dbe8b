//! TLS settings for HTTP and TCP connections. The host performs the TLS, and reads the keys.
//!
//! ```
//! # use bulkhead_sdk::prelude::*;
//! #[derive(Provider)]
//! struct Acme {
//!     endpoint: String,
//!     ca_file: Option<String>,
//! }
//!
//! fn api(cx: &Context<Acme>) -> http::Client {
//!     let mut options = tls::Options::default();
//!     options.authorities = cx.ca_file.is_some().then(|| tls::Pem::file(Acme::CA_FILE));
//!     cx.http(&cx.endpoint).tls(options)
//! }
//! ```

use crate::wit::tls;
use crate::{Attr, Provider, Secret};

/// A certificate or key that the user supplied in the `provider` block.
#[derive(Debug, Clone)]
pub struct Pem(tls::Pem);

impl Pem {
    /// Refers to the PEM text in this attribute.
    pub fn text<P: Provider, T>(attribute: Attr<P, T>) -> Self {
        Self(tls::Pem::Text(attribute.pointer()))
    }

    /// Refers to the PEM text in the file that this attribute names.
    pub fn file<P: Provider, T>(attribute: Attr<P, T>) -> Self {
        Self(tls::Pem::File(attribute.pointer()))
    }
}

impl From<&Secret> for Pem {
    fn from(secret: &Secret) -> Self {
        Self(tls::Pem::Text(secret.0.clone()))
    }
}

/// TLS settings. By default the server is verified against the system's certificate authorities.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// The certificate authorities to trust instead of the system's.
    pub authorities: Option<Pem>,
    /// A client certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    /// Whether to accept any server's certificate. The policy must have `allow.unverified_tls`.
    /// Set this only when the user asks for it.
    pub skip_verification: bool,
}

impl Options {
    pub(crate) fn to_host(&self) -> tls::Options {
        let options = tls::Options::new();
        if let Some(authorities) = &self.authorities {
            options.trust(&authorities.0);
        }
        if let Some((certificate, key)) = &self.identity {
            options.identify(&certificate.0, &key.0);
        }
        if self.skip_verification {
            options.skip_verification();
        }
        options
    }
}
