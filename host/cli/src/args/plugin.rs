//! The commands for those who write providers.

use std::path::PathBuf;

use clap::{Subcommand, ValueEnum};

#[derive(Debug, Subcommand)]
pub(crate) enum Plugin {
    /// Say what a provider is and what it asks for, and print its entry for bulkhead.toml
    #[command(after_help = "Example:\n  bulkhead plugin inspect plugins/acme.wasm")]
    Inspect {
        /// A component, or a bundled provider's name [default: this folder's component]
        file: Option<PathBuf>,
    },
}

/// What a provider is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Language {
    Rust,
    Python,
    Js,
}
