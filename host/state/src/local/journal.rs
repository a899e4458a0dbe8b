//! The journal as a file beside the state file. Only the holder of the lock calls these functions.

use std::fs;
use std::io::{self, Write};

use bulkhead_sys::files;

use super::{LocalStore, companion};
use crate::StateError;
use crate::journal::without_torn_line;

/// Reads the journal. If a crash left its last line partly written, the file is truncated before that line, so that the
/// next line is not appended to it.
pub(super) fn read_and_repair(store: &LocalStore) -> Result<Vec<u8>, StateError> {
    let path = &store.journal_path;
    let Some(mut journal) = companion::read(path)? else { return Ok(Vec::new()) };
    let intact_length = without_torn_line(&journal).len();
    if intact_length == 0 {
        fs::remove_file(path).map_err(StateError::io("write", path))?;
    } else if intact_length < journal.len() {
        let file = files::companion().write(true).open(path).map_err(StateError::io("write", path))?;
        file.set_len(intact_length as u64).map_err(StateError::io("write", path))?;
    }
    journal.truncate(intact_length);
    Ok(journal)
}

/// Appends `line` to the journal, durably.
pub(super) fn append(store: &LocalStore, line: &[u8]) -> io::Result<()> {
    let mut file = files::companion().append(true).create(true).open(&store.journal_path)?;
    let previous_length = file.metadata()?.len();
    if let Err(error) = file.write_all(line).and_then(|()| file.sync_data()) {
        // A full disk may take half of this line, and have room again for the next one.
        file.set_len(previous_length).ok();
        return Err(error);
    }
    if previous_length == 0 {
        files::sync_dir(store.dir())?;
    }
    Ok(())
}

/// Removes the journal, or replaces it with `line_to_keep`, durably.
pub(super) fn trim(store: &LocalStore, line_to_keep: Option<&[u8]>) -> io::Result<()> {
    let path = &store.journal_path;
    if let Some(line) = line_to_keep {
        companion::replace(path, &path.with_extension("journal.next"), line)?;
    } else if let Err(error) = fs::remove_file(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        return Err(error);
    }
    files::sync_dir(store.dir())
}
