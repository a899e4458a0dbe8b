//! Runs providers as WebAssembly components, one instance per operation.
//!
//! A [`Sandbox`] loads the [`Provider`]s that a [`Policy`] names. Giving one its `provider` block
//! yields a [`Configured`] provider, which plans, reads and writes objects. Every call has a
//! deadline, a fuel budget and a memory cap, ends on an [`Interrupt`], and has its answer checked.
//!
//! `examples/embed.rs` is a whole program that does this.

#![allow(unreachable_pub, reason = "the types behind WIT resources must be `pub` for the generated bindings")]

mod bindings;
mod capability;
mod compile_cache;
mod component;
mod interrupt;
mod net;
mod operation;
mod policy;
mod provider;
mod redact;
mod runtime;
mod sandbox;
mod scope;

pub use interrupt::Interrupt;
pub use net::Resolver;
pub use operation::{Call, HostCall, Journal, Measurement, Running, Stage, Verdict};
pub use policy::{Policy, RunLimits};
pub use provider::{Action, Answer, Configured, Object, Outcome, Planned, Provider, Written};
pub use sandbox::{Builder, Bundled, Sandbox, Usage};

/// The version of the `bulkhead:provider` package that this host implements.
pub const CONTRACT_VERSION: &str = "1.0.0";
