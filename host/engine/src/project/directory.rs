//! The checks on the directory that a command works in.

use std::io;
use std::path::{self, Path, PathBuf};

use bulkhead_model::Diagnostic;

use super::Project;

/// The absolute path of the directory that a command is to work in, if it is a directory.
pub fn project_dir(dir: &Path) -> Result<PathBuf, Diagnostic> {
    let found = dir.metadata().and_then(|metadata| {
        if metadata.is_dir() { path::absolute(dir) } else { Err(io::ErrorKind::NotADirectory.into()) }
    });
    found.map_err(|error| Diagnostic::error(format!("cannot work in {}: {error}", dir.display())))
}

/// Refuses a directory with no configuration: planning there would delete everything.
pub fn require_configuration(project: &Project, dir: &Path) -> Result<(), Diagnostic> {
    if project.module().files.is_empty() {
        return Err(Diagnostic::error(format!("there are no .tf files in {}", dir.display())));
    }
    Ok(())
}
