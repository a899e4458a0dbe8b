//! Runs providers as WebAssembly components, one instance per operation.
//!
//! A [`Sandbox`] loads the [`Provider`]s that a [`Policy`] names. Configuring one with a `provider` block
//! yields a [`Configured`] provider, which plans, reads and writes objects. Every call has a
//! deadline, a fuel budget and a memory cap, ends on an [`Interrupt`], and has its answer checked.
//!
//! The *host* is this crate, and a *guest* is a provider's code while it runs. An *operation* is one call to a
//! provider, and a *host call* is a request that the guest makes during it, such as to send an HTTP request.
//!
//! `examples/embed.rs` is a whole program that runs a provider. It needs no other crate of Bulkhead's: the
//! values, schemas and diagnostics that cross this API are here too. Calls run on Tokio.
//!
//! # What a later version may change
//!
//! A later version may add items, error codes, trait methods that have a default, and variants or fields where a
//! type is `#[non_exhaustive]`. Items that this reference does not show serve the `bulkhead` binary, and can
//! change at any time. So can the wording of messages.

#![allow(unreachable_pub, reason = "the types behind WIT resources must be `pub` for the generated bindings")]

mod activity;
mod bindings;
mod cache;
mod capability;
mod codec;
mod credentials;
mod dry_run_state;
mod error;
mod filesystem;
mod gauge;
mod go;
mod host;
mod location;
mod locks;
mod net;
mod operation;
mod operation_kind;
mod placeholder;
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

/// The version of the `bulkhead:go` package that this host implements.
const GO_CONTRACT_VERSION: &str = "1.0.0";
