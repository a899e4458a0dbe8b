//! What the tests share: servers on loopback, and a project in which to run commands.
//!
//! Everything here panics when it cannot do its job, since that is how a test fails.

mod authority;
mod listener;
mod nomad;
mod process;
mod project;
mod proxy;
mod server;
mod watched;

pub use authority::{Authority, Tls};
pub use listener::{Listener, Stream};
pub use nix::sys::signal::Signal;
pub use nomad::Nomad;
pub use process::{Finished, Process};
pub use project::{Project, required_path};
pub use proxy::Proxy;
pub use server::{Gate, Request, Response, Server};
