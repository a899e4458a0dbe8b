//! What the host keeps for HTTP and TCP: endpoints and their grants, names, TLS, health and idle connections.

mod concurrency;
mod granted;
mod health;
mod held;
pub(crate) mod http_clients;
pub(crate) mod oauth_tokens;
mod pools;
pub(crate) mod request;
mod resolve;
pub(crate) mod tcp;
mod tls;

pub(crate) use bulkhead_net::root_cause;
pub(crate) use concurrency::Permit;
pub(crate) use granted::Granted;
pub(crate) use health::Endpoints;
pub(crate) use held::Held;
pub(crate) use pools::{ConnectionPool, ConnectionPools};
pub use resolve::Resolver;
pub(crate) use resolve::{SystemResolver, is_link_local_refusal, resolve};
pub use tls::TlsOptions;
pub(crate) use tls::{Pem, TlsConfigs};
