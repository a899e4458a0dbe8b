//! `bulkhead mirror`: packages this binary and its providers in a place that Terraform and OpenTofu install from.

mod addresses;
mod destination;

use bulkhead_bridge::mirror::{Change, NAMESPACE, Package, instructions};
use bulkhead_engine::{BackendOptions, Project};
use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_packages::{Version, parse_version};
use bulkhead_registry::Selection;
use bulkhead_sandbox::{Interrupt, Policy};
use bulkhead_views::Output;

use self::destination::Destination;
use super::install::Installer;
use super::{CommandResult, Context};
use crate::{Exit, args, bundled};

/// Terraform and OpenTofu have this provider built in. Requiring ours would take `terraform_remote_state` from them.
const BUILT_IN_PROVIDER: &str = "terraform";

pub(super) async fn run(args: &args::Mirror, context: &Context) -> CommandResult {
    let Context { console, interrupt, .. } = context;
    let project_dir = context.working_dir()?;
    let installer =
        Installer::new(context, Policy::choose(context.operator_policy.as_deref(), &project_dir)?, Selection::Locked)?;
    let project = load_if_supported(&installer.policy, context).await?;
    let policy = install_providers(&installer, project.as_ref()).await?;
    let packages = prepare_packages(&policy, interrupt).await?;

    let mut destination = Destination::open(args, &project_dir, interrupt).await?;
    let mut has_replaced_any = false;
    for package in &packages {
        let (version, change) = interrupt.unless_stopped(destination.publish(package, &installer.downloader)).await??;
        let verb = match change {
            Change::Added => "Packaged",
            Change::Replaced => "Replaced",
            Change::None => "Kept",
        };
        console.print_stderr(&format!("{verb} {NAMESPACE}/{} {version}\n", package.name));
        has_replaced_any |= change == Change::Replaced;
    }
    installer.finish(policy.lock(), None)?;

    let names: Vec<String> = packages.into_iter().map(|package| package.name).collect();
    let old_addresses = addresses::in_use(project.as_ref(), &names).await;
    console.new_paragraph();
    console.print_data(&instructions(&destination.method(), &project_dir, &names, &old_addresses));
    if has_replaced_any {
        console.new_paragraph();
        console.print_stderr(destination.advice_after_replacing());
    }
    Ok(Exit::Success)
}

/// Loads the project, which only refines the choice of versions and the instructions. A project for the mirror may well
/// use what only OpenTofu and Terraform support, so it is no error if it does not load.
async fn load_if_supported(policy: &Policy, context: &Context) -> Result<Option<Project>, Diagnostic> {
    let dir = context.working_dir()?;
    let policy = policy.clone();
    let load = move |options| Project::load(&dir, &policy, &options).ok();
    context
        .interrupt
        .run_blocking(move || load(BackendOptions::Remembered).or_else(|| load(BackendOptions::Unused)))
        .await
}

/// Downloads every provider of the policy, and returns the policy with their versions.
async fn install_providers(installer: &Installer, project: Option<&Project>) -> Result<Policy, Diagnostics> {
    let mut providers = installer.providers_of(None)?;
    // A configuration may use a native provider beside ours of the same name, and its constraint is not about ours.
    for mention in project.into_iter().flat_map(|project| project.tree().provider_mentions()) {
        if installer.policy.download(&mention.address.type_name, Some(&mention.address))?.is_some() {
            providers.require(&mention)?;
        }
    }
    for name in installer.policy.provider_names(bundled::PROVIDERS) {
        providers.include(name, None)?;
    }
    installer.install(&providers, None).await
}

/// Returns a package for every provider of the policy. All of them are checked before any is written.
async fn prepare_packages(policy: &Policy, interrupt: &Interrupt) -> Result<Vec<Package>, Diagnostic> {
    let sandbox = bundled::sandbox(policy.clone(), interrupt)?;
    let own_version = Version::parse(env!("CARGO_PKG_VERSION")).expect("Cargo requires a valid version");
    let mut packages = Vec::new();
    for name in policy.provider_names(bundled::PROVIDERS) {
        if name == BUILT_IN_PROVIDER {
            continue;
        }
        let mut package = Package::new(name, own_version.clone(), policy.source_of(name, bundled::PROVIDERS)?)?;
        if package.component.is_some() {
            let declared = parse_version(&sandbox.provider(name).await?.schema().version);
            let locked = policy.download(name, None)?.and_then(|download| download.locked);
            package.version = locked.map(|locked| locked.version).or(declared).unwrap_or(package.version);
        }
        packages.push(package);
    }
    if packages.is_empty() {
        let error = Diagnostic::error("the policy lists no providers");
        return Err(error.hint("add a [providers.NAME] table to bulkhead.toml for each provider"));
    }
    Ok(packages)
}
