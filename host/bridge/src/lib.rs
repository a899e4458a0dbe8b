//! Serves one Wasm provider to Terraform or OpenTofu, over plugin protocol 6.
//!
//! It calls the provider through the same traits as the engine, so it gets the same planning,
//! checks, limits and policy. Whatever goes wrong in one call is a diagnostic on that call.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod diagnostics;
pub mod mirror;
mod msgpack;
mod proto;
mod schema;
mod service;
mod transport;

// The fuzzer tests the decoder through these two.
#[doc(hidden)]
pub use msgpack::Codec;
#[doc(hidden)]
pub use proto::DynamicValue;
pub use transport::{is_launched_as_plugin, serve};
