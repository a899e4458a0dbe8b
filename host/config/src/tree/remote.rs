//! The interface by which a [`Tree`](super::Tree) learns where its downloaded modules are.

use std::path::PathBuf;

use bulkhead_model::{Diagnostics, Span, Str};
use bulkhead_packages::Constraint;

/// A `module` block whose `source` is not a local directory.
#[derive(Debug, Clone)]
pub struct RemoteCall {
    /// The labels of the blocks that lead to this one, with dots between them.
    pub key: String,
    /// The block's `source`.
    pub source: Str,
    /// The block's `version`.
    pub constraint: Constraint,
    /// The location of the block's header.
    pub span: Span,
    /// The folder for the module's *package*, which is the whole repository or archive that holds it.
    pub package_dir: PathBuf,
}

/// Finds, or downloads, the modules that are not in a local directory.
pub trait RemoteModules {
    /// Returns, for each of `calls`, the module's directory within its package. `None` leaves the module to the list
    /// that `tofu get` writes.
    ///
    /// All calls that are known so far come at once, so that they can be served in parallel.
    fn locate(&self, calls: &[RemoteCall]) -> Result<Vec<Option<String>>, Diagnostics>;
}
