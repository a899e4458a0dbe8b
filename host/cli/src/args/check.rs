//! The options of `plugin check`.

use std::path::PathBuf;

use clap::Args;

use super::Variables;

#[derive(Debug, Args)]
pub(crate) struct Check {
    /// A directory with a configuration that uses the provider [default: this folder's example]
    pub(crate) example: Option<PathBuf>,

    #[command(flatten)]
    pub(crate) variables: Variables,
}
