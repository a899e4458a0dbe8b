//! The state that the host keeps for HTTP and TCP: granted endpoints and their health, name resolution, TLS settings,
//! OAuth tokens and idle connections.

mod body_reservation;
mod concurrency;
mod duplex;
mod granted;
mod health;
pub(crate) mod http_clients;
pub(crate) mod oauth_tokens;
mod pools;
pub(crate) mod request;
mod resolve;
pub(crate) mod tcp;
mod tls;

pub(crate) use self::body_reservation::BodyReservation;
pub(crate) use self::concurrency::Permit;
pub(crate) use self::duplex::DuplexConnection;
pub(crate) use self::granted::GrantedEndpoint;
pub(crate) use self::health::{EndpointHealth, HealthRegistry};
use self::pools::ConnectionPool;
pub(crate) use self::pools::ConnectionPools;
pub use self::resolve::Resolver;
pub(crate) use self::resolve::{SystemResolver, is_link_local_refusal, resolve};
pub use self::tls::TlsOptions;
pub(crate) use self::tls::{ClientIdentity, Pem, TlsConfigs};
