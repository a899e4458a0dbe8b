//! The journal as a file beside the state. Only the holder of the lock calls these.

use std::fs;
use std::io::{self, Write};

use bulkhead_sys::files;

use super::locked::write_synced;
use super::{Local, read_companion};
use crate::StateError;
use crate::journal::without_torn_end;

/// Reads the journal, and cuts off a line that a crash tore, so that the next one starts afresh.
pub(super) fn read_and_repair(local: &Local) -> Result<Vec<u8>, StateError> {
    let path = &local.journal;
    let Some(mut lines) = read_companion(path)? else { return Ok(Vec::new()) };
    let whole = without_torn_end(&lines).len();
    let cut = match whole {
        0 => fs::remove_file(path),
        _ if whole < lines.len() => {
            files::companion().write(true).open(path).and_then(|file| file.set_len(whole as u64))
        }
        _ => Ok(()),
    };
    cut.map_err(StateError::io("write", path))?;
    lines.truncate(whole);
    Ok(lines)
}

pub(super) fn append(local: &Local, line: &[u8]) -> Result<(), StateError> {
    let append = || {
        let mut file = files::companion().append(true).create(true).open(&local.journal)?;
        let length = file.metadata()?.len();
        // A full disk may take half of the line, and have room again for the next.
        file.write_all(line).and_then(|()| file.sync_data()).inspect_err(|_| _ = file.set_len(length))?;
        if length == 0 { files::sync_dir(local.dir()) } else { Ok(()) }
    };
    append().map_err(StateError::io("write", &local.journal))
}

pub(super) fn trim(local: &Local, last: Option<&[u8]>) -> Result<(), StateError> {
    let (path, next) = (&local.journal, local.journal.with_extension("journal.next"));
    let trimmed = match last {
        Some(line) => write_synced(&next, line).and_then(|()| fs::rename(&next, path)),
        None => fs::remove_file(path)
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) }),
    };
    trimmed.and_then(|()| files::sync_dir(local.dir())).map_err(StateError::io("write", path))
}
