//! Which of a backend's states is meant.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{env, fs, io};

use bulkhead_sys::files;

use crate::StateError;

const DEFAULT: &str = "default";

/// The name of a workspace. It is safe as one part of a path or URL.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Workspace(String);

impl Workspace {
    /// The one that `TF_WORKSPACE` names, or else the one that `workspace select` left in the data
    /// directory of `project`, or else the default.
    pub fn selected(project: &Path) -> Result<Self, StateError> {
        Self::selected_under(project, |name| env::var_os(name))
    }

    /// The same for a process whose variables `env` looks up.
    pub fn selected_under(project: &Path, env: impl Fn(&str) -> Option<OsString>) -> Result<Self, StateError> {
        if let Some(name) = env("TF_WORKSPACE").filter(|name| !name.is_empty()) {
            return name.to_string_lossy().parse();
        }
        let path = Self::file_under(project, env);
        match files::refuse_special_file(&path).and_then(|()| fs::read_to_string(&path)) {
            Ok(name) if name.trim().is_empty() => Ok(Self::default()),
            Ok(name) => name.trim().parse(),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Self::default()),
            Err(error) => Err(StateError::io("read", &path)(error)),
        }
    }

    /// The file in which `workspace select` leaves its choice.
    pub fn file(project: &Path) -> PathBuf {
        Self::file_under(project, |name| env::var_os(name))
    }

    /// The same for a process whose variables `env` looks up.
    pub fn file_under(project: &Path, env: impl Fn(&str) -> Option<OsString>) -> PathBuf {
        let data_dir = env("TF_DATA_DIR").filter(|dir| !dir.is_empty());
        project.join(data_dir.unwrap_or_else(|| ".terraform".into())).join("environment")
    }

    /// Its name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn is_default(&self) -> bool {
        self.0 == DEFAULT
    }
}

impl Default for Workspace {
    fn default() -> Self {
        Self(DEFAULT.into())
    }
}

impl FromStr for Workspace {
    type Err = StateError;

    fn from_str(name: &str) -> Result<Self, StateError> {
        let is_safe = |c: char| c.is_ascii_alphanumeric() || "-_.~$&+=:@".contains(c);
        let valid = !matches!(name, "" | "." | "..") && name.chars().all(is_safe);
        if valid { Ok(Self(name.into())) } else { Err(StateError::Workspace(name.into())) }
    }
}
