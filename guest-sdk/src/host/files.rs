//! Files under the directories that the policy grants.
//!
//! ```
//! # use bulkhead_sdk::prelude::*;
//! # fn write<P>(cx: &Context<P>) -> Result<()> {
//! cx.files().create_directories("out", 0o777)?;
//! cx.files().write("out/motd.txt", b"hello", 0o666)
//! # }
//! ```

use crate::wit::{files, types};
use crate::{Error, Result};

/// The granted files, from [`Context::files`](crate::Context::files).
///
/// A path is absolute or relative to the project. Only create, update and delete can write.
#[derive(Debug, Clone)]
pub struct Files(pub(crate) ());

/// The metadata of a file or directory.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Metadata {
    /// Whether the path names a directory.
    pub is_directory: bool,
    /// The length in bytes.
    pub size: u64,
    /// The Unix permission bits.
    pub mode: u32,
}

impl Files {
    /// Returns the metadata of a file or directory, or `None` if there is none.
    pub fn inspect(&self, path: &str) -> Result<Option<Metadata>> {
        let found = none_if_not_found(files::inspect(path))?;
        Ok(found.map(|files::Metadata { is_directory, size, mode }| Metadata { is_directory, size, mode }))
    }

    /// Reads a whole file, or returns `None` if there is none.
    pub fn read(&self, path: &str) -> Result<Option<Vec<u8>>> {
        none_if_not_found(files::read(path))
    }

    /// Replaces the contents of a file. A new file gets `mode`, less the umask.
    pub fn write(&self, path: &str, contents: &[u8], mode: u32) -> Result<()> {
        files::write(path, contents, mode).map_err(Error::from_host)
    }

    /// Creates a directory and its missing parents, each with `mode`, less the umask.
    pub fn create_directories(&self, path: &str, mode: u32) -> Result<()> {
        files::create_directories(path, mode).map_err(Error::from_host)
    }

    /// Removes a file, if it is there.
    pub fn remove(&self, path: &str) -> Result<()> {
        none_if_not_found(files::remove(path)).map(drop)
    }
}

fn none_if_not_found<T>(result: Result<T, types::Error>) -> Result<Option<T>> {
    match result {
        Ok(value) => Ok(Some(value)),
        Err(error) if error.code == "not-found" => Ok(None),
        Err(error) => Err(Error::from_host(error)),
    }
}
