//! The `local` backend: a state file that is locked in the way that Terraform locks it.

mod companion;
mod journal;
mod locked;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bulkhead_model::Diagnostic;
use bulkhead_sys::files;
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::error::display_path;
use crate::replay::parse_state;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture, run_blocking};
use crate::{BackendSetup, FormatError, LockInfo, State, StateError};

const DEFAULT_FILE_NAME: &str = "terraform.tfstate";
const DEFAULT_WORKSPACE_DIR: &str = "terraform.tfstate.d";

pub(crate) fn schema() -> serde_json::Value {
    json!({ "attributes": { "path": { "type": "string" }, "workspace_dir": { "type": "string" } } })
}

pub(crate) fn open(setup: &BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic> {
    let workspaces_dir = setup.project.join(setup.string("workspace_dir").unwrap_or(DEFAULT_WORKSPACE_DIR));
    let state_path = if setup.workspace.is_default() {
        setup.project.join(setup.string("path").unwrap_or(DEFAULT_FILE_NAME))
    } else {
        workspaces_dir.join(setup.workspace.as_str()).join(DEFAULT_FILE_NAME)
    };
    Ok(Arc::new(LocalStore::new(state_path, workspaces_dir)))
}

/// The paths of a state file and of the files beside it.
#[derive(Debug, Clone)]
struct LocalStore {
    state_path: PathBuf,
    /// The file with the state as it was before the last run that changed it.
    backup_path: PathBuf,
    /// The file with the whole new state, which exists only while the state file is being rewritten.
    snapshot_path: PathBuf,
    /// The file with the changes that the state file does not have yet.
    journal_path: PathBuf,
    /// The file that says who holds the lock. It only informs, since the lock itself is on the state file.
    lock_info_path: PathBuf,
    /// The file with the last report of `reconcile`.
    report_path: PathBuf,
    /// The directory that has one directory for each workspace other than the default.
    workspaces_dir: PathBuf,
}

impl LocalStore {
    fn new(state_path: PathBuf, workspaces_dir: PathBuf) -> Self {
        let state_name = state_path.file_name().unwrap_or_default();
        let sibling = |prefix: &str, suffix: &str| {
            let mut name = OsString::from(prefix);
            name.push(state_name);
            name.push(suffix);
            state_path.with_file_name(name)
        };
        let hidden_prefix = if state_name.as_encoded_bytes().starts_with(b".") { "" } else { "." };
        Self {
            backup_path: sibling("", ".backup"),
            snapshot_path: sibling("", ".snapshot"),
            journal_path: sibling("", ".journal"),
            lock_info_path: sibling(hidden_prefix, ".lock.info"),
            report_path: sibling("", ".report"),
            state_path,
            workspaces_dir,
        }
    }

    /// Returns the directory that all the files are in.
    fn dir(&self) -> &Path {
        match self.state_path.parent() {
            Some(dir) if !dir.as_os_str().is_empty() => dir,
            _ => Path::new("."),
        }
    }

    fn list_workspaces(&self) -> io::Result<Vec<String>> {
        let entries = match self.workspaces_dir.read_dir() {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
            result => result?.collect::<io::Result<Vec<_>>>()?,
        };
        let dirs = entries.iter().filter(|entry| entry.path().is_dir());
        Ok(dirs.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect())
    }

    /// Parses the state file's bytes. An empty file counts as no state, because taking the lock creates the file.
    fn parse(&self, json: &[u8]) -> Result<State, StateError> {
        parse_state(json, &self.location())
    }

    fn read_unlocked(&self) -> Result<StoreContents, StateError> {
        files::refuse_special_file(&self.state_path).map_err(StateError::io("read", &self.state_path))?;
        let journal = companion::read(&self.journal_path)?.unwrap_or_default();
        let state = self.read_state_or_snapshot()?;
        // An empty state file with lock info beside it was created only to be locked.
        if state.is_empty() && self.state_path.exists() && !self.lock_info_path.exists() {
            self.refuse_if_backup_has_objects()?;
        }
        Ok(StoreContents { state, journal, ..StoreContents::default() })
    }

    /// Reads the state without the lock. During a rewrite of the state file, the snapshot has the state.
    fn read_state_or_snapshot(&self) -> Result<Vec<u8>, StateError> {
        let stored = self.read_state_file()?;
        if let Some(snapshot_json) = companion::read(&self.snapshot_path)?
            && let Ok(snapshot) = State::from_json(&snapshot_json)
            && is_unfinished_rewrite(&snapshot, &self.parse(&stored))
        {
            return Ok(snapshot_json);
        }
        // A rewrite may have been in progress during the first read, and have ended before the snapshot was read.
        if serde_json::from_slice::<IgnoredAny>(&stored).is_err() {
            return self.read_state_file();
        }
        Ok(stored)
    }

    /// Returns the state file's bytes, which are empty if the file does not exist.
    fn read_state_file(&self) -> Result<Vec<u8>, StateError> {
        match fs::read(&self.state_path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
            result => result.map_err(StateError::io("read", &self.state_path)),
        }
    }

    /// Fails if the backup has objects. It is called for an empty state file, such as a failed `… > terraform.tfstate`
    /// leaves. Treating that file as no state would create every object a second time.
    fn refuse_if_backup_has_objects(&self) -> Result<(), StateError> {
        if self.backup_has_objects()? {
            return Err(StateError::Emptied { location: self.location() });
        }
        Ok(())
    }
}

impl Store for LocalStore {
    fn location(&self) -> String {
        display_path(&self.state_path)
    }

    fn files(&self) -> Vec<PathBuf> {
        vec![
            self.state_path.clone(),
            self.backup_path.clone(),
            self.snapshot_path.clone(),
            self.journal_path.clone(),
            self.lock_info_path.clone(),
            self.report_path.clone(),
        ]
    }

    fn backup_has_objects(&self) -> Result<bool, StateError> {
        let Some(json) = companion::read(&self.backup_path)? else { return Ok(false) };
        Ok(State::from_json(&json).is_ok_and(|backup| !backup.is_empty()))
    }

    fn workspace_names(&self) -> StoreFuture<'_, Vec<String>> {
        let store = self.clone();
        Box::pin(run_blocking(move || store.list_workspaces().map_err(StateError::io("list", &store.workspaces_dir))))
    }

    fn exists(&self) -> StoreFuture<'_, bool> {
        let store = self.clone();
        Box::pin(run_blocking(move || store.dir().try_exists().map_err(StateError::io("look at", store.dir()))))
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        let store = self.clone();
        Box::pin(run_blocking(move || store.read_unlocked()))
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        let store = self.clone();
        let info = info.clone();
        Box::pin(run_blocking(move || locked::try_lock(store, &info)))
    }

    fn force_unlock<'a>(&'a self, _id: &'a str) -> StoreFuture<'a, ()> {
        let cause = "a local lock ends with the process that holds it, so stop that process".into();
        Box::pin(async { Err(StateError::ForceUnlockFailed { location: self.location(), cause }) })
    }

    fn read_report(&self) -> StoreFuture<'_, Option<Vec<u8>>> {
        let path = self.report_path.clone();
        Box::pin(run_blocking(move || companion::read(&path)))
    }

    fn write_report(&self, report: Bytes) -> StoreFuture<'_, ()> {
        let path = self.report_path.clone();
        Box::pin(run_blocking(move || {
            let temp_path = path.with_added_extension("new");
            companion::replace(&path, &temp_path, &report).map_err(StateError::io("write", &path))
        }))
    }
}

/// Returns whether `snapshot` comes from a rewrite that has not finished. `stored` is the parsed state file.
fn is_unfinished_rewrite(snapshot: &State, stored: &Result<State, StateError>) -> bool {
    match stored {
        Ok(stored) => {
            let is_same_history = stored.lineage.is_empty() || stored.lineage == snapshot.lineage;
            is_same_history && stored.serial < snapshot.serial
        }
        // The state file is not JSON for as long as it is being rewritten.
        Err(StateError::Format { problem: FormatError::Syntax(_), .. }) => true,
        Err(_) => false,
    }
}
