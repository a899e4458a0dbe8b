//! The arguments of the commands that work on the state alone.

use std::path::PathBuf;
use std::time::Duration;

use bulkhead_model::{InstanceAddr, ProviderSource, Target};
use clap::{Args, Subcommand};

#[derive(Debug, Subcommand)]
pub(crate) enum StateCommand {
    /// List the addresses in the state
    #[command(after_help = "Example:\n  bulkhead state list local_file.page")]
    List {
        /// List only these modules, resources or instances
        #[arg(value_name = "ADDRESS")]
        addresses: Vec<Target>,
    },
    /// Print the attributes of one object
    #[command(after_help = "Example:\n  bulkhead state show 'local_file.page[\"index\"]'")]
    Show {
        /// The resource instance
        address: InstanceAddr,
    },
    /// Give objects another address, without changing them
    #[command(after_help = "Example:\n  bulkhead state mv local_file.page 'local_file.page[\"index\"]'")]
    Mv(Move),
    /// Forget objects, without deleting them
    #[command(after_help = "Example:\n  bulkhead state rm -dry-run module.old")]
    Rm(Remove),
    /// Print the state file, including any changes that are only in its journal so far
    #[command(after_help = "Example:\n  bulkhead state pull > copy.tfstate")]
    Pull,
    /// Replace the state with a file
    #[command(after_help = "Example:\n  bulkhead state push errored.tfstate")]
    Push(Push),
    /// Give the objects of one provider to another
    #[command(after_help = "Example:\n  bulkhead state replace-provider hashicorp/local bulkhead.local/wasm/local")]
    ReplaceProvider(ReplaceProvider),
}

#[derive(Debug, Args)]
pub(crate) struct ReplaceProvider {
    /// The source address in the state; with no host, it matches either default registry
    #[arg(value_parser = parse_provider_source)]
    pub(crate) from: ProviderSource,

    /// The new source address
    #[arg(value_parser = parse_provider_source)]
    pub(crate) to: ProviderSource,

    /// Do not ask first
    #[arg(long)]
    pub(crate) auto_approve: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,
}

fn parse_provider_source(text: &str) -> Result<ProviderSource, &'static str> {
    ProviderSource::parse(text).ok_or("write it like hashicorp/local or example.com/acme/queue")
}

#[derive(Debug, Args)]
pub(crate) struct Taint {
    /// The resource instance
    pub(crate) address: InstanceAddr,

    /// Succeed even if the state has no such object
    #[arg(long)]
    pub(crate) allow_missing: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,
}

#[derive(Debug, Args)]
pub(crate) struct Move {
    /// A module, resource or instance in the state
    #[arg(value_name = "SOURCE")]
    pub(crate) from: Target,

    /// The new address
    #[arg(value_name = "DESTINATION")]
    pub(crate) to: Target,

    /// Only show what would move
    #[arg(long)]
    pub(crate) dry_run: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,
}

#[derive(Debug, Args)]
pub(crate) struct Remove {
    /// Modules, resources or instances
    #[arg(value_name = "ADDRESS", required = true)]
    pub(crate) addresses: Vec<Target>,

    /// Only show what would be forgotten
    #[arg(long)]
    pub(crate) dry_run: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,
}

#[derive(Debug, Args)]
pub(crate) struct Push {
    /// A state file, or - for stdin
    pub(crate) file: PathBuf,

    /// Overwrite a state that is newer, unrelated or damaged
    #[arg(long)]
    pub(crate) force: bool,

    #[command(flatten)]
    pub(crate) locking: LockFlags,
}

#[derive(Debug, Args)]
pub(crate) struct ForceUnlock {
    /// The lock's ID, from the error that says who holds it
    pub(crate) id: String,

    /// Do not ask first
    #[arg(long)]
    pub(crate) force: bool,
}

/// The flags of every command that takes the state lock.
#[derive(Debug, Args)]
pub(crate) struct LockFlags {
    /// Wait this long for the state lock, such as 30s or 5m
    #[arg(long, value_name = "DURATION", default_value = "0s", value_parser = humantime::parse_duration)]
    pub(crate) lock_timeout: Duration,
}
