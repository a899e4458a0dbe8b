//! The state file under its lock: taking it, rewriting it, and repairing it after a crash.
//!
//! The file is never replaced by a rename. The lock is on its inode, and a Terraform that waits for
//! the lock has that inode open: it would go on to write a file that no longer has a name. So a
//! write syncs a snapshot beside the file, rewrites the file in place, and removes the snapshot.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use bulkhead_model::Diagnostic;
use bulkhead_sys::{files, permissions};
use bytes::Bytes;
use parking_lot::Mutex;

use super::{Local, journal, read_companion, supersedes};
use crate::error::location;
use crate::recovery::write_aside;
use crate::store::{Contents, Held, Pending, blocking};
use crate::{LockInfo, State, StateError};

/// The state file, open and locked until this is dropped.
pub(super) struct LockedFile {
    local: Local,
    file: File,
    /// Whether the file is there only because it had to be locked.
    created: bool,
    backed_up: AtomicBool,
}

/// Work on the file shares it, so the lock outlasts a write that its caller has given up on.
struct HeldFile {
    location: String,
    locked: Mutex<Option<Arc<LockedFile>>>,
}

impl LockedFile {
    pub(super) fn take(local: Local, info: &LockInfo) -> Result<Box<dyn Held>, StateError> {
        let locked = Self::acquire(local)?;
        let path = &locked.local.info;
        let note = |mut file: File| file.write_all(&serde_json::to_vec(info)?);
        create(path).and_then(note).map_err(StateError::io("write", path))?;
        Ok(Box::new(HeldFile { location: location(&locked.local.path), locked: Mutex::new(Some(Arc::new(locked))) }))
    }

    fn acquire(local: Local) -> Result<Self, StateError> {
        let path = &local.path;
        fs::create_dir_all(local.dir()).map_err(StateError::io("create", local.dir()))?;
        files::refuse_special_file(path).map_err(StateError::io("open", path))?;
        loop {
            let created = !path.exists() && !path.is_symlink();
            let file =
                permissions::private_file_options().create(true).open(path).map_err(StateError::io("open", path))?;
            if !files::try_lock(&file).map_err(StateError::io("lock", path))? {
                let holder =
                    read_companion(&local.info).ok().flatten().and_then(|json| serde_json::from_slice(&json).ok());
                return Err(StateError::Locked { location: location(path), holder });
            }
            // The last holder removes a file that it left empty, perhaps after we opened it.
            if files::is_at(&file, path).map_err(StateError::io("lock", path))? {
                return Ok(Self { local, file, created, backed_up: AtomicBool::new(false) });
            }
        }
    }

    fn check(&self) -> Result<(), StateError> {
        let path = &self.local.path;
        if files::is_at(&self.file, path).map_err(StateError::io("look at", path))? {
            return Ok(());
        }
        Err(StateError::LockLost { location: location(path), cause: "the file was removed or replaced".into() })
    }

    fn read(&self) -> Result<Contents, StateError> {
        let (state, warning) = self.read_and_repair()?;
        if state.is_empty() && !self.created {
            self.local.refuse_if_backup_has_objects()?;
        }
        Ok(Contents { state, journal: journal::read_and_repair(&self.local)?, warnings: warning.into_iter().collect() })
    }

    fn contents(&self) -> Result<Vec<u8>, StateError> {
        let (mut file, mut json) = (&self.file, Vec::new());
        file.rewind().and_then(|()| file.read_to_end(&mut json)).map_err(StateError::io("read", &self.local.path))?;
        Ok(json)
    }

    /// Reads the state, having first settled any snapshot that a crash left behind.
    fn read_and_repair(&self) -> Result<(Vec<u8>, Option<Diagnostic>), StateError> {
        let Local { path, snapshot, .. } = &self.local;
        let contents = self.contents()?;
        let Some(json) = read_companion(snapshot)? else { return Ok((contents, None)) };
        let stored = self.local.parse(&contents);
        let settled = match State::from_json(&json) {
            Ok(state) if supersedes(&state, &stored) => {
                self.rewrite(&json).map_err(StateError::io("write", path))?;
                let summary = format!("a write of {} was cut short, and has now been finished", location(path));
                (json, Some(Diagnostic::warning(summary)))
            }
            Ok(_) if json != contents => {
                let copy = stored.and_then(|_| write_aside(self.local.dir(), "overtaken", &json))?;
                let summary = format!("a write of {} was cut short, and the file has changed since", location(path));
                let hint = format!("compare it with {}, and import any object that it lacks", location(&copy));
                (contents, Some(Diagnostic::warning(summary).hint(hint)))
            }
            // The crash came before the state file was touched, or after it was whole again.
            _ => stored.map(|_| (contents, None))?,
        };
        fs::remove_file(snapshot).map_err(StateError::io("remove", snapshot))?;
        Ok(settled)
    }

    fn write(&self, json: &[u8]) -> Result<(), StateError> {
        let Local { path, backup, snapshot, .. } = &self.local;
        // A snapshot that is still there is all that can repair the file after a rewrite that failed.
        if snapshot.exists() {
            self.read_and_repair()?;
        }
        if !self.backed_up.load(Relaxed) {
            let previous = self.contents()?;
            if !previous.is_empty() {
                write_synced(backup, &previous).map_err(StateError::io("write", backup))?;
            }
            self.backed_up.store(true, Relaxed);
        }
        let durable = write_synced(snapshot, json).and_then(|()| files::sync_dir(self.local.dir()));
        durable.map_err(StateError::io("write", snapshot))?;
        self.rewrite(json).map_err(StateError::io("write", path))?;
        fs::remove_file(snapshot).map_err(StateError::io("remove", snapshot))
    }

    /// Replaces the contents in place. The first byte is spoilt first and put right last, so that
    /// at no moment can any tool take the file for a state: neither a mix of old and new, which
    /// might well parse, nor an empty one, which would mean that nothing exists.
    fn rewrite(&self, json: &[u8]) -> io::Result<()> {
        let write_at = |offset, bytes: &[u8]| {
            let mut file = &self.file;
            file.seek(SeekFrom::Start(offset))?;
            file.write_all(bytes)?;
            file.sync_data()
        };
        permissions::hide_from_others(&self.file);
        let (first, rest) = json.split_at(json.len().min(1));
        write_at(0, b"!")?;
        self.file.set_len(json.len() as u64)?;
        write_at(1, rest)?;
        write_at(0, first)
    }
}

/// Nothing here can fail in a way that matters: closing the file frees the lock in any case.
impl Drop for LockedFile {
    fn drop(&mut self) {
        // If the path leads elsewhere now, it and the note may be another holder's.
        if files::is_at(&self.file, &self.local.path).unwrap_or(false) {
            fs::remove_file(&self.local.info).ok();
            if self.created && self.file.metadata().is_ok_and(|file| file.len() == 0) {
                fs::remove_file(&self.local.path).ok();
            }
        }
        files::unlock(&self.file).ok();
    }
}

impl HeldFile {
    fn locked(&self) -> Result<Arc<LockedFile>, StateError> {
        let released = || StateError::LockLost { location: self.location.clone(), cause: "it was released".into() };
        self.locked.lock().clone().ok_or_else(released)
    }

    fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&LockedFile) -> Result<T, StateError> + Send + 'static,
    ) -> Pending<'_, T> {
        Box::pin(async {
            let locked = self.locked()?;
            blocking(move || locked.check().and_then(|()| work(&locked))).await
        })
    }
}

impl Held for HeldFile {
    fn check(&self) -> Result<(), StateError> {
        self.locked()?.check()
    }

    fn read(&self) -> Pending<'_, Contents> {
        self.run(LockedFile::read)
    }

    fn write(&self, state: Bytes) -> Pending<'_, ()> {
        self.run(move |locked| locked.write(&state))
    }

    fn append(&self, line: Bytes) -> Pending<'_, ()> {
        self.run(move |locked| journal::append(&locked.local, &line))
    }

    fn trim(&self, last: Option<Bytes>) -> Pending<'_, ()> {
        self.run(move |locked| journal::trim(&locked.local, last.as_deref()))
    }

    fn release(&self) -> Pending<'_, ()> {
        self.locked.lock().take();
        Box::pin(async { Ok(()) })
    }
}

fn create(path: &Path) -> io::Result<File> {
    files::refuse_special_file(path)?;
    files::companion().write(true).create(true).truncate(true).open(path)
}

pub(super) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create(path)?;
    permissions::hide_from_others(&file);
    file.write_all(bytes)?;
    file.sync_all()
}
