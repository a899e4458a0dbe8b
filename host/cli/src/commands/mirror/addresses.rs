//! Finds the addresses that `state replace-provider` has to be given, to move a state to the mirror's providers.

use std::collections::BTreeSet;

use bulkhead_bridge::mirror::NAMESPACE;
use bulkhead_engine::Project;
use bulkhead_model::ProviderSource;
use bulkhead_provider::policy::Upstream;

/// The hosts that a state may have for an address that has none, depending on which tool wrote it.
const DEFAULT_HOSTS: [&str; 2] = ["registry.terraform.io", "registry.opentofu.org"];

/// Returns the full addresses under which the project's state may have the providers with these `names`.
///
/// A local state tells exactly. A state on a server is not read, since `mirror` needs none of the backend's
/// credentials.
pub(super) async fn in_use(project: Option<&Project>, names: &[String]) -> BTreeSet<ProviderSource> {
    let is_to_move = |address: &ProviderSource| {
        names.iter().any(|name| **name == *address.type_name) && !address.to_string().starts_with(NAMESPACE)
    };
    let mut addresses = Vec::new();
    if let Some(project) = project {
        if !project.backend().files().is_empty()
            && let Ok(state) = project.backend().read().await
        {
            addresses.extend(
                state.resources.values().map(|resource| resource.provider.provider_source()).filter(is_to_move),
            );
        }
        if addresses.is_empty() {
            addresses.extend(
                project.tree().provider_mentions().into_iter().map(|mention| mention.address).filter(is_to_move),
            );
        }
    }
    if addresses.is_empty() {
        addresses.extend(names.iter().filter_map(|name| upstream_address(name)));
    }
    addresses.into_iter().flat_map(with_each_possible_host).collect()
}

fn upstream_address(name: &str) -> Option<ProviderSource> {
    ProviderSource::parse(&format!("{}/{name}", Upstream::named(name)?.namespace))
}

fn with_each_possible_host(address: ProviderSource) -> Vec<ProviderSource> {
    if address.host.is_some() {
        return vec![address];
    }
    DEFAULT_HOSTS.iter().map(|&host| ProviderSource { host: Some(host.into()), ..address.clone() }).collect()
}
