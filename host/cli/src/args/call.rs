//! The options of `plugin call`.

use clap::{Args, ValueEnum};

#[derive(Debug, Args)]
pub(crate) struct Call {
    /// What the provider is to do
    pub(crate) operation: Export,

    /// The resource type, or for read-data the data source
    #[arg(value_name = "TYPE")]
    pub(crate) type_name: String,

    /// Objects with `provider`, `config`, `state`, `private`, `id` or `schema_version`; `-` is stdin; later keys win
    #[arg(value_name = "JSON")]
    pub(crate) inputs: Vec<String>,
}

/// What a provider can be asked to do.
#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(crate) enum Export {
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
