//! A filesystem mirror, from which Terraform and OpenTofu install this program as their providers.

mod instructions;
mod package;

pub use self::instructions::instructions;
pub use self::package::{COMPONENT, Change, Mirror, Package};

/// The host and namespace in the source address of each provider in the mirror. That host is never contacted.
pub const NAMESPACE: &str = "bulkhead.local/wasm";
