//! `bulkhead mirror`: packages this binary and its providers in a place that Terraform and OpenTofu install from.

mod addresses;
mod destination;

use bulkhead_bridge::mirror::{Change, NAMESPACE, Package, instructions};
use bulkhead_engine::{BackendOptions, Project};
use bulkhead_model::{Diagnostic, Diagnostics, ProviderSource};
use bulkhead_packages::{Version, parse_version};
use bulkhead_provider::policy::Download;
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
    let policy = install_providers(&installer, &project).await?;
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
    let old_addresses = addresses::in_use(project.as_ref().ok(), &names).await;
    console.new_paragraph();
    console.print_data(&instructions(&destination.method(), &project_dir, &names, &old_addresses));
    if has_replaced_any {
        console.new_paragraph();
        console.print_stderr(destination.advice_after_replacing());
    }
    Ok(Exit::Success)
}

/// Loads the project, if Bulkhead can. A project for the mirror may well use what only OpenTofu and Terraform support.
async fn load_if_supported(policy: &Policy, context: &Context) -> Result<Result<Project, Diagnostics>, Diagnostic> {
    let dir = context.working_dir()?;
    let policy = policy.clone();
    let load = move |options| Project::load(&dir, &policy, &options);
    context
        .interrupt
        .run_blocking(move || load(BackendOptions::Remembered).or_else(|_| load(BackendOptions::Unused)))
        .await
}

/// Downloads every provider of the policy, and returns the policy with their versions.
async fn install_providers(
    installer: &Installer,
    project: &Result<Project, Diagnostics>,
) -> Result<Policy, Diagnostics> {
    let policy = &installer.policy;
    let mut providers = installer.providers_of(None)?;
    // A configuration may use a native provider beside ours of the same name, and its constraint is not about ours.
    for mention in project.iter().flat_map(|project| project.tree().provider_mentions()) {
        if policy.download_for(&mention.address)?.is_some() {
            providers.require(&mention)?;
        }
    }
    for name in policy.provider_names(bundled::PROVIDERS) {
        let has_no_version = |download: Download| download.locked.is_none() && download.constraint.is_empty();
        if let Err(errors) = project
            && policy.download_named(name)?.is_some_and(has_no_version)
        {
            return Err(unknown_version_error(name, errors).into());
        }
        if let Some(address) = ProviderSource::parse(&format!("{NAMESPACE}/{name}")) {
            providers.include(&address)?;
        }
    }
    installer.install(&providers, None).await
}

fn unknown_version_error(name: &str, load_errors: &Diagnostics) -> Diagnostic {
    let cause = load_errors.first().map(|error| error.summary.as_str()).unwrap_or_default();
    Diagnostic::error(format!("nothing says which version of {name:?} to package"))
        .detail(format!("It is not in bulkhead.lock, and the configuration's constraints cannot be read: {cause}."))
        .hint(format!("run `bulkhead init` first, or add a `version` to [providers.{name}]"))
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
            let locked = policy.download_named(name)?.and_then(|download| download.locked);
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
