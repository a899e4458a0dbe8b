//! The state file under its lock: taking the lock, rewriting the file, and repairing it after a crash.
//!
//! The file is never replaced by a rename. The lock is on its inode, and a Terraform that waits for the lock has that
//! inode open, so it would go on to write a file that has lost its name. Instead, a write syncs a *snapshot* of the new
//! state beside the file, rewrites the file in place, and removes the snapshot.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_model::{Diagnostic, Diagnostics};
use bulkhead_sys::{files, permissions};
use bytes::Bytes;
use parking_lot::Mutex;

use super::{LocalStore, companion, is_unfinished_rewrite, journal};
use crate::error::display_path;
use crate::recovery::write_overtaken_copy;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture, run_blocking};
use crate::{LockInfo, State, StateError};

/// The state file, which stays open and locked until this value is dropped. Its methods block.
struct LockedFile {
    store: LocalStore,
    file: File,
    /// Whether the file was created only so that it could be locked.
    was_created: bool,
    /// Whether this run has written the backup, which it does before its first write of the state.
    is_backed_up: AtomicBool,
}

/// The held lock of the `local` backend.
struct LocalLock {
    location: String,
    /// The file, until the lock is released. Each blocking task shares it, so the lock outlasts a write even if the
    /// caller has stopped waiting for that write.
    locked_file: Mutex<Option<Arc<LockedFile>>>,
}

/// Locks the state file and writes `info` beside it, or fails with [`StateError::Locked`]. This call blocks.
pub(super) fn try_lock(store: LocalStore, info: &LockInfo) -> Result<Box<dyn HeldLock>, StateError> {
    let locked_file = LockedFile::acquire(store)?;
    let store = &locked_file.store;
    write_lock_info(store, info).map_err(StateError::io("write", &store.lock_info_path))?;
    let location = store.location();
    Ok(Box::new(LocalLock { location, locked_file: Mutex::new(Some(Arc::new(locked_file))) }))
}

fn write_lock_info(store: &LocalStore, info: &LockInfo) -> io::Result<()> {
    let mut file = companion::create(&store.lock_info_path)?;
    file.write_all(&serde_json::to_vec(info)?)
}

/// Returns the lock info of the current holder, if it can be read.
fn read_lock_info(store: &LocalStore) -> Option<Box<LockInfo>> {
    let Ok(Some(json)) = companion::read(&store.lock_info_path) else { return None };
    serde_json::from_slice(&json).ok()
}

impl LockedFile {
    fn acquire(store: LocalStore) -> Result<Self, StateError> {
        let path = &store.state_path;
        fs::create_dir_all(store.dir()).map_err(StateError::io("create", store.dir()))?;
        files::refuse_special_file(path).map_err(StateError::io("open", path))?;
        loop {
            let was_created = !path.exists() && !path.is_symlink();
            let file =
                permissions::private_file_options().create(true).open(path).map_err(StateError::io("open", path))?;
            if !files::try_lock(&file).map_err(StateError::io("lock", path))? {
                return Err(StateError::Locked { location: store.location(), holder: read_lock_info(&store) });
            }
            // The last holder removes a file that it left empty, and may have done so after the file was opened here.
            if files::is_at(&file, path).map_err(StateError::io("lock", path))? {
                return Ok(Self { store, file, was_created, is_backed_up: AtomicBool::new(false) });
            }
        }
    }

    /// Fails unless the state's path still leads to the locked file.
    fn check(&self) -> Result<(), StateError> {
        let path = &self.store.state_path;
        if files::is_at(&self.file, path).map_err(StateError::io("look at", path))? {
            return Ok(());
        }
        Err(StateError::LockLost { location: self.store.location(), cause: "the file was removed or replaced".into() })
    }

    fn read(&self) -> Result<StoreContents, StateError> {
        let (state, warnings) = self.read_and_repair()?;
        if state.is_empty() && !self.was_created {
            self.store.refuse_if_backup_has_objects()?;
        }
        let journal = journal::read_and_repair(&self.store)?;
        Ok(StoreContents { state, journal, warnings })
    }

    fn read_state_file(&self) -> Result<Vec<u8>, StateError> {
        let path = &self.store.state_path;
        let mut file = &self.file;
        let mut json = Vec::new();
        file.rewind().map_err(StateError::io("read", path))?;
        file.read_to_end(&mut json).map_err(StateError::io("read", path))?;
        Ok(json)
    }

    /// Reads the state. If a crash left a snapshot, its write is finished or abandoned, and the snapshot is removed.
    fn read_and_repair(&self) -> Result<(Vec<u8>, Diagnostics), StateError> {
        let LocalStore { state_path, snapshot_path, .. } = &self.store;
        let mut state_json = self.read_state_file()?;
        let mut warnings = Diagnostics::default();
        let Some(snapshot_json) = companion::read(snapshot_path)? else { return Ok((state_json, warnings)) };

        let stored = self.store.parse(&state_json);
        let snapshot = State::from_json(&snapshot_json);
        if snapshot.as_ref().is_ok_and(|snapshot| is_unfinished_rewrite(snapshot, &stored)) {
            self.rewrite(&snapshot_json).map_err(StateError::io("write", state_path))?;
            state_json = snapshot_json;
            let summary = format!("a write of {} was cut short, and has now been finished", self.store.location());
            warnings.push(Diagnostic::warning(summary));
        } else {
            // A state file that cannot be used is an error, and its snapshot stays.
            stored?;
            // A snapshot that is incomplete, or equal to the state file, holds nothing of value. The crash came before
            // the state file was touched, or after it was complete again.
            if snapshot.is_ok() && snapshot_json != state_json {
                warnings.push(self.save_overtaken_snapshot(&snapshot_json)?);
            }
        }
        fs::remove_file(snapshot_path).map_err(StateError::io("remove", snapshot_path))?;
        Ok((state_json, warnings))
    }

    /// Keeps a copy of a snapshot whose state file has been written since the crash, and returns a warning about it.
    fn save_overtaken_snapshot(&self, snapshot_json: &[u8]) -> Result<Diagnostic, StateError> {
        let copy = write_overtaken_copy(self.store.dir(), snapshot_json)?;
        let summary = format!("a write of {} was cut short, and the file has changed since", self.store.location());
        let hint = format!("compare it with {}, and import any object that it lacks", display_path(&copy));
        Ok(Diagnostic::warning(summary).hint(hint))
    }

    fn write(&self, json: &[u8]) -> Result<(), StateError> {
        let LocalStore { state_path, snapshot_path, .. } = &self.store;
        // After a rewrite that failed, only its snapshot can repair the file, so it is used before it is overwritten.
        if snapshot_path.exists() {
            self.read_and_repair()?;
        }
        self.back_up_once()?;
        companion::write_synced(snapshot_path, json).map_err(StateError::io("write", snapshot_path))?;
        files::sync_dir(self.store.dir()).map_err(StateError::io("write", snapshot_path))?;
        self.rewrite(json).map_err(StateError::io("write", state_path))?;
        fs::remove_file(snapshot_path).map_err(StateError::io("remove", snapshot_path))
    }

    /// Removes the workspace's directory, with any backups of other tools. The state goes after Bulkhead's own backup.
    fn delete_workspace(&self) -> Result<(), StateError> {
        for path in self.store.files().iter().rev() {
            match fs::remove_file(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                result => result.map_err(StateError::io("remove", path))?,
            }
        }
        fs::remove_dir_all(self.store.dir()).map_err(StateError::io("remove", self.store.dir()))
    }

    fn back_up_once(&self) -> Result<(), StateError> {
        if self.is_backed_up.load(Ordering::Relaxed) {
            return Ok(());
        }
        let backup_path = &self.store.backup_path;
        let previous = self.read_state_file()?;
        if !previous.is_empty() {
            companion::write_synced(backup_path, &previous).map_err(StateError::io("write", backup_path))?;
        }
        self.is_backed_up.store(true, Ordering::Relaxed);
        Ok(())
    }

    /// Replaces the file's contents in place.
    ///
    /// The first byte is made invalid first and corrected last, so that no tool can take the file for a state in
    /// between. A mix of old and new text might well parse, and an empty file would mean that nothing exists.
    fn rewrite(&self, json: &[u8]) -> io::Result<()> {
        permissions::hide_from_others(&self.file);
        let (first_byte, rest) = json.split_at(json.len().min(1));
        self.write_synced_at(0, b"!")?;
        self.file.set_len(json.len() as u64)?;
        self.write_synced_at(1, rest)?;
        self.write_synced_at(0, first_byte)
    }

    fn write_synced_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = &self.file;
        file.seek(SeekFrom::Start(offset))?;
        file.write_all(bytes)?;
        file.sync_data()
    }
}

/// Releases the lock. Errors are ignored, because closing the file releases the lock in any case.
impl Drop for LockedFile {
    fn drop(&mut self) {
        // If the path leads to another file, that file and the lock info may be another holder's.
        if files::is_at(&self.file, &self.store.state_path).unwrap_or(false) {
            fs::remove_file(&self.store.lock_info_path).ok();
            if self.was_created && self.file.metadata().is_ok_and(|metadata| metadata.len() == 0) {
                fs::remove_file(&self.store.state_path).ok();
            }
        }
        files::unlock(&self.file).ok();
    }
}

impl LocalLock {
    fn locked_file(&self) -> Result<Arc<LockedFile>, StateError> {
        match &*self.locked_file.lock() {
            Some(locked_file) => Ok(locked_file.clone()),
            None => Err(StateError::LockLost { location: self.location.clone(), cause: "it was released".into() }),
        }
    }

    /// Checks the lock and then runs `work`, both on a blocking thread.
    fn run_under_lock<T: Send + 'static>(
        &self,
        work: impl FnOnce(&LockedFile) -> Result<T, StateError> + Send + 'static,
    ) -> StoreFuture<'_, T> {
        Box::pin(async {
            let locked_file = self.locked_file()?;
            run_blocking(move || {
                locked_file.check()?;
                work(&locked_file)
            })
            .await
        })
    }
}

impl HeldLock for LocalLock {
    fn check(&self) -> Result<(), StateError> {
        self.locked_file()?.check()
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        self.run_under_lock(LockedFile::read)
    }

    fn write(&self, state: Bytes) -> StoreFuture<'_, ()> {
        self.run_under_lock(move |locked_file| locked_file.write(&state))
    }

    fn append_to_journal(&self, line: Bytes) -> StoreFuture<'_, ()> {
        self.run_under_lock(move |locked_file| {
            let store = &locked_file.store;
            journal::append(store, &line).map_err(StateError::io("write", &store.journal_path))
        })
    }

    fn trim_journal(&self, line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        self.run_under_lock(move |locked_file| {
            let store = &locked_file.store;
            journal::trim(store, line_to_keep.as_deref()).map_err(StateError::io("write", &store.journal_path))
        })
    }

    fn delete_workspace(&self) -> StoreFuture<'_, ()> {
        self.run_under_lock(LockedFile::delete_workspace)
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        self.locked_file.lock().take();
        Box::pin(async { Ok(()) })
    }
}
