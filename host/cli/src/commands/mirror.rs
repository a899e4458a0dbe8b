//! `bulkhead mirror`: this program and its providers, as packages that Terraform and OpenTofu install.

use std::path::Path;

use bulkhead_bridge::mirror::{Change, Mirror, NAMESPACE, Package, instructions};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sandbox::{Interrupt, Policy};
use bulkhead_views::Output;

use crate::console::Console;
use crate::{Exit, bundled};

/// Both tools have this provider in themselves. Requiring ours would take `terraform_remote_state` from them.
const BUILT_IN: &str = "terraform";

pub(super) async fn run(
    dir: &Path,
    project: &Path,
    policy: Policy,
    console: &Console,
    interrupt: &Interrupt,
) -> Result<Exit, Diagnostics> {
    let packages = gather(policy, interrupt).await?;
    let dir = project.join(dir);
    let mirror = interrupt.run_blocking(move || Mirror::open(&dir)).await??;
    let mut names = Vec::new();
    let mut any_replaced = false;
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
        console.say(&format!("{verb} {NAMESPACE}/{} {version}\n", package.name));
        any_replaced |= change == Change::Replaced;
        names.push(package.name);
    }
    console.new_paragraph();
    console.print_data(&instructions(mirror.root(), project, &names));
    if any_replaced {
        console.new_paragraph();
        console.say("Run `init -upgrade` in each project that uses a replaced package, to renew its lock file.\n");
    }
    Ok(Exit::Success)
}

/// Every provider of the policy. All are checked before any is written.
async fn gather(policy: Policy, interrupt: &Interrupt) -> Result<Vec<Package>, Diagnostic> {
    let package = |name: &str| Package::new(name, policy.source_of(name, bundled::PROVIDERS)?);
    let names = policy.provider_names(bundled::PROVIDERS).into_iter().filter(|name| *name != BUILT_IN);
    let packages: Vec<_> = names.map(package).collect::<Result<_, _>>()?;
    if packages.is_empty() {
        return Err(Diagnostic::error("the policy lists no providers").hint("add a [providers.NAME] table for each"));
    }
    let sandbox = bundled::sandbox(policy, interrupt)?;
    for package in packages.iter().filter(|package| package.component.is_some()) {
        sandbox.provider(&package.name).await?;
    }
    Ok(packages)
}
