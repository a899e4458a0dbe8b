//! Finds and reads files on behalf of the file functions, within what the policy allows.
//!
//! The errors in this file point at a function's first argument, which is always the path.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use bulkhead_model::encoding::without_byte_order_mark;
use bulkhead_model::{Source, Type, Value};

use super::{FunctionError, FunctionResult};
use crate::confinement::{Confinement, Refusal};
use crate::limits::{self, MIB};
use crate::source;

pub(super) const MAX_PATH_BYTES: usize = 4096;

/// The part of the file system that the file functions can see.
#[derive(Debug, Clone)]
pub(crate) struct FileAccess {
    /// The project's directory, at which relative paths start.
    pub(crate) root: PathBuf,
    /// The files that may be read, if not all of them.
    pub(crate) confinement: Option<Arc<Confinement>>,
}

impl FileAccess {
    /// Reads the template file at `path`, or returns `None` while the path is unknown.
    pub(crate) fn read_template(&self, path: &Value) -> FunctionResult<Option<Source>> {
        let read = || match path.convert(&Type::String)?.peel() {
            Value::String(name) => {
                let text = self.read_text(name, limits::MAX_FILE_BYTES)?;
                Ok(Some(Source { name: name.to_string(), text }))
            }
            Value::Unknown(_) => Ok(None),
            _ => Err(FunctionError::new("the path must not be null")),
        };
        match read() {
            Ok(source) => Ok(source),
            Err(error) if path.is_sensitive() => Err(error.without_quote().at_argument(0)),
            Err(error) => Err(error.at_argument(0)),
        }
    }

    pub(super) fn read_text(&self, path: &str, max_bytes: usize) -> FunctionResult<String> {
        let bytes = self.read_bytes(path, max_bytes)?;
        let text = String::from_utf8(bytes)
            .map_err(|_| path_error("the file is not valid UTF-8 (`filebase64` reads any file)", path))?;
        Ok(without_byte_order_mark(&text).to_owned())
    }

    pub(super) fn read_bytes(&self, path: &str, max_bytes: usize) -> FunctionResult<Vec<u8>> {
        let file = self.require_file(path)?;
        let bytes = source::read_up_to(&file, max_bytes).map_err(|error| read_error(&error, path))?;
        if bytes.len() > max_bytes {
            let problem = format!("the file is larger than the limit of {} MiB", max_bytes / MIB);
            return Err(fatal_path_error(&problem, path));
        }
        Ok(bytes)
    }

    /// Returns the location of the regular file at `path`, which must exist.
    pub(super) fn require_file(&self, path: &str) -> FunctionResult<PathBuf> {
        self.find_file(path)?.ok_or_else(|| path_error("there is no such file", path))
    }

    /// Returns the location of the regular file at `path`, or `None` if nothing is there. Anything other than a regular
    /// file is an error, because reading a pipe or a device might never end.
    pub(super) fn find_file(&self, path: &str) -> FunctionResult<Option<PathBuf>> {
        let resolved = self.resolve(&expand_home(path)?, path)?;
        if let Some(confinement) = &self.confinement {
            confinement.check_readable(&resolved).map_err(|refusal| refusal_error(confinement, refusal, path))?;
        }
        match fs::metadata(&resolved) {
            Ok(metadata) if metadata.is_file() => Ok(Some(resolved)),
            Ok(_) => Err(path_error("this is not a regular file", path)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(read_error(&error, path)),
        }
    }

    /// Returns the location at which to look for `path`, if the policy allows that. Errors quote `path_as_written`.
    pub(super) fn resolve(&self, path: &Path, path_as_written: &str) -> FunctionResult<PathBuf> {
        let Some(confinement) = &self.confinement else { return Ok(self.root.join(path)) };
        // `abspath` gives the project's directory as the user wrote it, which may be through a symbolic link.
        let root_as_written = std::path::absolute(&self.root).map_err(|error| read_error(&error, path_as_written))?;
        let path = path.strip_prefix(root_as_written).unwrap_or(path);
        confinement.resolve(path).map_err(|refusal| refusal_error(confinement, refusal, path_as_written))
    }

    /// Returns whether the policy hides the file or the directory at a `resolved` path, going by its name.
    pub(super) fn is_hidden(&self, resolved: &Path) -> bool {
        self.confinement.as_ref().is_some_and(|confinement| confinement.is_hidden(resolved))
    }
}

/// Replaces a leading `~` with the home directory.
pub(super) fn expand_home(path: &str) -> FunctionResult<PathBuf> {
    if path.len() > MAX_PATH_BYTES {
        return Err(path_error("the path is too long", path));
    }
    let Some(rest) = path.strip_prefix('~') else { return Ok(path.into()) };
    if !rest.is_empty() && !rest.starts_with('/') {
        return Err(path_error("another user's home directory cannot be expanded", path));
    }
    let home = std::env::home_dir().ok_or_else(|| path_error("there is no home directory", path))?;
    Ok(clean_path(&home.join(rest.trim_start_matches('/'))))
}

/// Returns the shortest spelling of `path`, going by its text alone.
pub(super) fn clean_path(path: &Path) -> PathBuf {
    let mut cleaned = PathBuf::new();
    for component in path.components() {
        let previous = cleaned.components().next_back();
        match (component, previous) {
            (Component::CurDir, _) | (Component::ParentDir, Some(Component::RootDir)) => {}
            (Component::ParentDir, Some(Component::Normal(_))) => {
                cleaned.pop();
            }
            _ => cleaned.push(component),
        }
    }
    if cleaned.as_os_str().is_empty() { ".".into() } else { cleaned }
}

fn refusal_error(confinement: &Confinement, refusal: Refusal, path: &str) -> FunctionError {
    match refusal {
        Refusal::TooManySymlinks => path_error("the path has too many symbolic links", path),
        Refusal::OutsideRoot => {
            let root = confinement.root_name();
            fatal_path_error(
                &format!("the policy keeps file functions inside the {root}, and this path leads out of it"),
                path,
            )
        }
        Refusal::HoldsSecrets => {
            fatal_path_error("the policy hides `.git`, states, saved plans, variable files and credentials", path)
        }
    }
}

pub(super) fn read_error(error: &io::Error, path: &str) -> FunctionError {
    path_error(&format!("the file cannot be read ({})", error.kind()), path)
}

fn path_error(problem: &str, path: &str) -> FunctionError {
    FunctionError::new(problem).quoting(format!("{path:?}")).at_argument(0)
}

fn fatal_path_error(problem: &str, path: &str) -> FunctionError {
    FunctionError { is_fatal: true, ..path_error(problem, path) }
}
