//! The options of the `plugin` commands, as the command line parses them.

use clap::{Args, ValueEnum};

/// The Rust targets from which a component can be built, in the order in which `plugin build` tries them.
pub const RUST_TARGETS: [&str; 2] = ["wasm32-unknown-unknown", "wasm32-wasip2"];

/// The options of `plugin call`.
#[derive(Debug, Args)]
pub struct CallOptions {
    /// The operation to run
    pub operation: Export,

    /// The resource type, or for read-data the data source
    #[arg(value_name = "TYPE")]
    pub type_name: String,

    /// JSON objects with the keys `provider`, `config`, `state`, `private`, `id` or `schema_version`, or `-` to read
    /// one from stdin; a later key replaces an earlier one
    #[arg(value_name = "JSON")]
    pub inputs: Vec<String>,
}

/// An operation that a provider exports, and that `plugin call` can run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs, reason = "clap would print the comment of each case in the help")]
pub enum Export {
    Validate,
    Plan,
    Create,
    Read,
    Update,
    Delete,
    Import,
    Upgrade,
    ReadData,
}

/// The language in which a provider is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs, reason = "clap would print the comment of each case in the help")]
pub enum Language {
    Rust,
    Python,
    Js,
    // `plugin new` has no template for Go, whose providers are written with HashiCorp's SDKs.
    #[value(skip)]
    Go,
}
