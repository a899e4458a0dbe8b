//! Which files of a directory make up its module.

use std::fs;
use std::path::Path;

use bulkhead_model::{Diagnostic, Diagnostics};

/// The names of the `.tf` files in `dir`, in order. A file that Terraform or OpenTofu would read
/// and Bulkhead cannot is an error: without it, a plan would destroy what it declares.
pub(super) fn list(dir: &Path) -> Result<Vec<String>, Diagnostics> {
    let mut names = names(dir)?;
    // Editors keep their swap and lock files under such names.
    names.retain(|name| !name.starts_with('.'));
    let refused: Diagnostics = names.iter().filter_map(|name| refusal(name)).collect();
    names.retain(|name| name.ends_with(".tf"));
    if refused.is_empty() { Ok(names) } else { Err(refused) }
}

/// The names of all that is in `dir`, directories apart, in order.
pub(crate) fn names(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let entries = fs::read_dir(dir).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let entries = entries.map_err(|error| Diagnostic::error(format!("cannot list {}: {error}", dir.display())))?;
    let files = entries.iter().filter(|entry| !entry.path().is_dir());
    let mut names: Vec<_> = files.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

fn refusal(name: &str) -> Option<Diagnostic> {
    let (kind, hint) = if name.ends_with(".tf.json") {
        ("`.tf.json` files", "write it as a `.tf` file")
    } else if name.ends_with(".tofu") || name.ends_with(".tofu.json") {
        ("`.tofu` files", "write it as a `.tf` file")
    } else if name == "override.tf" || name.ends_with("_override.tf") {
        ("override files", "make its changes in the blocks that it overrides")
    } else {
        return None;
    };
    Some(Diagnostic::error(format!("{name}: {kind} are not supported yet")).hint(hint))
}
