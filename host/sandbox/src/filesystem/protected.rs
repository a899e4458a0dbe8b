//! The files that no provider can write, whatever it was granted: writing one would let it change its own grants, the
//! state, or the code that runs next. Protected files that hold secrets cannot be read either.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bulkhead_model::file_names::{is_configuration, is_variable_file};
use parking_lot::Mutex;

use super::links::{real_path, resolve_parent};

/// The names that cannot be written, wherever they stand in a path. Nor can anything below them.
const UNWRITABLE_NAMES: [&str; 9] = [
    ".git",
    ".terraform",
    ".terraform.d",
    ".terraform.lock.hcl",
    ".terraformrc",
    ".tofurc",
    "bulkhead.local",
    "bulkhead.toml",
    "terraform.d",
];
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
/// The usual name for a project's own backend settings. A file of this name in another folder is not hidden, since it
/// is generated for another project.
const BACKEND_SETTINGS_NAME: &str = "backend.hcl";

/// The length of the header that comes before the name of the first file in a ZIP archive.
const ZIP_HEADER_LENGTH: usize = 30;

/// Returns whether a file with these `contents` is a saved plan, whatever its name.
pub(crate) fn is_saved_plan(contents: &[u8]) -> bool {
    if contents.starts_with(b"bulkhead plan ") {
        return true;
    }
    // Terraform's plan is a ZIP archive whose first file is called `tfplan`.
    contents.starts_with(b"PK") && contents.get(ZIP_HEADER_LENGTH..).is_some_and(|name| name.starts_with(b"tfplan"))
}

/// Decides which paths are protected: by their names, or because they have been added to one of these lists.
#[derive(Default)]
pub(crate) struct ProtectedPaths {
    unwritable: Mutex<Vec<PathBuf>>,
    unreadable: Mutex<Vec<PathBuf>>,
}

impl ProtectedPaths {
    /// Protects `path` from being written.
    pub(crate) fn forbid_writing(&self, path: &Path) {
        self.unwritable.lock().extend(link_and_target(path));
    }

    /// Protects `path` from being read or written.
    pub(crate) fn forbid_reading_and_writing(&self, path: &Path) {
        self.forbid_writing(path);
        self.unreadable.lock().extend(link_and_target(path));
    }

    /// Protects whatever the protected files at the top of the `project` are symlinks to, such as a shared `main.tf`.
    pub(crate) fn protect_symlink_targets_in(&self, project: &Path) {
        let Ok(entries) = project.read_dir() else { return };
        for entry in entries.flatten() {
            if !entry.file_type().is_ok_and(|file_type| file_type.is_symlink()) {
                continue;
            }
            let link = entry.path();
            if self.is_unreadable(&link, project) {
                self.forbid_reading_and_writing(&link);
            } else if self.is_unwritable(&link, project) {
                self.forbid_writing(&link);
            }
        }
    }

    /// Returns whether the file at `real`, a path with no symlinks, must not be read.
    pub(crate) fn is_unreadable(&self, real: &Path, project: &Path) -> bool {
        let name = real.file_name().map(lowercase).unwrap_or_default();
        has_protected_part(real, project, &CREDENTIAL_NAMES)
            || is_variable_file(&name)
            || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            || (name.ends_with(BACKEND_SETTINGS_NAME) && real.parent() == Some(project))
            || is_covered_by(real, &self.unreadable.lock())
    }

    /// Returns whether the file at `real`, a path with no symlinks, must not be written.
    pub(crate) fn is_unwritable(&self, real: &Path, project: &Path) -> bool {
        // A folder at the top of the project would take the place of the file with its name.
        let top_level_name = real.strip_prefix(project).ok().and_then(|relative| relative.iter().next());
        has_protected_part(real, project, &UNWRITABLE_NAMES)
            || real.file_name().is_some_and(is_terraform_input)
            || top_level_name.is_some_and(is_terraform_input)
            || is_covered_by(real, &self.unwritable.lock())
            || self.is_unreadable(real, project)
    }
}

/// Returns whether any part of the path `real` is one of the `names`, or belongs to a state. For a path inside the
/// `project`, the folders above the project do not count.
fn has_protected_part(real: &Path, project: &Path, names: &[&str]) -> bool {
    let mut parts = real.strip_prefix(project).unwrap_or(real).iter().map(lowercase);
    parts.any(|part| names.contains(&part.as_str()) || part.contains(STATE_INFIX))
}

/// Returns whether `name` is that of a configuration file, a variable file or a saved plan.
fn is_terraform_input(name: &OsStr) -> bool {
    let name = lowercase(name);
    is_configuration(&name) || is_variable_file(&name) || name.ends_with(".tfplan")
}

/// Returns `name` in lower case. Names are compared that way because some file systems ignore case.
fn lowercase(name: &OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

/// Returns the real path of `path` and, if it is a symlink, the path of the link itself. Both have to be protected,
/// or the link could be replaced.
fn link_and_target(path: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    let Ok(path) = std::path::absolute(path) else { return paths };
    if let Ok(target) = real_path(&path) {
        paths.push(target);
    }
    if let Some(link) = resolve_parent(&path) {
        paths.push(link);
    }
    paths.dedup();
    paths
}

/// Returns whether `real` is one of the `paths`, is below one, or is a sidecar of one.
fn is_covered_by(real: &Path, paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| real.starts_with(path) || is_sidecar(real, path))
}

/// Returns whether `file` is named after `path` and is in the same folder, as `prod.json.backup` and
/// `.prod.json.lock.info` are for `prod.json`.
fn is_sidecar(file: &Path, path: &Path) -> bool {
    if file.parent() != path.parent() {
        return false;
    }
    let Some(file_name) = file.file_name().and_then(OsStr::to_str) else { return false };
    let Some(path_name) = path.file_name().and_then(OsStr::to_str) else { return false };
    let suffix = file_name.trim_start_matches('.').strip_prefix(path_name.trim_start_matches('.'));
    suffix.is_some_and(|suffix| suffix.starts_with('.'))
}
