//! The files that no provider can write, whatever it was granted: writing one would let it change
//! its own grants, the state, or the code that runs next.

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::files::real_path;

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
const SUFFIXES: [&str; 7] = [".tf", ".tf.json", ".tfplan", ".tofu", ".tofu.json", ".tfvars", ".tfvars.json"];
/// Covers the state, its backup, snapshot, journal and lock info, and the folder of workspaces.
const STATE: &str = ".tfstate";

/// Protected paths that their names do not give away.
#[derive(Default)]
pub(crate) struct Protected(Mutex<Vec<PathBuf>>);

impl Protected {
    pub(crate) fn add(&self, path: &Path) {
        let Ok(path) = std::path::absolute(path) else { return };
        // A symlink is protected as well as what it leads to, or it could be replaced.
        let link =
            path.parent().zip(path.file_name()).and_then(|(parent, name)| Some(real_path(parent).ok()?.join(name)));
        self.0.lock().extend(real_path(&path).into_iter().chain(link));
    }

    /// Protects whatever the project's own files are symlinks to, such as a shared `main.tf`.
    pub(crate) fn add_links_in(&self, project: &Path) {
        let entries = project.read_dir().into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        links.map(|link| link.path()).filter(|link| self.covers(link, project)).for_each(|link| self.add(&link));
    }

    /// Whether the file at `real`, a path with no symlinks, is protected. The folders that the
    /// `project` itself stands in do not count by name.
    pub(crate) fn covers(&self, real: &Path, project: &Path) -> bool {
        // Some file systems ignore case.
        let lower = |part: &std::ffi::OsStr| part.to_string_lossy().to_lowercase();
        let mut parts = real.strip_prefix(project).unwrap_or(real).iter().map(lower);
        // A folder at the top of the project would take the place of the file with its name.
        let top = real.strip_prefix(project).ok().and_then(|inside| inside.iter().next());
        let mut names = real.file_name().into_iter().chain(top).map(lower);
        parts.any(|part| NAMES.contains(&&*part) || part.contains(STATE))
            || names.any(|name| SUFFIXES.iter().any(|suffix| name.ends_with(suffix)))
            || self.0.lock().iter().any(|path| real.starts_with(path) || is_sidecar(real, path))
    }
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
