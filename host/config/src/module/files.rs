//! Which files of a directory make up its module.

use std::fs;
use std::path::Path;

use bulkhead_model::Diagnostic;

/// The endings of configuration files, each with the one that takes its place, as in OpenTofu.
const ENDINGS: [(&str, Option<&str>); 4] =
    [(".tf", Some(".tofu")), (".tf.json", Some(".tofu.json")), (".tofu", None), (".tofu.json", None)];

/// The names of the configuration files in `dir`, in order.
pub(super) fn list(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let names = names(dir)?;
    let is_read = |name: &&String| {
        // Editors keep their swap and lock files under names with a dot in front.
        split(name).filter(|_| !name.starts_with('.')).is_some_and(|(stem, rival)| {
            rival.is_none_or(|ending| names.binary_search(&format!("{stem}{ending}")).is_err())
        })
    };
    Ok(names.iter().filter(is_read).cloned().collect())
}

/// Whether the file at `path` changes the blocks of the others.
pub(super) fn is_override(path: &str) -> bool {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    name.and_then(split).is_some_and(|(stem, _)| stem == "override" || stem.ends_with("_override"))
}

fn split(name: &str) -> Option<(&str, Option<&'static str>)> {
    ENDINGS.iter().find_map(|(ending, rival)| Some((name.strip_suffix(ending)?, *rival)))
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
