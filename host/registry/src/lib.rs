//! Downloads providers and modules for `init`, and publishes providers. No other crate downloads code.
//!
//! | Modules | Job |
//! |---|---|
//! | `progress`, `http`, `git`, `archive` | Getting bytes from a server, and unpacking them |
//! | `oci` | The protocol of OCI registries, and what Bulkhead keeps in them |
//! | `downloader` | What all downloads of one command share |
//! | `providers`, `modules` | Choosing versions, and checking what arrives against the lock file and the policy |
//!
//! Dropping any future of this crate stops its work, and leaves nothing half-written.
//!
//! This crate is internal to the `bulkhead` binary, and its API may change in any release.

mod archive;
mod downloader;
mod git;
mod http;
mod modules;
mod oci;
mod progress;
mod providers;

pub use downloader::{Downloader, Selection};
pub use modules::ModuleInstaller;
pub use oci::{MirrorPush, Pushed, push_component};
pub use progress::Event;
pub use providers::{GoBuilder, ProviderInstaller};
