//! An HTTP request as a guest describes it, before the host has checked it.

use std::time::Duration;

use bulkhead_model::{Diagnostic, codes};

use crate::error::Fault;
use crate::net::TlsOptions;
use crate::net::oauth_tokens::OAuthClient;

/// Bytes in a request apart from its body. Few servers take as many.
pub(crate) const LARGEST_HEAD: usize = 64 << 10;

/// What each text in a request costs beyond its bytes, so that empty ones are not free.
pub(crate) const TEXT_COST: usize = 32;

/// The `http.request` resource: the guest's words, not yet checked.
#[derive(Default)]
pub struct Request {
    pub(crate) method: String,
    pub(crate) url: String,
    pub(crate) headers: Vec<(String, String)>,
    pub(crate) credentials: Vec<Credential>,
    pub(crate) tls: TlsOptions,
    pub(crate) timeout: Option<Duration>,
    pub(crate) idempotent: bool,
    pub(crate) size: usize,
}

impl Request {
    /// Counts `texts` towards the size of the request, before the host keeps them.
    pub(crate) fn grow<'a>(&mut self, texts: impl IntoIterator<Item = &'a String>) -> wasmtime::Result<&mut Self> {
        self.size += texts.into_iter().map(|text| text.len() + TEXT_COST).sum::<usize>();
        if self.size > LARGEST_HEAD {
            return Err(head_too_large());
        }
        Ok(self)
    }
}

pub(crate) fn head_too_large() -> wasmtime::Error {
    let summary = format!("a request's URL and headers are over the limit of {} KiB", LARGEST_HEAD >> 10);
    Fault::from(Diagnostic::error(summary).code(codes::LIMIT)).into()
}

/// One way in which a request authenticates. Secrets are pointers into the provider's configuration.
#[derive(Clone)]
pub(crate) enum Credential {
    Header { name: String, prefix: String, secret: String },
    Bearer { token: String },
    Basic { user: Option<String>, password: String },
    OAuth(OAuthClient),
    SigV4(Signer),
}

/// The AWS service and region for which a request is to be signed.
#[derive(Clone)]
pub(crate) struct Signer {
    pub(crate) service: String,
    pub(crate) region: String,
}
