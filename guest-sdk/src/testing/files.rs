//! Files in memory.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use super::Host;
use crate::Provider;

const UMASK: u32 = 0o022;

/// Files and directories by path, without the project's directory and the root, which always exist.
#[derive(Default)]
pub(super) struct Disk(BTreeMap<PathBuf, Entry>);

struct Entry {
    /// A directory has none.
    contents: Option<Vec<u8>>,
    mode: u32,
}

static TOP: Entry = Entry { contents: None, mode: 0o755 };

/// Files. There are none at first, and the umask is 022.
impl<P: Provider> Host<P> {
    /// The text of a file, with `�` for whatever is not UTF-8.
    pub fn file(&self, path: &str) -> Option<String> {
        self.file_bytes(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// The contents of a file.
    pub fn file_bytes(&self, path: &str) -> Option<Vec<u8>> {
        self.world().disk.get(&tidy(path))?.contents.clone()
    }

    /// The permission bits of a file or directory.
    pub fn file_mode(&self, path: &str) -> Option<u32> {
        self.world().disk.get(&tidy(path)).map(|entry| entry.mode)
    }

    /// Writes a file behind the provider's back, and the directories that lead to it.
    #[track_caller]
    pub fn put_file(&self, path: &str, contents: impl Into<Vec<u8>>) {
        let (place, disk) = (tidy(path), &mut self.world().disk);
        let made = disk.create_directories(place.parent().unwrap_or(&place), 0o777);
        if let Err((_, problem)) = made.and_then(|()| disk.write(&place, contents.into(), 0o666)) {
            panic!("cannot write {path:?}: {problem}");
        }
    }

    /// Removes a file behind the provider's back. It must be there.
    #[track_caller]
    pub fn remove_file(&self, path: &str) {
        if let Err((_, problem)) = self.world().disk.remove(&tidy(path)) {
            panic!("cannot remove {path:?}: {problem}");
        }
    }
}

/// An error's code, and its words.
type Problem = (&'static str, &'static str);

const MISSING: Problem = ("not-found", "there is no such file or directory");
const NO_FILE: Problem = ("io", "it is a directory");
const NO_DIRECTORY: Problem = ("io", "a part of it is not a directory");

/// The one spelling of a path.
fn tidy(path: &str) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in Path::new(path).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            _ => tidy.push(part),
        }
    }
    tidy
}

impl Disk {
    fn get(&self, path: &Path) -> Option<&Entry> {
        if path.file_name().is_none() { Some(&TOP) } else { self.0.get(path) }
    }

    fn read(&self, path: &Path) -> Result<&[u8], Problem> {
        self.get(path).ok_or(MISSING)?.contents.as_deref().ok_or(NO_FILE)
    }

    fn write(&mut self, path: &Path, contents: Vec<u8>, mode: u32) -> Result<(), Problem> {
        if self.get(path.parent().unwrap_or(path)).ok_or(MISSING)?.contents.is_some() {
            return Err(NO_DIRECTORY);
        }
        let mode = match self.get(path) {
            Some(Entry { contents: None, .. }) => return Err(NO_FILE),
            Some(file) => file.mode & mode,
            None => mode & 0o777 & !UMASK,
        };
        self.0.insert(path.to_owned(), Entry { contents: Some(contents), mode });
        Ok(())
    }

    fn create_directories(&mut self, path: &Path, mode: u32) -> Result<(), Problem> {
        if path.ancestors().any(|above| self.read(above).is_ok()) {
            return Err(NO_DIRECTORY);
        }
        for directory in path.ancestors().filter(|directory| directory.file_name().is_some()) {
            self.0.entry(directory.to_owned()).or_insert(Entry { contents: None, mode: mode & 0o777 & !UMASK });
        }
        Ok(())
    }

    fn remove(&mut self, path: &Path) -> Result<(), Problem> {
        self.read(path)?;
        self.0.remove(path);
        Ok(())
    }
}

pub(crate) mod imports {
    use std::path::Path;

    use super::{Disk, MISSING, Problem, tidy};
    pub(crate) use crate::__private::bindings::bulkhead::provider::files::Metadata;
    use crate::testing::world::{error, with};
    use crate::wit::types::Error;

    fn step<T>(verb: &str, path: &str, act: impl FnOnce(&mut Disk, &Path) -> Result<T, Problem>) -> Result<T, Error> {
        with(|world| {
            world.attempt(format!("{verb} {path}"))?;
            let is_allowed = world.call.is_write || matches!(verb, "inspect" | "read");
            let denial = ("denied", "only create, update and delete can change files");
            let result = if is_allowed { act(&mut world.disk, &tidy(path)) } else { Err(denial) };
            result.map_err(|(code, problem)| error(code, format!("cannot {verb} {path:?}: {problem}")))
        })
    }

    pub(crate) fn inspect(path: &str) -> Result<Metadata, Error> {
        step("inspect", path, |disk, path| {
            let entry = disk.get(path).ok_or(MISSING)?;
            let size = entry.contents.as_ref().map_or(0, Vec::len) as u64;
            Ok(Metadata { is_directory: entry.contents.is_none(), size, mode: entry.mode })
        })
    }

    pub(crate) fn read(path: &str) -> Result<Vec<u8>, Error> {
        step("read", path, |disk, path| disk.read(path).map(<[u8]>::to_vec))
    }

    pub(crate) fn write(path: &str, contents: &[u8], mode: u32) -> Result<(), Error> {
        step("write", path, |disk, path| disk.write(path, contents.to_vec(), mode))
    }

    pub(crate) fn create_directories(path: &str, mode: u32) -> Result<(), Error> {
        step("mkdir", path, |disk, path| disk.create_directories(path, mode))
    }

    pub(crate) fn remove(path: &str) -> Result<(), Error> {
        step("remove", path, Disk::remove)
    }
}
