//! This binary under the name `terraform-provider-NAME`, started by Terraform or OpenTofu.

use std::env;
use std::io::{self, Write};
use std::path::Path;

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Interrupt, Policy, Provider, Sandbox};

use crate::{Exit, bundled, os};

/// The provider that this program is named after, if it is. A plugin gets no arguments.
pub(crate) fn requested() -> Option<String> {
    let program = env::args_os().next()?;
    let name = Path::new(&program).file_name()?.to_str()?.strip_prefix("terraform-provider-")?;
    name.split(['_', '.']).next().map(str::to_owned)
}

pub(crate) fn run(name: String, interrupt: Interrupt) -> Exit {
    let Err(error) = serve(name, interrupt) else { return Exit::Success };
    // Terraform quotes the line that it gets in place of the handshake.
    writeln!(io::stdout(), "{}", error.summary).ok();
    Exit::Failure
}

fn serve(name: String, interrupt: Interrupt) -> Result<(), Diagnostic> {
    if !bulkhead_bridge::is_launched_as_plugin() {
        return Err(Diagnostic::error("this is a provider for Terraform or OpenTofu to start; run `bulkhead` instead"));
    }
    let failed = |error| Diagnostic::error(format!("cannot start: {error}"));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(failed)?;
    let served = runtime.block_on(async {
        let stop = interrupt.clone();
        os::signals::survive(move || stop.stop()).map_err(failed)?;
        bulkhead_bridge::serve(load(name, interrupt.clone()), interrupt).await
    });
    runtime.shutdown_background();
    served
}

/// Terraform starts a plugin in the root module's directory, which is where the policy is.
async fn load(name: String, interrupt: Interrupt) -> Result<Provider, Diagnostic> {
    let project = Path::new(".");
    let policy = match env::var_os("BULKHEAD_POLICY").filter(|file| !file.is_empty()) {
        Some(file) => Policy::from_operator(file.as_ref(), project)?,
        None => Policy::for_project(project)?,
    };
    let sandbox = Sandbox::builder(policy).bundled(bundled::PROVIDERS).interrupt(interrupt);
    Sandbox::user_cache_dir()
        .into_iter()
        .fold(sandbox, |sandbox, dir| sandbox.cache_dir(dir))
        .build()?
        .provider(&name)
        .await
}
