//! How the host reaches servers, for providers and state backends alike: TLS, proxies, retries, and
//! the user's cloud credentials.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

pub mod aws;
pub mod azure;
mod client;
mod credential_context;
mod crypto;
mod proxy;
pub mod retry;
pub mod tls;

pub use client::{http_client, root_cause};
pub use proxy::uses_secure_proxy;

/// Environment variables. They are passed in, so that an embedder or a test decides what is seen.
pub type Env = std::collections::BTreeMap<String, String>;
