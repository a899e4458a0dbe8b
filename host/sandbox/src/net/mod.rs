//! What HTTP and TCP have in common: endpoints and their grants, names, TLS and health.

mod endpoint;
mod health;
mod resolve;
mod tls;

pub(crate) use endpoint::{Endpoint, Granted, Scheme};
pub(crate) use health::Endpoints;
pub use resolve::Resolver;
pub(crate) use resolve::{SystemResolver, resolve};
pub use tls::TlsOptions;
pub(crate) use tls::{TlsConfigs, trusting_nobody};

/// The innermost cause of an error, which is the one that says what happened.
pub(crate) fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error.to_string()
}
