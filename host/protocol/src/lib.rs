//! The messages and values of Terraform's plugin protocol, without its transport.
//!
//! Bulkhead speaks both sides of it: the bridge answers OpenTofu and Terraform, and the sandbox calls Go providers.
//!
//! This crate is internal to Bulkhead, and its API may change in any release.

pub mod client;
pub mod msgpack;
pub mod proto;
