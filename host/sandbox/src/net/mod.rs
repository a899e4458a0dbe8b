//! What HTTP and TCP have in common: endpoints and their grants, names, TLS, health and idle connections.

mod concurrency;
mod granted;
mod health;
mod pools;
mod resolve;
mod tls;

pub(crate) use bulkhead_net::root_cause;
pub(crate) use concurrency::Permit;
pub(crate) use granted::Granted;
pub(crate) use health::Endpoints;
pub(crate) use pools::{ConnectionPool, ConnectionPools};
pub use resolve::Resolver;
pub(crate) use resolve::{SystemResolver, resolve};
pub(crate) use tls::TlsConfigs;
pub use tls::TlsOptions;
