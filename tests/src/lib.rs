//! What the tests share: a REST server on loopback, and a project in which to run commands.
//!
//! Everything here panics when it cannot do its job, since that is how a test fails.

mod process;
mod project;
mod server;
mod watched;

pub use nix::sys::signal::Signal;
pub use process::{Finished, Process};
pub use project::{Project, required_path};
pub use server::{Request, Response, Server};
