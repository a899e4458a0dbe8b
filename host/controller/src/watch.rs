//! Detects changes to a project's files.
//!
//! It compares *stamps*, which are what `stat` says about a file. Unlike notifications, that also works on network
//! file systems, and when a link to a whole directory is swapped, as Kubernetes and git-sync do.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use bulkhead_model::file_names::{is_configuration, is_variable_file};
use bulkhead_sys::files::ChangeStamp;

/// The paths to watch.
#[derive(Clone, PartialEq)]
pub(crate) struct WatchList {
    /// The directories of modules. Their configuration files and variable files are watched.
    pub(crate) module_dirs: BTreeSet<PathBuf>,
    /// Single files, which need not exist.
    pub(crate) files: BTreeSet<PathBuf>,
}

/// The stamps of all watched files at one time. Two of these are equal if no file has changed between them.
#[derive(Clone, PartialEq)]
pub(crate) struct FileStamps {
    watch_list: WatchList,
    stamps: BTreeMap<PathBuf, ChangeStamp>,
}

impl FileStamps {
    /// Takes the stamp of every watched file that exists.
    pub(crate) fn take(watch_list: WatchList) -> Self {
        let mut stamps = BTreeMap::new();
        let mut add_stamp = |path: PathBuf| {
            if let Ok(metadata) = path.metadata() {
                stamps.insert(path, ChangeStamp::of(&metadata));
            }
        };
        for dir in &watch_list.module_dirs {
            let Ok(entries) = dir.read_dir() else { continue };
            for entry in entries.flatten() {
                let path = entry.path();
                if is_part_of_module(&path) {
                    add_stamp(path);
                }
            }
        }
        for file in &watch_list.files {
            add_stamp(file.clone());
        }
        Self { watch_list, stamps }
    }

    /// Takes new stamps for the same watch list.
    pub(crate) fn retake(self) -> Self {
        Self::take(self.watch_list)
    }

    pub(crate) fn watch_list(&self) -> &WatchList {
        &self.watch_list
    }
}

fn is_part_of_module(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_configuration(&name) || is_variable_file(&name)
}
