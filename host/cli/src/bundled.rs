//! The providers that are built into the binary, each with the grants that it starts with.

use bulkhead_sandbox::Bundled;

macro_rules! bundled {
    ($name:literal) => {
        Bundled {
            name: $name,
            component: include_bytes!(concat!("../providers/", $name, ".wasm")),
            grants: include_str!(concat!("../providers/", $name, ".toml")),
        }
    };
}

pub(crate) static PROVIDERS: &[Bundled] =
    &[bundled!("aws"), bundled!("kafka"), bundled!("local"), bundled!("nomad"), bundled!("restapi")];
