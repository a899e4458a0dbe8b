//! How the host reaches servers, for providers and state backends alike: TLS, proxies, retries, and
//! the user's cloud credentials.
//!
//! The modules form layers, and each uses only those in the rows above its own:
//!
//! | Modules | Job |
//! |---|---|
//! | `env`, `aws_error`, `crypto`, `shared_fetch`, [`tls`] | Building blocks that need nothing else of this crate |
//! | `proxy`, [`retry`] | The rules for where a request goes, and for when it is sent again |
//! | `client` | The HTTP client |
//! | `credential_context` | The files, requests and commands that a search for credentials may use |
//! | [`aws`], [`azure`] | Each cloud's credentials and signatures |
//!
//! This crate is internal to the `bulkhead` binary, and its API may change in any release.

pub mod aws;
mod aws_error;
pub mod azure;
mod client;
mod credential_context;
mod crypto;
mod env;
mod proxy;
pub mod retry;
mod shared_fetch;
pub mod tls;

pub use client::{http_client, root_cause};
pub use env::{Env, process_env};
pub use proxy::uses_secure_proxy;
pub use shared_fetch::{SharedFetch, SharedFetchGuard};
