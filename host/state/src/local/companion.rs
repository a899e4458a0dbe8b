//! Reads and writes *companion files*, which are the files that the backend keeps beside the state file.
//!
//! A companion that is a symbolic link or a special file is refused.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use bulkhead_sys::{files, permissions};

use crate::StateError;

/// Returns the contents of a companion file, or `None` if it does not exist.
pub(super) fn read(path: &Path) -> Result<Option<Vec<u8>>, StateError> {
    match read_existing(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(StateError::io("read", path)(error)),
    }
}

fn read_existing(path: &Path) -> io::Result<Vec<u8>> {
    files::refuse_special_file(path)?;
    let mut file = files::companion().open(path)?;
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// Creates or truncates a companion file, and opens it for writing.
pub(super) fn create(path: &Path) -> io::Result<File> {
    files::refuse_special_file(path)?;
    files::companion().write(true).create(true).truncate(true).open(path)
}

/// Writes a companion file that is hidden from other users, and syncs it to the disk.
pub(super) fn write_synced(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = create(path)?;
    permissions::hide_from_others(&file);
    file.write_all(bytes)?;
    file.sync_all()
}

/// Replaces the companion file at `path` atomically, by writing `temp_path` and renaming it.
pub(super) fn replace(path: &Path, temp_path: &Path, bytes: &[u8]) -> io::Result<()> {
    write_synced(temp_path, bytes)?;
    std::fs::rename(temp_path, path)
}
