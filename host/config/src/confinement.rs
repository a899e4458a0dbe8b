//! Keeps an untrusted project away from the files that it has no business with.
//!
//! A project is *confined* under an operator's policy. It can then read only below its *root*, which is usually its
//! repository, and cannot read the files there that hold secrets.

use std::fs;
use std::io::Read;
use std::path::{Component, Path, PathBuf};

use bulkhead_model::secret_files::{HEADER_BYTES, belongs_to, has_secret_name, is_saved_plan, is_state};
use parking_lot::Mutex;

/// The most symbolic links that are followed for one path.
const MAX_SYMLINKS: usize = 40;

/// The files that a confined project may read.
#[derive(Debug)]
pub struct Confinement {
    /// The project's directory, with no symbolic link in its path.
    project: PathBuf,
    /// The project's directory, or a directory above it.
    root: PathBuf,
    /// The files that are known to hold secrets, although their names do not show it.
    hidden: Mutex<Vec<PathBuf>>,
}

/// The reason why a confined project may not use a path.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Refusal {
    TooManySymlinks,
    OutsideRoot,
    HoldsSecrets,
}

impl Confinement {
    /// Confines the `project` to `root`. Both paths must be absolute, and have no symbolic link in them.
    pub fn new(project: &Path, root: &Path) -> Self {
        Self { project: project.to_owned(), root: root.to_owned(), hidden: Mutex::default() }
    }

    /// Keeps the project from reading the file at `path`, and the files that are kept beside it.
    pub fn hide(&self, path: &Path) {
        let path = self.project.join(path);
        self.hidden.lock().push(path.canonicalize().unwrap_or(path));
    }

    /// Returns what messages call the root.
    pub(crate) fn root_name(&self) -> &'static str {
        if self.root == self.project { "project" } else { "repository" }
    }

    /// Returns `path` as an absolute path with no `.` or `..` in it, going by its text alone.
    pub(crate) fn absolute(&self, path: &Path) -> PathBuf {
        let mut absolute = self.project.clone();
        path.components().for_each(|component| step(&mut absolute, component));
        absolute
    }

    pub(crate) fn is_in_project(&self, absolute: &Path) -> bool {
        absolute.starts_with(&self.project)
    }

    pub(crate) fn is_in_root(&self, absolute: &Path) -> bool {
        absolute.starts_with(&self.root)
    }

    /// Resolves `path`, which is relative to the project unless it is absolute, and follows its symbolic links.
    ///
    /// The path is resolved one component at a time, and is refused at the first step out of the root. So the result
    /// never depends on what exists outside.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let mut resolved = self.project.clone();
        let mut remaining = path.to_owned();
        let mut symlinks_followed = 0;

        while let Some(component) = remaining.components().next() {
            step(&mut resolved, component);
            remaining = remaining.components().skip(1).collect();

            // A path may reach the root through the root's ancestors, none of which is a symbolic link.
            if !self.is_in_root(&resolved) && !self.root.starts_with(&resolved) {
                break;
            }
            if let Ok(target) = fs::read_link(&resolved) {
                symlinks_followed += 1;
                if symlinks_followed > MAX_SYMLINKS {
                    return Err(Refusal::TooManySymlinks);
                }
                resolved.pop();
                remaining = target.join(remaining);
            }
        }
        if self.is_in_root(&resolved) { Ok(resolved) } else { Err(Refusal::OutsideRoot) }
    }

    /// Returns whether the file or the directory at a `resolved` path holds secrets, going by its name.
    pub(crate) fn is_hidden(&self, resolved: &Path) -> bool {
        has_secret_name(resolved, &self.project) || self.hidden.lock().iter().any(|hidden| belongs_to(resolved, hidden))
    }

    /// Fails if the file at a `resolved` path holds secrets, going by its name or by its contents.
    pub(crate) fn check_readable(&self, resolved: &Path) -> Result<(), Refusal> {
        if self.is_hidden(resolved) || has_secret_contents(resolved) { Err(Refusal::HoldsSecrets) } else { Ok(()) }
    }
}

/// Returns whether the file at `path` is a state or a saved plan. Those of another project can have any name.
fn has_secret_contents(path: &Path) -> bool {
    let mut header = Vec::new();
    let is_read = path.is_file()
        && fs::File::open(path).and_then(|file| file.take(HEADER_BYTES as u64).read_to_end(&mut header)).is_ok();
    is_read && (is_state(&header) || is_saved_plan(&header))
}

fn step(path: &mut PathBuf, component: Component<'_>) {
    match component {
        Component::CurDir => {}
        Component::ParentDir => {
            path.pop();
        }
        _ => path.push(component),
    }
}
