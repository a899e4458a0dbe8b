//! `bulkhead mirror`: packages this binary and its providers in a directory that Terraform and OpenTofu install from.

use std::path::Path;

use bulkhead_bridge::mirror::{Change, Mirror, NAMESPACE, Package, instructions};
use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Interrupt, Policy};
use bulkhead_views::Output;

use super::{CommandResult, Context};
use crate::{Exit, bundled};

/// Terraform and OpenTofu have this provider built in. Requiring ours would take `terraform_remote_state` from them.
const BUILT_IN_PROVIDER: &str = "terraform";

pub(super) async fn run(mirror_dir: &Path, context: &Context) -> CommandResult {
    let Context { console, interrupt, .. } = context;
    let project_dir = context.working_dir()?;
    let policy = Policy::choose(context.operator_policy.as_deref(), &project_dir)?;
    let packages = prepare_packages(policy, interrupt).await?;
    let mirror_dir = project_dir.join(mirror_dir);
    let mirror = interrupt.run_blocking(move || Mirror::open(&mirror_dir)).await??;
    let mut names = Vec::new();
    let mut has_replaced_any = false;
    for package in packages {
        if interrupt.is_stopped() {
            return Err(Diagnostic::interrupted().into());
        }
        let (version, change) = tokio::task::block_in_place(|| mirror.publish(&package))?;
        let verb = match change {
            Change::Added => "Packaged",
            Change::Replaced => "Replaced",
            Change::None => "Kept",
        };
        console.print_stderr(&format!("{verb} {NAMESPACE}/{} {version}\n", package.name));
        has_replaced_any |= change == Change::Replaced;
        names.push(package.name);
    }
    console.new_paragraph();
    console.print_data(&instructions(mirror.root(), &project_dir, &names));
    if has_replaced_any {
        console.new_paragraph();
        console.print_stderr(
            "Run `init -upgrade` in each project that uses a replaced package, to renew its lock file.\n",
        );
    }
    Ok(Exit::Success)
}

/// Returns a package for every provider of the policy. All of them are checked before any is written.
async fn prepare_packages(policy: Policy, interrupt: &Interrupt) -> Result<Vec<Package>, Diagnostic> {
    let mut packages = Vec::new();
    for name in policy.provider_names(bundled::PROVIDERS) {
        if name != BUILT_IN_PROVIDER {
            packages.push(Package::new(name, policy.source_of(name, bundled::PROVIDERS)?)?);
        }
    }
    if packages.is_empty() {
        let error = Diagnostic::error("the policy lists no providers");
        return Err(error.hint("add a [providers.NAME] table to bulkhead.toml for each provider"));
    }
    let sandbox = bundled::sandbox(policy, interrupt)?;
    for package in &packages {
        if package.component.is_some() {
            sandbox.provider(&package.name).await?;
        }
    }
    Ok(packages)
}
