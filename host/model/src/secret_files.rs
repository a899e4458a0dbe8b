//! Recognises the files that hold secrets, by their names and by their contents.
//!
//! No provider may read such a file. Under an operator's policy, the configuration may not read one either.

use std::ffi::OsStr;
use std::path::Path;

use crate::file_names::is_variable_file;

/// The number of bytes at the start of a file that are enough for [`is_saved_plan`] and [`is_state`].
pub const HEADER_BYTES: usize = 512;

/// The text in the names of the state, its backup, snapshot, journal and lock info, and the folder of workspaces.
const STATE_INFIX: &str = ".tfstate";

/// The files and folders in which Git, Terraform and the clients of state backends keep credentials.
const CREDENTIAL_NAMES: [&str; 11] = [
    ".aws",
    ".azure",
    ".git",
    ".git-credentials",
    ".netrc",
    ".pgpass",
    ".postgresql",
    ".terraform.d",
    ".terraformrc",
    ".tofurc",
    "bulkhead-backend.json",
];

/// The endings of files that hold the settings of a backend, or a saved plan.
const SECRET_SUFFIXES: [&str; 2] = [".tfbackend", ".tfplan"];

/// The usual name for a project's own backend settings. A file of this name in another folder does not count, since it
/// is generated for another project.
const BACKEND_SETTINGS_NAME: &str = "backend.hcl";

/// The length of the header that comes before the name of the first file in a ZIP archive.
const ZIP_HEADER_LENGTH: usize = 30;

/// Returns whether the name of the file at `path`, or of a folder above it, shows that the file holds secrets.
///
/// Neither path may have a symbolic link in it. The folders that `path` shares with the `project` do not count.
pub fn has_secret_name(path: &Path, project: &Path) -> bool {
    let name = path.file_name().map(lowercase).unwrap_or_default();
    let shared_parts = path.iter().zip(project).take_while(|(left, right)| left == right).count();
    let mut own_parts = path.iter().skip(shared_parts).map(lowercase);

    own_parts.any(|part| CREDENTIAL_NAMES.contains(&part.as_str()) || part.contains(STATE_INFIX))
        || is_variable_file(&name)
        || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
        || (name.ends_with(BACKEND_SETTINGS_NAME) && path.parent() == Some(project))
}

/// Returns whether a file that starts with these `contents` is a saved plan, whatever its name.
pub fn is_saved_plan(contents: &[u8]) -> bool {
    if contents.starts_with(b"bulkhead plan ") {
        return true;
    }
    // Terraform's plan is a ZIP archive whose first file is called `tfplan`.
    contents.starts_with(b"PK") && contents.get(ZIP_HEADER_LENGTH..).is_some_and(|name| name.starts_with(b"tfplan"))
}

/// Returns whether a file that starts with these `contents` is a state or a state's journal, whatever its name.
pub fn is_state(contents: &[u8]) -> bool {
    let header = String::from_utf8_lossy(&contents[..contents.len().min(HEADER_BYTES)]);
    ["\"version\":", "\"serial\":", "\"lineage\":"].iter().all(|key| header.contains(key))
}

/// Returns whether `file` is `path`, is below it, or is named after it and is in the same folder, as
/// `prod.json.backup` and `.prod.json.lock.info` are for `prod.json`.
pub fn belongs_to(file: &Path, path: &Path) -> bool {
    if file.starts_with(path) {
        return true;
    }
    if file.parent() != path.parent() {
        return false;
    }
    let Some(file_name) = file.file_name().and_then(OsStr::to_str) else { return false };
    let Some(path_name) = path.file_name().and_then(OsStr::to_str) else { return false };
    let suffix = file_name.trim_start_matches('.').strip_prefix(path_name.trim_start_matches('.'));
    suffix.is_some_and(|suffix| suffix.starts_with('.'))
}

/// Returns `name` in lower case. Names are compared that way because some file systems ignore case.
pub fn lowercase(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}
