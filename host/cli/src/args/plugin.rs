//! The arguments of `bulkhead plugin`, the commands that get, write and publish providers.

use std::path::PathBuf;

use bulkhead_devtools::{CallOptions, Language, RUST_TARGETS};
use clap::Subcommand;

use super::VariableFlags;

#[derive(Debug, Subcommand)]
pub(crate) enum PluginCommand {
    /// Build a Go provider from its Git repository, and add it to bulkhead.toml and bulkhead.lock
    #[command(after_help = "Example:\n  bulkhead plugin add cyrilgdn/postgresql")]
    Add {
        /// The provider's source address, as in required_providers
        #[arg(value_name = "NAMESPACE/TYPE")]
        address: String,

        /// Its Git repository, or oci://HOST/REPOSITORY [default: https://github.com/NAMESPACE/terraform-provider-TYPE]
        url: Option<String>,
    },
    /// Create a provider in a new folder, with a test and an example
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
        /// The Rust target to build for [default: the first of these that is installed]
        #[arg(long, value_parser = RUST_TARGETS)]
        target: Option<String>,
    },
    /// Describe a provider and the access that it asks for, and print its entry for bulkhead.toml
    #[command(after_help = "Example:\n  bulkhead plugin inspect plugins/acme.wasm")]
    Inspect {
        /// A provider's .wasm file, or a bundled provider's name [default: this folder's provider]
        file: Option<PathBuf>,
    },
    /// Run one operation, and trace its host calls, time, fuel and memory
    #[command(after_help = "Example:\n  bulkhead plugin call import acme_queue '{\"id\": \"orders\"}'")]
    Call(CallOptions),
    /// Test a provider on real objects, injecting an interrupt and a failure at each host call
    #[command(after_help = "Example:\n  bulkhead plugin check example -var endpoint=http://localhost:8080")]
    Check {
        /// A directory with a configuration that uses the provider [default: this folder's example]
        example: Option<PathBuf>,

        #[command(flatten)]
        variables: VariableFlags,
    },
    /// Publish a provider in an OCI registry, and print the reference for cosign to sign
    #[command(
        after_help = "Example:\n  bulkhead plugin push acme.wasm oci://registry.example.com/providers/acme:1.2.0"
    )]
    Push {
        /// The provider's .wasm file
        file: PathBuf,

        /// Where to publish it; the version defaults to the provider's own
        #[arg(value_name = "oci://HOST/REPOSITORY:VERSION")]
        reference: String,
    },
    /// Print a provider's reference in Markdown
    #[command(after_help = "Example:\n  bulkhead plugin docs acme.wasm > reference.md")]
    Docs {
        /// A provider's .wasm file, or a bundled provider's name [default: this folder's provider]
        file: Option<PathBuf>,
    },
}
