//! Mirrors, from which Terraform and OpenTofu install this program as their providers.

mod archive;
mod instructions;
mod network;
mod package;

pub use self::archive::Archiver;
pub use self::instructions::{InstallationMethod, instructions};
pub use self::network::NetworkMirror;
pub use self::package::{COMPONENT, Change, Mirror, Package, platform};

/// The host and namespace in the source address of each provider in the mirror. That host is never contacted.
pub const NAMESPACE: &str = "bulkhead.local/wasm";
