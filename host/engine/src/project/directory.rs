//! The checks on the directory that a command works in.

use std::io;
use std::path::{self, Path, PathBuf};

use bulkhead_model::Diagnostic;

use super::Project;

/// Returns the absolute path of the directory that a command is to work in, or an error if it is not a directory.
pub fn project_dir(dir: &Path) -> Result<PathBuf, Diagnostic> {
    absolute_dir(dir).map_err(|error| Diagnostic::error(format!("cannot work in {}: {error}", dir.display())))
}

fn absolute_dir(dir: &Path) -> io::Result<PathBuf> {
    if !dir.metadata()?.is_dir() {
        return Err(io::ErrorKind::NotADirectory.into());
    }
    path::absolute(dir)
}

/// Refuses a directory with no configuration, since planning there would delete everything.
pub fn require_configuration(project: &Project, dir: &Path) -> Result<(), Diagnostic> {
    if project.module().files.is_empty() {
        return Err(Diagnostic::error(format!("there are no .tf files in {}", dir.display())));
    }
    Ok(())
}
