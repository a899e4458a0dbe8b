//! Workspace names, and how the selected workspace is found.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fmt, fs, io};

use bulkhead_sys::files;

use crate::StateError;

const DEFAULT_NAME: &str = "default";

/// The name of a workspace. It is safe to use as one segment of a path or a URL.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Workspace(String);

impl Workspace {
    /// Returns the workspace that `TF_WORKSPACE` names, or else the one that `workspace select` recorded in the data
    /// directory of `project`, or else the default workspace.
    pub fn selected(project: &Path) -> Result<Self, StateError> {
        Self::selected_with_env(project, |name| env::var_os(name))
    }

    /// Returns the [selected](Self::selected) workspace of a process whose environment variables `env` looks up.
    pub fn selected_with_env(project: &Path, env: impl Fn(&str) -> Option<OsString>) -> Result<Self, StateError> {
        if let Some(name) = env("TF_WORKSPACE")
            && !name.is_empty()
        {
            return name.to_string_lossy().parse();
        }
        let path = Self::file_with_env(project, env);
        let contents = files::refuse_special_file(&path).and_then(|()| fs::read_to_string(&path));
        match contents {
            Ok(name) if name.trim().is_empty() => Ok(Self::default()),
            Ok(name) => name.trim().parse(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(StateError::io("read", &path)(error)),
        }
    }

    /// Returns the path of the file in which `workspace select` records its choice.
    pub fn file(project: &Path) -> PathBuf {
        Self::file_with_env(project, |name| env::var_os(name))
    }

    /// Returns the path of [that file](Self::file) for a process whose environment variables `env` looks up.
    pub fn file_with_env(project: &Path, env: impl Fn(&str) -> Option<OsString>) -> PathBuf {
        let data_dir = match env("TF_DATA_DIR") {
            Some(dir) if !dir.is_empty() => dir,
            _ => ".terraform".into(),
        };
        project.join(data_dir).join("environment")
    }

    /// Returns the workspace's name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Returns whether this is the workspace that every backend has.
    pub fn is_default(&self) -> bool {
        self.0 == DEFAULT_NAME
    }
}

impl Default for Workspace {
    fn default() -> Self {
        Self(DEFAULT_NAME.into())
    }
}

impl fmt::Display for Workspace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl FromStr for Workspace {
    type Err = StateError;

    fn from_str(name: &str) -> Result<Self, StateError> {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
        let is_valid = !matches!(name, "" | "." | "..") && name.chars().all(is_safe);
        if is_valid { Ok(Self(name.into())) } else { Err(StateError::Workspace(name.into())) }
    }
}
