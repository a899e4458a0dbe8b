//! The providers that are built into the program.

use bulkhead_model::{Diagnostic, ProviderSource};
use bulkhead_packages::{Constraint, Version};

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

/// The Terraform provider that a bundled provider stands in for.
pub struct Upstream {
    /// The namespace in its source address.
    pub namespace: &'static str,
    name: &'static str,
    /// The release whose schema the bundled provider follows.
    version: Version,
}

static UPSTREAMS: [Upstream; 5] = [
    Upstream { namespace: "hashicorp", name: "aws", version: Version::new(6, 46, 0) },
    Upstream { namespace: "mongey", name: "kafka", version: Version::new(0, 13, 1) },
    Upstream { namespace: "hashicorp", name: "local", version: Version::new(2, 9, 0) },
    Upstream { namespace: "hashicorp", name: "nomad", version: Version::new(2, 6, 1) },
    Upstream { namespace: "mastercard", name: "restapi", version: Version::new(3, 0, 0) },
];

impl Upstream {
    /// Returns the provider that the bundled provider with this type name stands in for.
    pub fn named(name: &str) -> Option<&'static Self> {
        UPSTREAMS.iter().find(|upstream| upstream.name == name)
    }

    /// Returns a warning if the release that the bundled provider follows does not meet `constraint`.
    pub(super) fn check_constraint(&self, constraint: &str) -> Result<(), Diagnostic> {
        let Self { namespace, name, version } = self;
        if Constraint::parse(constraint).map_err(Diagnostic::warning)?.allows(version) {
            return Ok(());
        }
        let summary =
            format!("the bundled `{name}` follows {namespace}/{name} {version}, which does not meet {constraint:?}");
        Err(Diagnostic::warning(summary).hint(format!(
            "widen the constraint, or run `bulkhead plugin add {namespace}/{name}` to build a release that meets it"
        )))
    }
}

/// Returns the upstream of the bundled provider that `address` means, if it means one by its usual address.
pub(super) fn upstream_of(address: &ProviderSource) -> Option<&'static Upstream> {
    let upstream = Upstream::named(&address.type_name)?;
    if is_in_namespace(address, upstream.namespace) || is_in_namespace(address, "hashicorp") {
        Some(upstream)
    } else {
        None
    }
}

/// Returns whether `address` is the one under which a mirror serves a provider to OpenTofu and Terraform.
pub(super) fn is_mirror_address(address: &ProviderSource) -> bool {
    address.host.as_deref() == Some("bulkhead.local") && &*address.namespace == "wasm"
}

fn is_in_namespace(address: &ProviderSource, namespace: &str) -> bool {
    short_address(address).to_lowercase().starts_with(&format!("{namespace}/"))
}

/// Fails if `source` is somebody else's provider, which only shares its `name` with a bundled provider.
pub fn check_bundled_source(name: &str, source: &ProviderSource) -> Result<(), Diagnostic> {
    let upstream = Upstream::named(name).map_or("hashicorp", |upstream| upstream.namespace);
    let is_builtin = source.canonical_address() == "terraform.io/builtin/terraform";
    if is_builtin || is_mirror_address(source) || is_in_namespace(source, "hashicorp") || upstream_of(source).is_some()
    {
        return Ok(());
    }
    let summary = format!("{source} is not the provider that the bundled `{name}` stands in for");
    let hint = format!(
        "to use the bundled one, write `source = \"{upstream}/{name}\"` in `required_providers`\n\
         to use another, name its component in `source` under [providers.{name}] in bulkhead.toml\n\
         to build it from its Go source, run `bulkhead plugin add {}`",
        short_address(source)
    );
    Err(Diagnostic::error(summary).hint(hint))
}

/// Returns an address as a user would type it, with a host only if that is not a default registry.
pub(super) fn short_address(address: &ProviderSource) -> String {
    address.canonical_address().trim_start_matches("registry.opentofu.org/").to_owned()
}
