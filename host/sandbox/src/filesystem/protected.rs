//! The files that no provider can write, whatever it was granted: writing one would let it change its own grants, the
//! state, or the code that runs next. Protected files that hold secrets cannot be read either.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use bulkhead_model::file_names::{is_configuration, is_variable_file};
use bulkhead_model::secret_files::{belongs_to, has_secret_name, lowercase};
use parking_lot::Mutex;

use super::links::{real_path, resolve_parent};

/// The names that cannot be written, wherever they stand in a path. Nor can anything below them.
const UNWRITABLE_NAMES: [&str; 10] = [
    ".git",
    ".terraform",
    ".terraform.d",
    ".terraform.lock.hcl",
    ".terraformrc",
    ".tofurc",
    "bulkhead.local",
    "bulkhead.lock",
    "bulkhead.toml",
    "terraform.d",
];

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
        has_secret_name(real, project) || is_covered_by(real, &self.unreadable.lock())
    }

    /// Returns whether the file at `real`, a path with no symlinks, must not be written.
    pub(crate) fn is_unwritable(&self, real: &Path, project: &Path) -> bool {
        // A folder at the top of the project would take the place of the file with its name.
        let top_level_name = real.strip_prefix(project).ok().and_then(|relative| relative.iter().next());
        has_unwritable_part(real, project)
            || real.file_name().is_some_and(is_terraform_input)
            || top_level_name.is_some_and(is_terraform_input)
            || is_covered_by(real, &self.unwritable.lock())
            || self.is_unreadable(real, project)
    }
}

/// Returns whether any part of the path `real` is one of the [`UNWRITABLE_NAMES`]. For a path inside the `project`, the
/// folders above the project do not count.
fn has_unwritable_part(real: &Path, project: &Path) -> bool {
    let mut parts = real.strip_prefix(project).unwrap_or(real).iter().map(lowercase);
    parts.any(|part| UNWRITABLE_NAMES.contains(&part.as_str()))
}

/// Returns whether `name` is that of a configuration file, a variable file or a saved plan.
fn is_terraform_input(name: &OsStr) -> bool {
    let name = lowercase(name);
    is_configuration(&name) || is_variable_file(&name) || name.ends_with(".tfplan")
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

/// Returns whether `real` is one of the `paths`, is below one, or is kept beside one.
fn is_covered_by(real: &Path, paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| belongs_to(real, path))
}
