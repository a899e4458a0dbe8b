//! Tells whether a project's files have changed.
//!
//! It compares what `stat` says. Unlike notifications, that also works on network file systems, and
//! when a link to a whole directory is swapped, as Kubernetes and git-sync do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bulkhead_model::file_names::{is_configuration, is_variable_file};
use bulkhead_sys::files::ChangeStamp;

#[derive(Clone, PartialEq)]
pub(crate) struct Watched {
    /// The directories of modules.
    pub(crate) dirs: BTreeSet<PathBuf>,
    /// Single files, which need not exist.
    pub(crate) files: BTreeSet<PathBuf>,
}

/// What is watched, as it was at one time.
#[derive(Clone, PartialEq)]
pub struct Stamps {
    watched: Watched,
    files: BTreeMap<PathBuf, ChangeStamp>,
}

impl Stamps {
    pub(crate) fn of(watched: Watched) -> Self {
        let entries = watched.dirs.iter().filter_map(|dir| dir.read_dir().ok()).flatten().flatten();
        let paths = entries.map(|entry| entry.path()).filter(|path| counts(path)).chain(watched.files.iter().cloned());
        let stamp = |path: PathBuf| {
            let metadata = path.metadata().ok()?;
            Some((path, ChangeStamp::of(&metadata)))
        };
        Self { files: paths.filter_map(stamp).collect(), watched }
    }

    /// The same files as they are now.
    pub fn again(self) -> Self {
        Self::of(self.watched)
    }

    pub(crate) fn watched(&self) -> &Watched {
        &self.watched
    }
}

fn counts(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_configuration(&name) || is_variable_file(&name)
}
