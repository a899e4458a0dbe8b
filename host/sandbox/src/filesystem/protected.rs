//! The files that no provider can write, whatever it was granted: writing one would let it change
//! its own grants, the state, or the code that runs next. Those that hold secrets cannot be read either.

use std::path::{Path, PathBuf};

use bulkhead_model::file_names::{is_configuration, is_variable_file};
use parking_lot::Mutex;

use crate::filesystem::real_path;

/// Protected wherever they stand in a path, along with all that is below them.
const NAMES: [&str; 9] = [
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
/// Covers the state, its backup, snapshot, journal and lock info, and the folder of workspaces.
const STATE: &str = ".tfstate";

/// The files and folders in which Git, Terraform and the clients of state backends keep credentials.
const CREDENTIALS: [&str; 11] = [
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
/// The usual name for a project's own backend settings. One in another folder is made for another project.
const BACKEND_SETTINGS: &str = "backend.hcl";

/// Whether a file with these contents is a saved plan, whatever its name. Terraform's are ZIP files.
pub(crate) fn is_saved_plan(contents: &[u8]) -> bool {
    let first_zipped_name = contents.strip_prefix(b"PK").and_then(|rest| rest.get(28..));
    contents.starts_with(b"bulkhead plan ") || first_zipped_name.is_some_and(|name| name.starts_with(b"tfplan"))
}

/// Protected paths that their names do not give away.
#[derive(Default)]
pub(crate) struct Protected {
    unwritable: Mutex<Vec<PathBuf>>,
    unreadable: Mutex<Vec<PathBuf>>,
}

impl Protected {
    /// Protects `path` from being written.
    pub(crate) fn add(&self, path: &Path) {
        self.unwritable.lock().extend(link_and_target(path));
    }

    /// Protects `path` from being read or written.
    pub(crate) fn hide(&self, path: &Path) {
        self.add(path);
        self.unreadable.lock().extend(link_and_target(path));
    }

    /// Whether the file at `real`, a path with no symlinks, must not be read.
    pub(crate) fn hides(&self, real: &Path, project: &Path) -> bool {
        let mut parts = real.strip_prefix(project).unwrap_or(real).iter().map(lowercase);
        let name = real.file_name().map(lowercase).unwrap_or_default();
        parts.any(|part| CREDENTIALS.contains(&&*part) || part.contains(STATE))
            || is_variable_file(&name)
            || SECRET_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
            || (name.ends_with(BACKEND_SETTINGS) && real.parent() == Some(project))
            || is_among(real, &self.unreadable.lock())
    }

    /// Protects whatever the project's own files are symlinks to, such as a shared `main.tf`.
    pub(crate) fn add_links_in(&self, project: &Path) {
        let entries = project.read_dir().into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        for link in links.map(|link| link.path()) {
            if self.hides(&link, project) {
                self.hide(&link);
            } else if self.covers(&link, project) {
                self.add(&link);
            }
        }
    }

    /// Whether the file at `real`, a path with no symlinks, is protected. The folders that the
    /// `project` itself stands in do not count by name.
    pub(crate) fn covers(&self, real: &Path, project: &Path) -> bool {
        let mut parts = real.strip_prefix(project).unwrap_or(real).iter().map(lowercase);
        // A folder at the top of the project would take the place of the file with its name.
        let top = real.strip_prefix(project).ok().and_then(|inside| inside.iter().next());
        let mut names = real.file_name().into_iter().chain(top).map(lowercase);
        parts.any(|part| NAMES.contains(&&*part) || part.contains(STATE))
            || names.any(|name| is_configuration(&name) || is_variable_file(&name) || name.ends_with(".tfplan"))
            || is_among(real, &self.unwritable.lock())
            || self.hides(real, project)
    }
}

/// Some file systems ignore case.
fn lowercase(name: &std::ffi::OsStr) -> String {
    name.to_string_lossy().to_lowercase()
}

/// A symlink is protected as well as what it leads to, or it could be replaced.
fn link_and_target(path: &Path) -> Vec<PathBuf> {
    let Ok(path) = std::path::absolute(path) else { return Vec::new() };
    let link = path.parent().zip(path.file_name()).and_then(|(parent, name)| Some(real_path(parent).ok()?.join(name)));
    let mut paths: Vec<_> = real_path(&path).into_iter().chain(link).collect();
    paths.dedup();
    paths
}

fn is_among(real: &Path, paths: &[PathBuf]) -> bool {
    paths.iter().any(|path| real.starts_with(path) || is_sidecar(real, path))
}

/// Whether `file` is named after `path` and beside it, as `prod.json.backup` or `.prod.json.lock.info` are.
fn is_sidecar(file: &Path, path: &Path) -> bool {
    let names = file.file_name().zip(path.file_name()).and_then(|(file, path)| file.to_str().zip(path.to_str()));
    file.parent() == path.parent()
        && names.is_some_and(|(file, name)| {
            file.trim_start_matches('.')
                .strip_prefix(name.trim_start_matches('.'))
                .is_some_and(|end| end.starts_with('.'))
        })
}
