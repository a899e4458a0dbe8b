//! Copies a state, together with its journal, so that the check can go back to it later.
//!
//! The *journal* is the log beside a state, to which the engine writes each change as it happens. A copy that is taken
//! in the middle of an apply is therefore exactly what a crash at that moment would leave.

use std::path::PathBuf;
use std::{fs, io};

use bulkhead_model::Diagnostic;

use crate::files::file_error;

/// The files of a state and its journal at one moment.
#[derive(Clone)]
pub(super) struct Snapshot {
    /// The contents of each file, or `None` for a file that did not exist.
    contents: Vec<Option<Vec<u8>>>,
}

impl Snapshot {
    pub(super) fn read(files: &[PathBuf]) -> Result<Self, Diagnostic> {
        let mut contents = Vec::new();
        for file in files {
            match fs::read(file) {
                Ok(bytes) => contents.push(Some(bytes)),
                Err(error) if error.kind() == io::ErrorKind::NotFound => contents.push(None),
                Err(error) => return Err(file_error("read", file, &error)),
            }
        }
        Ok(Self { contents })
    }

    /// Writes the snapshot to `files`, which may be those of another state, in the same order.
    pub(super) fn write(&self, files: &[PathBuf]) -> Result<(), Diagnostic> {
        for (file, contents) in files.iter().zip(&self.contents) {
            let written = match contents {
                Some(bytes) => fs::write(file, bytes),
                None if file.exists() => fs::remove_file(file),
                None => Ok(()),
            };
            written.map_err(|error| file_error("write", file, &error))?;
        }
        Ok(())
    }
}
