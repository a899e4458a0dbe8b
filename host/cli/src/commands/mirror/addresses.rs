//! Finds the addresses that `state replace-provider` has to be given, to move a state to the mirror's providers.

use std::collections::BTreeSet;

use bulkhead_bridge::mirror::NAMESPACE;
use bulkhead_engine::Project;
use bulkhead_model::ProviderSource;
use bulkhead_provider::policy::Upstream;

/// Returns the addresses under which the project has the providers with these `names`.
///
/// A local state tells exactly. Otherwise an address has no host unless the configuration gives one, so that each tool
/// supplies its own registry, as it did when it wrote the state.
pub(super) async fn in_use(project: Option<&Project>, names: &[String]) -> BTreeSet<ProviderSource> {
    let is_to_move = |address: &ProviderSource| {
        names.iter().any(|name| **name == *address.type_name) && !address.to_string().starts_with(NAMESPACE)
    };
    if let Some(project) = project {
        if !project.backend().files().is_empty()
            && let Ok(state) = project.backend().read().await
        {
            let stored = state.resources.values().map(|resource| resource.provider.provider_source());
            let addresses: BTreeSet<_> = stored.filter(is_to_move).collect();
            if !addresses.is_empty() {
                return addresses;
            }
        }
        let mentioned = project.tree().provider_mentions().into_iter().map(|mention| mention.address);
        let addresses: BTreeSet<_> = mentioned.filter(is_to_move).collect();
        if !addresses.is_empty() {
            return addresses;
        }
    }
    let upstream_address = |name: &String| ProviderSource::parse(&format!("{}/{name}", Upstream::named(name)?.namespace));
    names.iter().filter_map(upstream_address).collect()
}
