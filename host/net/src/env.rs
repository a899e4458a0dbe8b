//! The environment variables that this crate reads.

use std::collections::BTreeMap;

/// Environment variables by name. Callers pass them in, so that an embedder or a test decides which ones are seen.
pub type Env = BTreeMap<String, String>;

/// Returns the environment variables of this process, apart from any that are not valid Unicode.
pub fn process_env() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// Returns the value of the variable `name`. An empty variable counts as unset.
pub(crate) fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    env.get(name).map(String::as_str).filter(|value| !value.is_empty())
}

/// Returns the value of the variable `name` in upper case, or else of `name` as it is given.
pub(crate) fn variable_in_either_case<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    variable(env, &name.to_uppercase()).or_else(|| variable(env, name))
}
