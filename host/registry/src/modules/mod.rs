//! Downloads modules, and installs them where OpenTofu and Terraform do.

mod allowed;
mod cli_config;
mod fetch;
mod folder;
mod install;
mod protocol;
mod source;

pub use self::install::ModuleInstaller;
