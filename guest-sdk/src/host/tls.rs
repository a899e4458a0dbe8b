//! How to secure a connection. The host does the TLS, and reads the keys.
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
    /// The PEM text in this attribute.
    pub fn text<P: Provider, T>(attribute: Attr<P, T>) -> Self {
        Self(tls::Pem::Text(attribute.pointer()))
    }

    /// The PEM text in the file that this attribute names.
    pub fn file<P: Provider, T>(attribute: Attr<P, T>) -> Self {
        Self(tls::Pem::File(attribute.pointer()))
    }
}

impl From<&Secret> for Pem {
    fn from(secret: &Secret) -> Self {
        Self(tls::Pem::Text(secret.0.clone()))
    }
}

/// TLS settings. By default the server is verified against the system's authorities.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct Options {
    /// Authorities to trust instead of the system's.
    pub authorities: Option<Pem>,
    /// A client certificate and its key.
    pub identity: Option<(Pem, Pem)>,
    /// Accepts any server, if the policy has `allow.unverified_tls`. Only for when the user asks.
    pub skip_verification: bool,
}

impl Options {
    pub(crate) fn to_host(&self) -> tls::Options {
        let options = tls::Options::new();
        self.authorities.iter().for_each(|authorities| options.trust(&authorities.0));
        self.identity.iter().for_each(|(certificate, key)| options.identify(&certificate.0, &key.0));
        if self.skip_verification {
            options.skip_verification();
        }
        options
    }
}
