//! Finds the files of a directory that make up its module.

use std::fs;
use std::path::Path;

use bulkhead_model::Diagnostic;
use bulkhead_model::file_names::{
    CONFIGURATION_ENDINGS, OPENTOFU_ENDING, TERRAFORM_ENDING, is_configuration, without_json_ending,
};

/// Returns the names of the configuration files in `dir`, in order.
pub(super) fn configuration_files(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let names = file_names(dir)?;
    let mut configuration_files = Vec::new();
    for name in &names {
        // Editors keep their swap and lock files under names with a dot in front.
        let is_hidden = name.starts_with('.');
        let is_superseded = opentofu_name(name).is_some_and(|tofu_name| names.binary_search(&tofu_name).is_ok());
        if is_configuration(name) && !is_hidden && !is_superseded {
            configuration_files.push(name.clone());
        }
    }
    Ok(configuration_files)
}

/// Returns the name of the `.tofu` file that would be read instead of the `.tf` file called `name`.
fn opentofu_name(name: &str) -> Option<String> {
    let native_name = without_json_ending(name);
    let json_ending = &name[native_name.len()..];
    let stem = native_name.strip_suffix(TERRAFORM_ENDING)?;
    Some(format!("{stem}{OPENTOFU_ENDING}{json_ending}"))
}

/// Returns whether `path` names an override file, whose blocks are merged into those of the other files.
pub(super) fn is_override(path: &str) -> bool {
    let name = Path::new(path).file_name().and_then(|name| name.to_str());
    let Some(name) = name else { return false };
    let mut stems = CONFIGURATION_ENDINGS.iter().filter_map(|ending| without_json_ending(name).strip_suffix(ending));
    stems.any(|stem| stem == "override" || stem.ends_with("_override"))
}

/// Returns the sorted names of everything in `dir` that is not a directory.
pub(crate) fn file_names(dir: &Path) -> Result<Vec<String>, Diagnostic> {
    let cannot_list = |error| Diagnostic::error(format!("cannot list {}: {error}", dir.display()));
    let mut names = Vec::new();
    for entry in fs::read_dir(dir).map_err(cannot_list)? {
        let entry = entry.map_err(cannot_list)?;
        if !entry.path().is_dir() {
            names.push(entry.file_name().to_string_lossy().into_owned());
        }
    }
    names.sort();
    Ok(names)
}
