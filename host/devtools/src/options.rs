//! The options of the `plugin` commands, as the command line parses them.

use clap::{Args, ValueEnum};

/// The targets for which Rust gives a component, in the order in which they are tried.
pub const RUST_TARGETS: [&str; 2] = ["wasm32-unknown-unknown", "wasm32-wasip2"];

/// The options of `plugin call`.
#[derive(Debug, Args)]
pub struct CallOptions {
    /// What the provider is to do
    pub operation: Export,

    /// The resource type, or for read-data the data source
    #[arg(value_name = "TYPE")]
    pub type_name: String,

    /// Objects with `provider`, `config`, `state`, `private`, `id` or `schema_version`; `-` is stdin; later keys win
    #[arg(value_name = "JSON")]
    pub inputs: Vec<String>,
}

/// What a provider can be asked to do.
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

/// What a provider is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
#[allow(missing_docs, reason = "clap would print the comment of each case in the help")]
pub enum Language {
    Rust,
    Python,
    Js,
}
