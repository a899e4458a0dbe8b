//! Serves one provider to Terraform or OpenTofu, which start this binary under the name `terraform-provider-NAME`.

use std::env;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_bridge::mirror;
use bulkhead_model::{Diagnostic, codes};
use bulkhead_provider::{Interrupt, Policy, Provider};
use bulkhead_sys::signals;

use crate::{Exit, audit, bundled, logging};

/// The variables that name the files which decide what Terraform runs next. No provider may write those files.
const TERRAFORM_PATH_VARIABLES: [&str; 3] = ["TF_CLI_CONFIG_FILE", "TF_DATA_DIR", "TF_PLUGIN_CACHE_DIR"];

/// Returns the provider that this program is named after, if there is one. Terraform gives a plugin no arguments.
pub(crate) fn requested_provider() -> Option<String> {
    let program = env::args_os().next()?;
    let file_name = Path::new(&program).file_name()?.to_str()?;
    let name_and_version = file_name.strip_prefix("terraform-provider-")?;
    name_and_version.split(['_', '.']).next().map(str::to_owned)
}

pub(crate) fn run(name: String, interrupt: Interrupt) -> Exit {
    let Err(error) = serve(name, interrupt) else { return Exit::Success };
    // Terraform shows the user the line that it gets in place of the handshake.
    writeln!(io::stdout(), "{}", error.summary).ok();
    Exit::Failure
}

fn serve(name: String, interrupt: Interrupt) -> Result<(), Diagnostic> {
    if !bulkhead_bridge::is_launched_as_plugin() {
        return Err(Diagnostic::error("this is a provider for Terraform or OpenTofu to start; run `bulkhead` instead"));
    }
    logging::install_for_plugin()?;
    let cannot_start = |error| Diagnostic::error(format!("cannot start: {error}"));
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_all().build().map_err(cannot_start)?;
    let result = runtime.block_on(async {
        let on_signal = interrupt.clone();
        signals::stop_without_exiting(move || on_signal.stop()).map_err(cannot_start)?;
        bulkhead_bridge::serve(load_provider(name, interrupt.clone()), interrupt).await
    });
    runtime.shutdown_background();
    result
}

async fn load_provider(name: String, interrupt: Interrupt) -> Result<Arc<dyn Provider>, Diagnostic> {
    // Terraform starts a plugin in the root module's directory, which is where the policy is.
    let mut policy = load_policy(Path::new("."))?;
    audit::open(path_from_env("BULKHEAD_AUDIT").as_deref(), path_from_env("BULKHEAD_POLICY").as_deref())?;
    // `bulkhead mirror` puts the code of a provider that is not bundled beside this binary.
    if let Some(program) = env::args_os().next() {
        let packaged = Path::new(&program).with_file_name(mirror::COMPONENT);
        if packaged.exists() {
            policy = policy.with_packaged(&name, &packaged)?;
        }
    }
    // Terraform does not say which inputs are sensitive, so every attribute that can repeat an input has to be.
    let hides_echoes = bundled::hides_echoes().unwrap_or(true);
    let sandbox = bundled::sandbox_builder(policy, &interrupt).hide_echoes(hides_echoes).track_locations().build()?;
    if let Some(cli_config) = path_from_env("TF_CLI_CONFIG_FILE") {
        sandbox.hide(&cli_config);
    }
    for path in TERRAFORM_PATH_VARIABLES.into_iter().filter_map(path_from_env) {
        sandbox.protect(&path);
    }
    Ok(Arc::new(sandbox.provider(&name).await?))
}

fn load_policy(project: &Path) -> Result<Policy, Diagnostic> {
    match path_from_env("BULKHEAD_POLICY") {
        None => Policy::for_project(project),
        Some(file) if file.is_absolute() => Policy::from_operator(&file, project),
        Some(file) => Err(Diagnostic::error(format!("BULKHEAD_POLICY is the relative path `{}`", file.display()))
            .detail("After -chdir, that would name a file in the project, and a project must not supply this policy.")
            .hint("give the policy's absolute path")
            .code(codes::POLICY)),
    }
}

fn path_from_env(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}
