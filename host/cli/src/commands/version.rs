//! `bulkhead version`.

use bulkhead_bridge::mirror::platform;
use bulkhead_packages::LockFile;
use bulkhead_sandbox::CONTRACT_VERSION;
use bulkhead_views::Output;
use bulkhead_views::json::TERRAFORM_VERSION;
use serde_json::{Value as Json, json};

use super::{CommandResult, Context};
use crate::{Exit, args};

pub(super) fn run(as_json: bool, context: &Context) -> CommandResult {
    if !as_json {
        context.console.print_data(&format!("bulkhead {}\n", *args::VERSION));
        return Ok(Exit::Success);
    }
    let lock = LockFile::read(&context.working_dir()?)?;
    let selections: Json = lock.providers.iter().map(|(name, locked)| (name, locked.version.to_string())).collect();
    let document = json!({
        "terraform_version": TERRAFORM_VERSION,
        "platform": platform(),
        "provider_selections": selections,
        "bulkhead_version": env!("CARGO_PKG_VERSION"),
        "bulkhead_contract_version": CONTRACT_VERSION,
    });
    context.console.print_data(&format!("{document:#}\n"));
    Ok(Exit::Success)
}
