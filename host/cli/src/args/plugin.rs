//! The commands for those who write providers.

use std::path::PathBuf;

use bulkhead_devtools::{CallOptions, Language, RUST_TARGETS};
use clap::Subcommand;

use super::Check;

#[derive(Debug, Subcommand)]
pub(crate) enum Plugin {
    /// Start a provider in a new folder, with a test and an example
    #[command(after_help = "Example:\n  bulkhead plugin new acme -lang=python")]
    New {
        /// The provider's name, which its resource types start with
        name: String,

        /// The language to write it in
        #[arg(long, default_value = "rust")]
        lang: Language,
    },
    /// Build this folder's provider into NAME.wasm
    #[command(after_help = "Example:\n  bulkhead -chdir=acme plugin build")]
    Build {
        /// Rust's target [default: the first of these that is installed]
        #[arg(long, value_parser = RUST_TARGETS)]
        target: Option<String>,
    },
    /// Say what a provider is and what it asks for, and print its entry for bulkhead.toml
    #[command(after_help = "Example:\n  bulkhead plugin inspect plugins/acme.wasm")]
    Inspect {
        /// A component, or a bundled provider's name [default: this folder's component]
        file: Option<PathBuf>,
    },
    /// Run one operation, and trace its host calls, time, fuel and memory
    #[command(after_help = "Example:\n  bulkhead plugin call import acme_queue '{\"id\": \"orders\"}'")]
    Call(CallOptions),
    /// Test a provider on real objects, with an interrupt and a failure at each host call
    #[command(after_help = "Example:\n  bulkhead plugin check example -var endpoint=http://localhost:8080")]
    Check(Check),
    /// Print a provider's reference in Markdown
    #[command(after_help = "Example:\n  bulkhead plugin docs acme.wasm > reference.md")]
    Docs {
        /// A component, or a bundled provider's name [default: this folder's component]
        file: Option<PathBuf>,
    },
}
