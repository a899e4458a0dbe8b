//! The providers that are built into the binary, each with its default grants, and the sandbox that runs them.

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

/// The variable that makes every *echo* sensitive. An echo is an attribute that can repeat an input, such as a
/// server's response. The Go `restapi` provider reads this variable too.
const HIDE_ECHOES_VARIABLE: &str = "API_DATA_IS_SENSITIVE";

/// Returns a sandbox for objects that are kept in a state.
pub(crate) fn sandbox(policy: Policy, interrupt: &Interrupt) -> Result<Sandbox, Diagnostic> {
    sandbox_builder(policy, interrupt).track_locations().build()
}

/// Returns the builder of a sandbox that has the bundled providers, the user's compile cache and the audit log.
pub(crate) fn sandbox_builder(policy: Policy, interrupt: &Interrupt) -> Builder {
    let mut variables = Vec::new();
    for (name, value) in std::env::vars_os() {
        // Bulkhead itself acts on that one variable, so no provider gets it.
        if name != HIDE_ECHOES_VARIABLE
            && let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
        {
            variables.push((name, value));
        }
    }
    let builder = Sandbox::builder(policy)
        .env(variables)
        .bundled(PROVIDERS)
        .audit_log(crate::audit::log())
        .interrupt(interrupt.clone())
        .hide_echoes(hides_echoes().unwrap_or(false))
        .compiler(bulkhead_sys::process::own_program());
    match Sandbox::user_cache_dir() {
        Some(dir) => builder.cache_dir(dir),
        None => builder,
    }
}

/// Returns whether the user wants echoes hidden, if the variable is set. Any value that is not a "false" means yes.
pub(crate) fn hides_echoes() -> Option<bool> {
    let value = std::env::var(HIDE_ECHOES_VARIABLE).ok()?;
    match value.to_lowercase().as_str() {
        "" => None,
        "false" | "f" | "0" => Some(false),
        _ => Some(true),
    }
}
