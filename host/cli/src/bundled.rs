//! The providers that are built into the binary, each with the grants that it starts with.

use bulkhead_model::Diagnostic;
use bulkhead_sandbox::{Builder, Bundled, Interrupt, Policy, Sandbox};

macro_rules! bundled {
    ($name:literal) => {
        Bundled::new(
            $name,
            include_bytes!(concat!("../providers/", $name, ".wasm")),
            include_str!(concat!("../providers/", $name, ".toml")),
        )
    };
}

pub(crate) static PROVIDERS: &[Bundled] = &[
    bundled!("aws"),
    bundled!("kafka"),
    bundled!("local"),
    bundled!("nomad"),
    bundled!("restapi"),
    bundled!("terraform"),
];

/// Says whether an attribute that can repeat an input is always sensitive. The Go `restapi` provider reads it too.
const HIDE_ECHOES: &str = "API_DATA_IS_SENSITIVE";

/// A sandbox with these providers and the user's compile cache, for objects that are kept in a state.
pub(crate) fn sandbox(policy: Policy, interrupt: &Interrupt) -> Result<Sandbox, Diagnostic> {
    builder(policy, interrupt).track_locations().build()
}

/// The same, before it is built.
pub(crate) fn builder(policy: Policy, interrupt: &Interrupt) -> Builder {
    // The host acts on this variable, so no provider is asked to.
    let variables = std::env::vars_os().filter(|(name, _)| name != HIDE_ECHOES);
    let variables = variables.filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let builder = Sandbox::builder(policy)
        .env(variables)
        .bundled(PROVIDERS)
        .interrupt(interrupt.clone())
        .hide_echoes(hides_echoes().unwrap_or(false))
        .compiler(bulkhead_sys::process::own_program());
    match Sandbox::user_cache_dir() {
        Some(dir) => builder.cache_dir(dir),
        None => builder,
    }
}

/// What the user has said about hiding attributes that can repeat an input. Any word but a "no" is a "yes".
pub(crate) fn hides_echoes() -> Option<bool> {
    let word = std::env::var(HIDE_ECHOES).ok().filter(|word| !word.is_empty())?;
    Some(!["false", "f", "0"].contains(&&*word.to_lowercase()))
}
