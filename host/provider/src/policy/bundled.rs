//! The providers that are part of the program.

use bulkhead_model::{Diagnostic, ProviderSource};
/// A provider that is part of the program, and needs no entry in a project's policy.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Bundled {
    /// Its type name.
    pub name: &'static str,
    /// Its component.
    pub component: &'static [u8],
    /// Its default grants: the body of a `[providers.NAME]` table.
    pub grants: &'static str,
}

impl Bundled {
    /// The provider with this type name, component and default grants.
    pub const fn new(name: &'static str, component: &'static [u8], grants: &'static str) -> Self {
        Self { name, component, grants }
    }

    /// Whether it stands in for the provider inside Terraform, which users know as part of the
    /// language. It is granted nothing, so no policy has to list it.
    pub(super) fn is_builtin(&self) -> bool {
        self.name == "terraform"
    }
}

/// Fails if `source` is somebody else's provider, which only shares its `name` with a bundled one.
pub fn check_bundled_source(name: &str, source: &ProviderSource) -> Result<(), Diagnostic> {
    let upstream = match name {
        "kafka" => "mongey",
        "restapi" => "mastercard",
        _ => "hashicorp",
    };
    let ours = [
        format!("registry.opentofu.org/{upstream}/{name}"),
        format!("registry.opentofu.org/hashicorp/{name}"),
        format!("bulkhead.local/wasm/{name}"),
        "terraform.io/builtin/terraform".to_owned(),
    ];
    if ours.contains(&source.in_full().to_lowercase()) {
        return Ok(());
    }
    Err(Diagnostic::error(format!("{source} is not the provider that the bundled `{name}` stands in for")).hint(
        format!(
            "to use the bundled one, write `source = \"{upstream}/{name}\"` in `required_providers`\n\
         to use another, name its component in `source` under [providers.{name}] in bulkhead.toml"
        ),
    ))
}
