//! Replaces a file in one step, so that neither a kill nor a concurrent run can see a part of it.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// The new contents of a file, which are on the disk but not yet in its place. Dropping this discards them.
pub struct Replacement {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Replacement {
    /// Writes `contents` beside `path`. The new file has the permissions of the one that it is to replace, if any.
    pub fn prepare(path: &Path, contents: &[u8]) -> io::Result<Self> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(&path);
        let mut temporary = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        if let Ok(old) = fs::metadata(&path) {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.write_all(contents)?;
        temporary.as_file().sync_all()?;
        Ok(Self { temporary, path })
    }

    /// Puts the new file in its place.
    pub fn commit(self) -> io::Result<()> {
        self.temporary.persist(self.path)?;
        Ok(())
    }
}

/// Gives the file at `path` these `contents`.
pub fn replace_file(path: &Path, contents: &[u8]) -> io::Result<()> {
    Replacement::prepare(path, contents)?.commit()
}
