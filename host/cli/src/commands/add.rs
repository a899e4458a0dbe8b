//! `bulkhead plugin add`, which gives the project a provider that is built from its Go source.

use std::path::Path;

use bulkhead_engine::BackendOptions;
use bulkhead_model::{Diagnostic, Diagnostics, ProviderSource, codes};
use bulkhead_packages::{GitUrl, ProviderLocation, Replacement, Repository, without_password};
use bulkhead_provider::Policy;
use bulkhead_registry::Selection;
use bulkhead_views::Output;

use super::Context;
use super::install::Installer;
use crate::bundled;

pub(super) async fn run(address: &str, url: Option<&str>, context: &Context) -> Result<(), Diagnostics> {
    if context.operator_policy.is_some() {
        let error = Diagnostic::error("`plugin add` edits the project's own bulkhead.toml, so it takes no `-policy`");
        return Err(error.hint("run it without one, and copy the provider's table to the operator's policy").into());
    }
    let (address, location) = find_location(address, url)?;
    let name = &*address.type_name;
    let dir = context.working_dir()?;
    let (policy, policy_text) = Policy::for_project(&dir)?.with_source(name, &location)?;

    let installer = Installer::new(context, policy, Selection::Locked)?;
    let (project, modules) = installer.load_project(BackendOptions::Unused).await?;
    let mut providers = installer.providers_of(Some(&project))?;
    providers.include(&address)?;
    let policy = installer.install(&providers, Some(&modules)).await?;
    let lock = policy.lock().clone();
    bundled::sandbox(policy, &context.interrupt)?.provider(name).await?;

    let new_policy = prepare_policy(&dir.join("bulkhead.toml"), &policy_text).map_err(write_error)?;
    installer.finish(&lock, Some(modules))?;
    new_policy.commit().map_err(write_error)?;
    let version = lock.providers.get(name).map(|locked| locked.version.to_string()).unwrap_or_default();
    context.console.print(&format!(
        "Added {name} {version} to bulkhead.toml and bulkhead.lock. Commit both.\n\
         It can reach only what [providers.{name}] grants it. `bulkhead plan` prints the grants that it lacks.\n"
    ));
    Ok(())
}

/// Returns the provider's address, and the place to get it from: the `url`, or else the repository on GitHub that both
/// public registries require a provider to have.
fn find_location(address: &str, url: Option<&str>) -> Result<(ProviderSource, ProviderLocation), Diagnostic> {
    let Some(address) = ProviderSource::parse(address).filter(|_| address.contains('/')) else {
        let error = Diagnostic::error("a provider's address is NAMESPACE/TYPE, as in `source` in `required_providers`");
        return Err(error.hint("to name its repository too, give the URL after the address"));
    };
    let ProviderSource { namespace, type_name, .. } = &address;
    let url = match url {
        Some(url) => url.to_owned(),
        None if address.is(&ProviderSource { host: None, ..address.clone() }) => {
            format!("https://github.com/{namespace}/terraform-provider-{type_name}")
        }
        None => {
            let error =
                Diagnostic::error(format!("{address} is not in a public registry, so its repository is unknown"));
            return Err(error.hint("give the repository's URL after the address"));
        }
    };
    let location = if url.starts_with("oci://") {
        Repository::parse(&url).map(ProviderLocation::Registry)
    } else {
        GitUrl::parse(url.trim_start_matches("git::")).map(ProviderLocation::Git)
    };
    let location = location.map_err(Diagnostic::error)?;
    if without_password(&url) != url {
        let error = Diagnostic::error("the URL has a login, which would be committed with bulkhead.toml");
        return Err(error.hint("leave it out, and give it to Git's credential helper instead"));
    }
    Ok((address, location))
}

/// Writes the policy's new `text` beside the real file, since several projects may share one through links.
fn prepare_policy(path: &Path, text: &str) -> std::io::Result<Replacement> {
    Replacement::prepare(&path.canonicalize().unwrap_or(path.to_owned()), text.as_bytes())
}

fn write_error(error: std::io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot write bulkhead.toml: {error}")).code(codes::IO)
}
