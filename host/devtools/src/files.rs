//! Small helpers for the commands that read and write files.

use std::io;
use std::path::Path;

use bulkhead_model::Diagnostic;
use bytesize::ByteSize;

/// Returns the error "cannot VERB PATH: ERROR".
pub(crate) fn file_error(verb: &str, path: &Path, error: &io::Error) -> Diagnostic {
    Diagnostic::error(format!("cannot {verb} {}: {error}", path.display()))
}

pub(crate) fn file_size(file: &Path) -> Result<ByteSize, Diagnostic> {
    let metadata = file.metadata().map_err(|error| file_error("read", file, &error))?;
    Ok(ByteSize(metadata.len()))
}
