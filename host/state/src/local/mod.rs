//! The `local` backend: a file, locked the way Terraform locks it.

mod locked;
pub(crate) mod os;

use std::ffi::OsString;
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use self::locked::LockedFile;
use crate::backend::{Pending, Store, Taken, blocking};
use crate::error::location;
use crate::{FormatError, LockInfo, State, StateError};

/// A state file and its companions.
#[derive(Debug, Clone)]
pub(crate) struct Local {
    path: PathBuf,
    /// The state as it was before the last run that changed it.
    backup: PathBuf,
    /// The whole new state, for as long as the state file is being rewritten.
    snapshot: PathBuf,
    /// Who holds the lock. It only informs: the lock itself is on the state file.
    info: PathBuf,
}

impl Local {
    pub(crate) fn new(path: PathBuf) -> Self {
        let name = path.file_name().unwrap_or_default();
        let beside = |prefix: &str, suffix: &str| {
            path.with_file_name([prefix.as_ref(), name, suffix.as_ref()].into_iter().collect::<OsString>())
        };
        let hidden = if name.as_encoded_bytes().starts_with(b".") { "" } else { "." };
        Self {
            backup: beside("", ".backup"),
            snapshot: beside("", ".snapshot"),
            info: beside(hidden, ".lock.info"),
            path,
        }
    }

    fn dir(&self) -> &Path {
        self.path.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }

    /// Reads the state file's bytes. Taking the lock creates the file, so an empty one is no state.
    fn parse(&self, json: &[u8]) -> Result<State, StateError> {
        if json.is_empty() {
            return Ok(State::default());
        }
        State::from_json(json).map_err(|problem| StateError::Format { location: location(&self.path), problem })
    }

    fn read_unlocked(&self) -> Result<State, StateError> {
        let read = || self.parse(&if_present(fs::read(&self.path), &self.path)?.unwrap_or_default());
        let stored = read();
        match read_companion(&self.snapshot)?.and_then(|json| State::from_json(&json).ok()) {
            Some(snapshot) if supersedes(&snapshot, &stored) => Ok(snapshot),
            // A rewrite may have been under way, and ended before we looked for its snapshot.
            None if is_torn(&stored) => read(),
            _ => stored,
        }
    }
}

impl Store for Local {
    fn location(&self) -> String {
        location(&self.path)
    }

    fn files(&self) -> Vec<PathBuf> {
        [&self.path, &self.backup, &self.snapshot, &self.info].map(PathBuf::clone).into()
    }

    fn read(&self) -> Pending<'_, State> {
        let local = self.clone();
        Box::pin(blocking(move || local.read_unlocked()))
    }

    fn try_lock(&self, info: LockInfo) -> Pending<'_, Taken> {
        let local = self.clone();
        Box::pin(blocking(move || LockedFile::take(local, &info)))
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
    let read = os::companion().open(path).and_then(|mut file| file.read_to_end(&mut bytes));
    if_present(read.map(|_| bytes), path)
}

fn if_present(read: io::Result<Vec<u8>>, path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match read {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        read => read.map(Some).map_err(StateError::io("read", path)),
    }
}
