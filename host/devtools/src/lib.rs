//! The `bulkhead plugin` commands, for those who write providers. Each is a method of [`Author`].
//!
//! This crate embeds the templates, the Rust SDK and the WIT, which `plugin new` copies into a provider's folder.
//!
//! This crate is a part of the `bulkhead` binary, and no API for others: any of it may change.

mod author;
mod build;
mod call;
mod check;
mod docs;
mod embedded;
mod folder;
mod inspect;
mod js;
mod new;
mod options;
mod python;
mod rust;
mod tool;

pub use author::{Author, Conclusion};
pub use options::{CallOptions, Export, Language, RUST_TARGETS};
