//! Serves one Wasm provider to Terraform or OpenTofu, over plugin protocol 6.
//!
//! This crate is called the bridge. It calls the provider through the same traits as Bulkhead's engine does, so it
//! gets the same planning, checks, limits and policy. Whatever goes wrong in one call is a diagnostic on that call.
//!
//! This crate is internal to the `bulkhead` binary, and its API may change in any release.

mod diagnostics;
pub mod mirror;
mod schema;
mod schema_json;
mod service;
mod transport;

pub use schema_json::schema_json;
pub use transport::{is_launched_as_plugin, serve};
