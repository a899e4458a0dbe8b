//! The kinds of operation that the sandbox runs.

use std::fmt;

/// What an operation does. Most kinds are named after the export that they call.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum OperationKind {
    Describe,
    Validate,
    Upgrade,
    /// The start of a worker for a Go provider, which often logs in.
    Configure,
    Plan,
    /// The read of a managed object or of a data source.
    Read,
    Import,
    Create,
    /// A create, an update or a delete that runs only as far as its first change.
    Rehearse,
    Update,
    Delete,
}

impl OperationKind {
    /// Returns the name that the public API, messages, logs and a resource's `timeouts` block use for this kind.
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Describe => "describe",
            Self::Validate => "validate",
            Self::Upgrade => "upgrade",
            Self::Configure => "configure",
            Self::Plan => "plan",
            Self::Read => "read",
            Self::Import => "import",
            Self::Create => "create",
            Self::Rehearse => "rehearse",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl fmt::Display for OperationKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
