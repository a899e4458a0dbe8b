//! This binary under the name `terraform-provider-NAME`, started by Terraform or OpenTofu.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_bridge::mirror;
use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::{Interrupt, Policy, Provider};
use bulkhead_sys::signals;

use crate::{Exit, bundled, logging};

/// Variables that move the files which decide what Terraform runs next.
const TERRAFORMS_FILES: [&str; 3] = ["TF_CLI_CONFIG_FILE", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR"];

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
    logging::install_for_plugin()?;
    let failed = |error| Diagnostic::error(format!("cannot start: {error}"));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(failed)?;
    let served = runtime.block_on(async {
        let stop = interrupt.clone();
        signals::survive(move || stop.stop()).map_err(failed)?;
        bulkhead_bridge::serve(load(name, interrupt.clone()), interrupt).await
    });
    runtime.shutdown_background();
    served
}

/// Terraform starts a plugin in the root module's directory, which is where the policy is.
async fn load(name: String, interrupt: Interrupt) -> Result<Arc<dyn Provider>, Diagnostic> {
    let mut policy = policy(Path::new("."))?;
    let packaged = env::args_os().next().map(|program| Path::new(&program).with_file_name(mirror::COMPONENT));
    if let Some(packaged) = packaged.filter(|file| file.exists()) {
        policy = policy.with_packaged(&name, &packaged)?;
    }
    // The tool does not say which inputs are sensitive, so whatever can repeat one has to be.
    let builder = bundled::builder(policy, &interrupt).hide_echoes(bundled::hides_echoes().unwrap_or(true));
    let sandbox = builder.track_locations().build()?;
    path_in("TF_CLI_CONFIG_FILE").inspect(|path| sandbox.hide(path));
    TERRAFORMS_FILES.into_iter().filter_map(path_in).for_each(|path| sandbox.protect(&path));
    Ok(Arc::new(sandbox.provider(&name).await?))
}

fn policy(project: &Path) -> Result<Policy, Diagnostic> {
    match path_in("BULKHEAD_POLICY") {
        None => Policy::for_project(project),
        Some(file) if file.is_absolute() => Policy::from_operator(&file, project),
        Some(file) => Err(Diagnostic::error(format!("BULKHEAD_POLICY is the relative path `{}`", file.display()))
            .detail("After -chdir, that would name a file of the project, which the policy is there to restrain.")
            .hint("give the policy's absolute path")
            .code(codes::POLICY)),
    }
}

fn path_in(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
