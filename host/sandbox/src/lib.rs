//! Runs providers as WebAssembly components, one instance per operation.
//!
//! A [`Sandbox`] loads the [`Provider`]s that a [`Policy`] names. Giving one its `provider` block
//! yields a [`Configured`] provider, which plans, reads and writes objects. Every call has a
//! deadline, a fuel budget and a memory cap, ends on an [`Interrupt`], and has its answer checked.
//!
//! `examples/embed.rs` is a whole program that does this. It needs no other crate of Bulkhead's: the
//! values, schemas and diagnostics that cross this API are here too. Calls run on Tokio.
//!
//! # What a later version may change
//!
//! It may add items, error codes, trait methods that have a default, and variants or fields where a
//! type is `#[non_exhaustive]`. What this reference does not show serves the `bulkhead` binary, and can
//! change at any time. So can the wording of messages.

#![allow(unreachable_pub, reason = "the types behind WIT resources must be `pub` for the generated bindings")]

mod activity;
mod bindings;
mod cache;
mod capability;
mod codec;
mod error;
mod filesystem;
mod gauge;
mod host;
mod location;
mod locks;
mod net;
mod operation;
mod provider;
mod runtime;
mod sandbox;
mod scope;
mod store;
mod tap;

#[doc(inline)]
pub use bulkhead_model::{
    Diagnostic, Diagnostics, Fields, Mismatch, Mode, Number, NumberError, Path, Severity, Source, Span, Step, Str,
    Type, Value, schema,
};
#[doc(inline)]
pub use bulkhead_provider::{
    Action, Answer, Bundled, Call, Interrupt, Journal, Measurement, Object, Outcome, Planned, Policy, RunLimits,
    Running, Stage, Written,
};
pub use net::Resolver;
pub use provider::{Configured, Provider};
pub use runtime::serve_compiler;
pub use sandbox::{Builder, Sandbox, Usage};
pub use tap::{HostCall, Verdict};

/// The version of the `bulkhead:provider` package that this host implements.
pub const CONTRACT_VERSION: &str = "1.1.0";
