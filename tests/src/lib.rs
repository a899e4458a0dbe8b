//! What the tests share: servers on loopback, and a project in which to run commands.
//!
//! Everything here panics when it cannot do its job, since that is how a test fails.

mod authority;
mod aws;
mod azure;
mod backends;
mod churn;
mod git;
#[allow(missing_docs, clippy::unwrap_used, reason = "its names say what they do, and it fails by panicking")]
pub mod harness;
mod kafka;
mod level;
mod listener;
mod nomad;
mod openssl;
mod process;
mod project;
mod proxy;
mod reconciler;
mod registry;
mod relay;
mod server;
mod tools;
mod watched;

pub use authority::{Authority, Tls};
pub use aws::*;
pub use azure::{AzureCloud, Azurite, BlobAnswer};
pub use backends::*;
pub use churn::Churn;
pub use git::GitRepository;
pub use kafka::*;
pub use level::Level;
pub use listener::{Listener, Stream};
pub use nix::sys::signal::Signal;
pub use nomad::Nomad;
pub use openssl::{Openssl, OpensslServer};
pub use process::{Finished, Process};
pub use project::{Project, required_path};
pub use proxy::Proxy;
pub use reconciler::Reconciler;
pub use registry::Registry;
pub use relay::{Relay, Traffic, Verdict};
pub use server::{Gate, Request, Response, Server};
pub use tools::Tool;
pub use watched::wait_until;
