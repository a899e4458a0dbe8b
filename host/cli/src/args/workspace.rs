//! The arguments of `bulkhead workspace`.

use bulkhead_state::Workspace;
use clap::Subcommand;

use super::LockFlags;

#[derive(Debug, Subcommand)]
pub(crate) enum WorkspaceCommand {
    /// List the backend's workspaces, with a star before the selected one
    #[command(after_help = "Example:\n  bulkhead workspace list")]
    List,
    /// Print the name of the selected workspace
    #[command(after_help = "Example:\n  bulkhead workspace show")]
    Show,
    /// Create a workspace with an empty state, and select it
    #[command(after_help = "Example:\n  bulkhead workspace new staging")]
    New {
        /// The workspace's name
        name: Workspace,

        #[command(flatten)]
        locking: LockFlags,
    },
    /// Use another workspace in this directory from now on
    #[command(after_help = "Example:\n  bulkhead workspace select -or-create staging")]
    Select {
        /// The workspace's name
        name: Workspace,

        /// Create the workspace if it does not exist
        #[arg(long)]
        or_create: bool,
    },
    /// Delete a workspace that has no objects
    #[command(after_help = "Example:\n  bulkhead workspace delete staging")]
    Delete {
        /// The workspace's name
        name: Workspace,

        /// Delete its state even if that has objects, which then go on existing with no record
        #[arg(long)]
        force: bool,

        #[command(flatten)]
        locking: LockFlags,
    },
}
