//! The providers that are built into the program.

use bulkhead_model::{Diagnostic, ProviderSource};

/// A provider that is built into the program, and needs no entry in a project's policy.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Bundled {
    /// The provider's type name.
    pub name: &'static str,
    /// The bytes of the provider's WebAssembly component.
    pub component: &'static [u8],
    /// The provider's default grants, written as the body of a `[providers.NAME]` table.
    pub grants: &'static str,
}

impl Bundled {
    /// Describes the provider with this type name, component and default grants.
    pub const fn new(name: &'static str, component: &'static [u8], grants: &'static str) -> Self {
        Self { name, component, grants }
    }

    /// Returns whether this replaces Terraform's built-in provider, which users know as part of the language.
    /// That provider is granted nothing, so no policy has to list it.
    pub(super) fn is_builtin(&self) -> bool {
        self.name == "terraform"
    }
}

/// Fails if `source` is somebody else's provider, which only shares its `name` with a bundled provider.
pub fn check_bundled_source(name: &str, source: &ProviderSource) -> Result<(), Diagnostic> {
    let upstream = match name {
        "kafka" => "mongey",
        "restapi" => "mastercard",
        _ => "hashicorp",
    };
    let accepted_sources = [
        format!("registry.opentofu.org/{upstream}/{name}"),
        format!("registry.opentofu.org/hashicorp/{name}"),
        format!("bulkhead.local/wasm/{name}"),
        "terraform.io/builtin/terraform".to_owned(),
    ];
    if accepted_sources.contains(&source.canonical_address().to_lowercase()) {
        return Ok(());
    }
    let summary = format!("{source} is not the provider that the bundled `{name}` stands in for");
    let hint = format!(
        "to use the bundled one, write `source = \"{upstream}/{name}\"` in `required_providers`\n\
         to use another, name its component in `source` under [providers.{name}] in bulkhead.toml"
    );
    Err(Diagnostic::error(summary).hint(hint))
}
