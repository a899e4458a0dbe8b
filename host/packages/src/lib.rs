//! What Bulkhead knows of downloaded providers and modules without asking a server.
//!
//! `bulkhead-registry` downloads a package, stores it in the [`Cache`] and records it in the [`LockFile`]. Every other
//! command finds it there, and checks its digest and its signature with this crate. Nothing here uses the network.
//!
//! This crate is internal to the `bulkhead` binary, and its API may change in any release.

mod cache;
mod digest;
mod files;
mod location;
mod lock_file;
mod signature;
mod version;

pub use cache::{Cache, Receipt};
pub use digest::Sha256Digest;
pub use files::{Replacement, replace_file};
pub use location::{GitUrl, ProviderLocation, Repository, is_loopback, without_password, without_secrets};
pub use lock_file::{Commit, GoBuild, LOCK_FILE_NAME, LockFile, LockedModule, LockedProvider};
pub use signature::{PublicKey, Signature, SignatureError, SignedManifest};
pub use version::{Constraint, Version, parse_release_tag, parse_version};
