//! The environment variables of a Go provider's workers.

use crate::scope::ProviderScope;

/// Returns the name and the value of each variable that the policy grants, and that is set.
pub(crate) fn granted_variables(provider: &ProviderScope) -> impl Iterator<Item = (&String, &String)> {
    provider.grants().allow.env.iter().filter_map(|name| provider.host().env().get_key_value(name))
}

/// Returns the granted variables, with those that Go's runtime needs.
pub(super) fn worker_environment(provider: &ProviderScope) -> Vec<(String, String)> {
    let for_runtime = [
        ("PWD", provider.host().policy().project().to_string_lossy().into_owned()),
        // Collecting garbage is slow in Wasm, so it is put off until the memory would come near its limit.
        ("GOGC", "400".to_owned()),
        ("GOMEMLIMIT", (provider.grants().limits.memory / 3).to_string()),
    ];
    let mut env: Vec<_> = for_runtime.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
    env.extend(granted_variables(provider).map(|(name, value)| (name.clone(), value.clone())));
    env
}
