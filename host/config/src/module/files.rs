//! Which files of a directory make up its module.

use std::fs;
use std::path::Path;

use bulkhead_model::Diagnostic;
use bulkhead_model::file_names::{
    CONFIGURATION_ENDINGS, OPENTOFU_ENDING, TERRAFORM_ENDING, is_configuration, without_json_ending,
};

/// Returns the names of the configuration files in `dir`, in order.
pub(super) fn list(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let names = names(dir)?;
    let mut configuration_files = Vec::new();
    for name in &names {
        // Editors keep their swap and lock files under names with a dot in front.
        let is_hidden = name.starts_with('.');
        let is_superseded = opentofu_twin(name).is_some_and(|twin| names.binary_search(&twin).is_ok());
        if is_configuration(name) && !is_hidden && !is_superseded {
            configuration_files.push(name.clone());
        }
    }
    Ok(configuration_files)
}

/// Returns the name of the `.tofu` file that would be read instead of the `.tf` file called `name`.
fn opentofu_twin(name: &str) -> Option<String> {
    let native_name = without_json_ending(name);
    let json_ending = &name[native_name.len()..];
    let stem = native_name.strip_suffix(TERRAFORM_ENDING)?;
    Some(format!("{stem}{OPENTOFU_ENDING}{json_ending}"))
}

/// Whether the file at `path` changes the blocks of the others.
pub(super) fn is_override(path: &str) -> bool {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    let Some(name) = name else { return false };
    let mut stems = CONFIGURATION_ENDINGS.iter().filter_map(|ending| without_json_ending(name).strip_suffix(ending));
    stems.any(|stem| stem == "override" || stem.ends_with("_override"))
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
