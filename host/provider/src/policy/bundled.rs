//! The providers that are part of the program.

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
