//! The `bulkhead plugin` commands, for people who write providers. Each command is a method of [`PluginCommands`].
//!
//! This crate embeds the files that `plugin new` copies into a provider's folder: the templates, the Rust SDK, and the
//! WIT files that define the interface between Bulkhead and a provider.
//!
//! This crate is a part of the `bulkhead` binary, and not a public API: any of it may change.

mod author;
mod build;
mod call;
mod check;
mod docs;
mod embedded;
mod files;
mod folder;
mod inspect;
mod new;
mod options;
mod push;

pub use author::{Conclusion, PluginCommands};
pub use options::{CallOptions, Export, Language, RUST_TARGETS};
