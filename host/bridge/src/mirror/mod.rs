//! A filesystem mirror, from which Terraform and OpenTofu install this program as their providers.

mod instructions;
mod package;

pub use self::instructions::instructions;
pub use self::package::{COMPONENT, Change, Mirror, Package};

/// What stands before a provider's name in its source address. Nothing ever looks the host up.
pub const NAMESPACE: &str = "bulkhead.local/wasm";
