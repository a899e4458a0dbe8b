//! What Bulkhead needs from the operating system, beyond the portable part of the standard library.
//!
//! A port to another system starts here. The implementation is Linux's. This crate knows nothing
//! of Terraform or of providers, and depends on no other crate of Bulkhead's.
//!
//! This crate is internal to the `bulkhead` binary, and its API may change in any release.

pub mod confined;
pub mod files;
pub mod folders;
pub mod identity;
pub mod local_socket;
pub mod permissions;
pub mod process;
pub mod signals;
pub mod terminal;
