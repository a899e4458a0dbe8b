//! The fake host's files, which are kept in memory.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::Host;
use crate::Provider;

const UMASK: u32 = 0o022;

/// The files and directories, by normalized path. The project's directory and the root always exist, so they have
/// no entry here.
#[derive(Default)]
pub(super) struct Disk(BTreeMap<PathBuf, Entry>);

/// A file or a directory.
struct Entry {
    /// The contents of a file, or `None` for a directory.
    contents: Option<Vec<u8>>,
    mode: u32,
}

/// The entry for the project's directory and for the root.
static ROOT_DIRECTORY: Entry = Entry { contents: None, mode: 0o755 };

/// Files. There are none at first, and the umask is 022.
impl<P: Provider> Host<P> {
    /// Returns the text of a file, with `�` for whatever is not UTF-8.
    pub fn file(&self, path: &str) -> Option<String> {
        self.file_bytes(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Returns the contents of a file.
    pub fn file_bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.state().disk.get(&normalize(path))?.contents.clone()
    }

    /// Returns the permission bits of a file or directory.
    pub fn file_mode(&self, path: &str) -> Option<u32> {
        self.state().disk.get(&normalize(path)).map(|entry| entry.mode)
    }

    /// Writes a file and creates its directories, as something other than the provider would.
    #[track_caller]
    pub fn put_file(&self, path: &str, contents: impl Into<Vec<u8>>) {
        let normalized = normalize(path);
        let parent = normalized.parent().unwrap_or(&normalized);
        let disk = &mut self.state().disk;
        let result =
            disk.create_directories(parent, 0o777).and_then(|()| disk.write(&normalized, contents.into(), 0o666));
        if let Err((_, message)) = result {
            panic!("cannot write {path:?}: {message}");
        }
    }

    /// Removes a file, as something other than the provider would. The file must exist.
    #[track_caller]
    pub fn remove_file(&self, path: &str) {
        if let Err((_, message)) = self.state().disk.remove(&normalize(path)) {
            panic!("cannot remove {path:?}: {message}");
        }
    }
}

/// An error's code and its message.
type DiskError = (&'static str, &'static str);

const NOT_FOUND: DiskError = ("not-found", "there is no such file or directory");
const IS_A_DIRECTORY: DiskError = ("io", "it is a directory");
const NOT_A_DIRECTORY: DiskError = ("io", "a part of it is not a directory");

/// Resolves the `.` and `..` in a path, so that each file has one spelling.
fn normalize(path: &str) -> PathBuf {
    let mut normalized = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normalized.file_name().is_some() => {
                normalized.pop();
            }
            _ => normalized.push(component),
        }
    }
    normalized
}

impl Disk {
    fn get(&self, path: &Path) -> Option<&Entry> {
        if path.file_name().is_none() { Some(&ROOT_DIRECTORY) } else { self.0.get(path) }
    }

    fn read(&self, path: &Path) -> Result<&[u8], DiskError> {
        let entry = self.get(path).ok_or(NOT_FOUND)?;
        entry.contents.as_deref().ok_or(IS_A_DIRECTORY)
    }

    fn write(&mut self, path: &Path, contents: Vec<u8>, mode: u32) -> Result<(), DiskError> {
        let parent = self.get(path.parent().unwrap_or(path)).ok_or(NOT_FOUND)?;
        if parent.contents.is_some() {
            return Err(NOT_A_DIRECTORY);
        }
        let mode = match self.get(path) {
            Some(Entry { contents: None, .. }) => return Err(IS_A_DIRECTORY),
            Some(file) => file.mode & mode,
            None => mode & 0o777 & !UMASK,
        };
        self.0.insert(path.to_owned(), Entry { contents: Some(contents), mode });
        Ok(())
    }

    fn create_directories(&mut self, path: &Path, mode: u32) -> Result<(), DiskError> {
        let passes_through_file = path.ancestors().any(|ancestor| self.read(ancestor).is_ok());
        if passes_through_file {
            return Err(NOT_A_DIRECTORY);
        }
        for directory in path.ancestors().filter(|directory| directory.file_name().is_some()) {
            self.0.entry(directory.to_owned()).or_insert(Entry { contents: None, mode: mode & 0o777 & !UMASK });
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<(), DiskError> {
        self.read(path)?;
        self.0.remove(path);
        Ok(())
    }
}

/// The stand-in for the `files` interface.
pub(crate) mod imports {
    use std::path::Path;

    use super::{Disk, DiskError, NOT_FOUND, normalize};
    pub(crate) use crate::__private::bindings::bulkhead::provider::files::Metadata;
    use crate::testing::state::{host_error, with_state};
    use crate::wit::types::Error;

    /// Records the step `VERB PATH`, and runs `action` on the disk if the current call may do so.
    fn run_step<T>(
        verb: &str,
        path: &str,
        action: impl FnOnce(&mut Disk, &Path) -> Result<T, DiskError>,
    ) -> Result<T, Error> {
        with_state(|state| {
            state.record_fallible_step(format!("{verb} {path}"))?;
            let is_allowed = state.call.is_write || matches!(verb, "inspect" | "read");
            let result = if is_allowed {
                action(&mut state.disk, &normalize(path))
            } else {
                Err(("denied", "only create, update and delete can change files"))
            };
            result.map_err(|(code, message)| host_error(code, format!("cannot {verb} {path:?}: {message}")))
        })
    }

    pub(crate) fn inspect(path: &str) -> Result<Metadata, Error> {
        run_step("inspect", path, |disk, path| {
            let entry = disk.get(path).ok_or(NOT_FOUND)?;
            let size = entry.contents.as_ref().map_or(0, Vec::len) as u64;
            Ok(Metadata { is_directory: entry.contents.is_none(), size, mode: entry.mode })
        })
    }

    pub(crate) fn read(path: &str) -> Result<Vec<u8>, Error> {
        run_step("read", path, |disk, path| disk.read(path).map(<[u8]>::to_vec))
    }

    pub(crate) fn write(path: &str, contents: &[u8], mode: u32) -> Result<(), Error> {
        run_step("write", path, |disk, path| disk.write(path, contents.to_vec(), mode))
    }

    pub(crate) fn create_directories(path: &str, mode: u32) -> Result<(), Error> {
        run_step("mkdir", path, |disk, path| disk.create_directories(path, mode))
    }

    pub(crate) fn remove(path: &str) -> Result<(), Error> {
        run_step("remove", path, Disk::remove)
    }
}
