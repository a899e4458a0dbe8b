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

/// A sandbox with these providers, and the user's compile cache.
pub(crate) fn sandbox(policy: Policy, interrupt: &Interrupt) -> Result<Sandbox, Diagnostic> {
    builder(policy, interrupt).build()
}

/// The same, before it is built.
pub(crate) fn builder(policy: Policy, interrupt: &Interrupt) -> Builder {
    let builder = Sandbox::builder(policy).bundled(PROVIDERS).interrupt(interrupt.clone());
    Sandbox::user_cache_dir().into_iter().fold(builder, |builder, dir| builder.cache_dir(dir))
}
