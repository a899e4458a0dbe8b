//! The `local` backend: a file, locked the way Terraform locks it.

mod journal;
mod locked;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bulkhead_sys::files;
use bytes::Bytes;
use serde::de::IgnoredAny;
use serde_json::json;

use self::locked::LockedFile;
use crate::error::location;
use crate::store::{Contents, Held, Pending, Store, blocking};
use crate::{BackendKind, FormatError, LockInfo, State, StateError};

/// A state file and its companions.
#[derive(Debug, Clone)]
pub(crate) struct Local {
    path: PathBuf,
    /// The state as it was before the last run that changed it.
    backup: PathBuf,
    /// The whole new state, for as long as the state file is being rewritten.
    snapshot: PathBuf,
    /// The changes that the state file does not have yet.
    journal: PathBuf,
    /// Who holds the lock. It only informs: the lock itself is on the state file.
    info: PathBuf,
    /// What `reconcile` last found.
    report: PathBuf,
}

pub(crate) const KIND: BackendKind = BackendKind {
    name: "local",
    schema: || json!({ "attributes": { "path": { "type": "string" }, "workspace_dir": { "type": "string" } } }),
    open: |setup| {
        const FILE: &str = "terraform.tfstate";
        let path = match setup.workspace {
            workspace if workspace.is_default() => PathBuf::from(setup.text("path").unwrap_or(FILE)),
            workspace => [setup.text("workspace_dir").unwrap_or("terraform.tfstate.d"), workspace.as_str(), FILE]
                .iter()
                .collect(),
        };
        Ok(Arc::new(Local::new(setup.project.join(path))))
    },
};

impl Local {
    fn new(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default();
        let beside = |prefix: &str, suffix: &str| {
            path.with_file_name([prefix.as_ref(), name, suffix.as_ref()].into_iter().collect::<OsString>())
        };
        let hidden = if name.as_encoded_bytes().starts_with(b".") { "" } else { "." };
        Self {
            backup: beside("", ".backup"),
            snapshot: beside("", ".snapshot"),
            journal: beside("", ".journal"),
            info: beside(hidden, ".lock.info"),
            report: beside("", ".report"),
            path,
        }
    }

    fn dir(&self) -> &Path {
        self.path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Reads the state file's bytes. Taking the lock creates the file, so an empty one is no state.
    fn parse(&self, json: &[u8]) -> Result<State, StateError> {
        crate::replay::parse_state(json, &location(&self.path))
    }

    fn read_unlocked(&self) -> Result<Contents, StateError> {
        files::refuse_special_file(&self.path).map_err(StateError::io("read", &self.path))?;
        let read = || Ok::<_, StateError>(if_present(fs::read(&self.path), &self.path)?.unwrap_or_default());
        let (journal, stored) = (read_companion(&self.journal)?.unwrap_or_default(), read()?);
        let is_ahead = |json: &Vec<u8>| State::from_json(json).is_ok_and(|it| supersedes(&it, &self.parse(&stored)));
        let state = match read_companion(&self.snapshot)?.filter(is_ahead) {
            Some(snapshot) => snapshot,
            // A rewrite may have been under way, and ended before we looked for its snapshot.
            None if serde_json::from_slice::<IgnoredAny>(&stored).is_err() => read()?,
            None => stored,
        };
        // An empty file with a note beside it was made only to be locked.
        if state.is_empty() && self.path.exists() && !self.info.exists() {
            self.refuse_if_backup_has_objects()?;
        }
        Ok(Contents { state, journal, ..Contents::default() })
    }

    /// For an empty state file, which a failed `… > terraform.tfstate` leaves. Taking that for no
    /// state would create every object a second time.
    fn refuse_if_backup_has_objects(&self) -> Result<(), StateError> {
        if self.backup_has_objects()? {
            return Err(StateError::Emptied { location: location(&self.path) });
        }
        Ok(())
    }
}

impl Store for Local {
    fn location(&self) -> String {
        location(&self.path)
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.path, &self.backup, &self.snapshot, &self.journal, &self.info, &self.report].map(PathBuf::clone).into()
    }

    fn backup_has_objects(&self) -> Result<bool, StateError> {
        let backup = read_companion(&self.backup)?.and_then(|json| State::from_json(&json).ok());
        Ok(backup.is_some_and(|backup| !backup.is_empty()))
    }

    fn read(&self) -> Pending<'_, Contents> {
        let local = self.clone();
        Box::pin(blocking(move || local.read_unlocked()))
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        let (local, info) = (self.clone(), info.clone());
        Box::pin(blocking(move || LockedFile::take(local, &info)))
    }

    fn force_unlock<'a>(&'a self, _: &'a str) -> Pending<'a, ()> {
        let cause = "a local lock ends with the process that holds it, so end that".into();
        Box::pin(async { Err(StateError::NotForced { location: self.location(), cause }) })
    }

    fn read_report(&self) -> Pending<'_, Option<Vec<u8>>> {
        let path = self.report.clone();
        Box::pin(blocking(move || read_companion(&path)))
    }

    fn write_report(&self, report: Bytes) -> Pending<'_, ()> {
        let (path, draft) = (self.report.clone(), self.report.with_added_extension("new"));
        let write = move || locked::write_synced(&draft, &report).and_then(|()| fs::rename(&draft, &path));
        Box::pin(async { blocking(write).await.map_err(StateError::io("write", &self.report)) })
    }
}

fn is_torn(stored: &Result<State, StateError>) -> bool {
    matches!(stored, Err(StateError::Format { problem: FormatError::Syntax(_), .. }))
}

/// Whether `snapshot` is a rewrite of `stored` that has not been finished.
fn supersedes(snapshot: &State, stored: &Result<State, StateError>) -> bool {
    let precedes = |stored: &State| {
        stored.serial < snapshot.serial && (stored.lineage.is_empty() || stored.lineage == snapshot.lineage)
    };
    is_torn(stored) || stored.as_ref().is_ok_and(precedes)
}

fn read_companion(path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    let mut bytes = Vec::new();
    let file = files::refuse_special_file(path).and_then(|()| files::companion().open(path));
    let read = file.and_then(|mut file| file.read_to_end(&mut bytes));
    if_present(read.map(|_| bytes), path)
}

fn if_present(read: io::Result<Vec<u8>>, path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(StateError::io("read", path)),
    }
}
