//! Unedited Go providers, built by `bulkhead plugin build`, in the sandbox and beside their native builds.
//!
//! The providers are in `things/`: one on SDKv2, one on the plugin framework, and one that combines both.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking too")]

mod adding;
mod building;
mod capabilities;
mod containment;
mod lifecycle;
mod openstack;
mod support;
mod tools;
mod workers;
