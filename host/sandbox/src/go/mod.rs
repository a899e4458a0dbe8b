//! Calls Terraform providers that are written in Go, over Terraform's plugin protocol.
//!
//! [`Workers`] takes the host's values, and answers in the types of Bulkhead's own contract. So the layer above checks,
//! marks and stores the answers of both kinds of provider with the same code.

mod environment;
mod pool;
mod requests;
mod responses;
mod workers;

pub(crate) use self::environment::granted_variables;
pub(crate) use self::requests::Change;
pub(crate) use self::workers::Workers;
