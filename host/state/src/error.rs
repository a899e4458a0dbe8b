//! What can go wrong with a state, and what to tell the user about it.

use std::io;
use std::path::Path;

use bulkhead_model::{Diagnostic, printable};

use crate::LockInfo;

/// Why some text is not a state that Bulkhead can use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// It is cut short, or not JSON at all.
    #[error("it is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    /// It has another format version.
    #[error("it has format version {0}, and Bulkhead reads only version 4")]
    Version(u64),
    /// OpenTofu encrypted it.
    #[error("it is encrypted, and state encryption is not supported")]
    Encrypted,
    /// It lists this address twice.
    #[error("it lists {0} twice")]
    Duplicate(String),
    /// This block uses OpenTofu's `for_each` on providers.
    #[error("{0} has a provider for each instance, and `for_each` on providers is not supported")]
    ProviderPerInstance(String),
    /// An object has no `attributes`, as when Terraform 0.11 wrote it.
    #[error("it has no `attributes` (`attributes_flat` is not supported)")]
    NoAttributes,
    /// It is JSON, but something in it breaks the format.
    #[error("{0}")]
    Invalid(String),
}

impl From<serde_json::Error> for FormatError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() { Self::Invalid(error.to_string()) } else { Self::Syntax(error) }
    }
}

/// Why a state could not be read, locked or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The stored text is not a usable state.
    #[error("the state in {location} cannot be used: {problem}")]
    Format {
        /// Where it is stored.
        location: String,
        /// What is wrong with it.
        problem: FormatError,
    },
    /// Somebody else holds the lock.
    #[error("the state in {location} is locked")]
    Locked {
        /// Where it is stored.
        location: String,
        /// What the holder says about itself, if anything.
        holder: Option<Box<LockInfo>>,
    },
    /// The state is empty, and looks more like an accident than like a fresh start.
    #[error("{location} is empty, but its backup has objects")]
    Emptied {
        /// Where it is stored.
        location: String,
    },
    /// The lock no longer guards the state.
    #[error("the lock on {location} was lost, because the file was removed or replaced")]
    LockLost {
        /// Where it is stored.
        location: String,
    },
    /// The run was interrupted before it had the lock.
    #[error("interrupted before the state was locked")]
    Cancelled,
    /// The selected workspace cannot exist.
    #[error("{0:?} is not a valid workspace name")]
    Workspace(String),
    /// The operating system refused.
    #[error("cannot {action} {location}: {source}")]
    Io {
        /// What was tried, as a verb.
        action: &'static str,
        /// On which file.
        location: String,
        /// The refusal.
        source: io::Error,
    },
}

impl StateError {
    /// For `map_err`.
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, location: location(path), source }
    }
}

/// A path as the user would write it.
pub(crate) fn location(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    path.strip_prefix(".").or_else(|_| path.strip_prefix(here)).unwrap_or(path).display().to_string()
}

impl From<StateError> for Diagnostic {
    fn from(error: StateError) -> Self {
        let diagnostic = Self::error(printable(&error.to_string()));
        match error {
            StateError::Format { problem, .. } => diagnostic.hint(match problem {
                FormatError::Version(..4) => "apply once with Terraform or OpenTofu, which upgrades it",
                FormatError::Version(_) | FormatError::Encrypted | FormatError::ProviderPerInstance(_) => {
                    "it has not been touched; keep using the tool that wrote it"
                }
                _ => "it has not been touched; repair it, or restore it from a backup",
            }),
            StateError::Locked { holder, .. } => {
                let detail = match holder {
                    Some(holder) => format!("It is held by {holder}.\nLock ID: {}", printable(&holder.id)),
                    None => "The holder left no word of who it is.".into(),
                };
                let hint = "the lock ends with the process that holds it; to wait for that, pass `-lock-timeout=5m`";
                diagnostic.code("locked").detail(detail).hint(hint)
            }
            StateError::Cancelled => Diagnostic::interrupted(),
            StateError::Emptied { .. } => diagnostic.hint("restore it, or to start afresh, delete the empty file"),
            StateError::Workspace(_) => diagnostic.hint("check TF_WORKSPACE and .terraform/environment"),
            StateError::LockLost { .. } | StateError::Io { .. } => diagnostic,
        }
    }
}
