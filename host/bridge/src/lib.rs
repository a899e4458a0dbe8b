//! Serves one Wasm provider to Terraform or OpenTofu, over plugin protocol 6.
//!
//! It calls the provider through the same handles as the engine, so it gets the same planning,
//! checks, limits and policy. Whatever goes wrong in one call is a diagnostic on that call.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod diagnostics;
mod msgpack;
mod proto;
mod schema;
mod service;
mod transport;

pub use transport::{is_launched_as_plugin, serve};
