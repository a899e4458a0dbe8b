//! The errors of reading, locking and writing a state, and the diagnostics that show them to the user.

use std::io;
use std::path::Path;

use bulkhead_model::{Diagnostic, codes, printable, shell_word};

use crate::LockInfo;

/// The reason why some text is not a state that Bulkhead can use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// The text is truncated, or is not JSON at all.
    #[error("it is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    /// The text is not plain UTF-8, as when a shell or an editor on Windows has saved it.
    #[error("it is UTF-16 or starts with a byte order mark; save it as plain UTF-8")]
    Encoding,
    /// The state has this format version, which is not 4.
    #[error("it has format version {0}, and Bulkhead reads only version 4")]
    Version(u64),
    /// OpenTofu has encrypted the state.
    #[error("it is encrypted, and state encryption is not supported")]
    Encrypted,
    /// The state lists this address twice.
    #[error("it lists {0} twice")]
    Duplicate(String),
    /// The resource at this address uses OpenTofu's `for_each` on providers.
    #[error("{0} has a provider for each instance, and `for_each` on providers is not supported")]
    ProviderPerInstance(String),
    /// An object has no `attributes`, as when Terraform 0.11 wrote it.
    #[error("it has no `attributes` (`attributes_flat` is not supported)")]
    NoAttributes,
    /// The text is JSON, but something in it breaks the state format.
    #[error("{0}")]
    Invalid(String),
}

impl From<serde_json::Error> for FormatError {
    fn from(error: serde_json::Error) -> Self {
        if error.is_data() { Self::Invalid(error.to_string()) } else { Self::Syntax(error) }
    }
}

/// The reason why a state could not be read, locked or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StateError {
    /// The stored text is not a usable state.
    #[error("the state in {location} cannot be used: {problem}")]
    Format {
        /// The location of the state.
        location: String,
        /// The defect of the stored text.
        problem: FormatError,
    },
    /// Another run holds the lock.
    #[error("the state in {location} is locked")]
    Locked {
        /// The location of the state.
        location: String,
        /// The holder's lock info, if the backend has any.
        holder: Option<Box<LockInfo>>,
    },
    /// The state file is empty while its backup is not, which looks more like an accident than like a fresh start.
    #[error("{location} is empty, but its backup has objects")]
    Emptied {
        /// The location of the state.
        location: String,
    },
    /// There is no state, though a journal shows that there was one.
    #[error("the state in {location} is missing, but its journal is still there")]
    Missing {
        /// The location where the state should be.
        location: String,
    },
    /// The state is empty or missing, and there is evidence that it had objects.
    #[error("the state in {location} is empty or missing, but {evidence}")]
    Lost {
        /// The location where the state should be.
        location: String,
        /// The evidence, as a clause that follows "but".
        evidence: &'static str,
    },
    /// Another state, or an earlier version of the same state, has replaced the state that was used last.
    #[error("the state in {location} {difference} the one that an earlier run in this directory found there")]
    Replaced {
        /// The location of the state.
        location: String,
        /// The relation of the stored state to the one that was used last, such as "is older than".
        difference: &'static str,
    },
    /// The backend's settings point to another state than the one that was used last.
    #[error("the state was in {earlier}, but the backend now leads to {location}")]
    Elsewhere {
        /// The location that the settings point to.
        location: String,
        /// The location that the last run used.
        earlier: String,
    },
    /// The file that records which state was last seen cannot be read.
    #[error("{file}, which says where the state was last seen, {problem}")]
    SeenUnusable {
        /// The path of the file.
        file: String,
        /// The defect of the file, as the end of a sentence.
        problem: &'static str,
    },
    /// The journal is damaged, or was written by a newer Bulkhead.
    #[error("the journal of {location} cannot be used: {problem}")]
    Journal {
        /// The location of the state that the journal belongs to.
        location: String,
        /// The defect of the journal.
        problem: String,
    },
    /// An earlier run could not save its results, and they are still only in its recovery copy, `errored.tfstate`.
    #[error("{copy} is newer than the state in {location}")]
    Unrecovered {
        /// The location of the state.
        location: String,
        /// The path of the recovery copy.
        copy: String,
    },
    /// A pushed state is not a later version of the stored state.
    #[error("the push would overwrite the state in {location}, which {why}")]
    Fork {
        /// The location of the state.
        location: String,
        /// The difference between the two states, as a clause that follows "which".
        why: String,
    },
    /// This run has lost the lock, which another run may hold.
    #[error("the lock on {location} was lost, because {cause}")]
    LockLost {
        /// The location of the state.
        location: String,
        /// The cause, as a clause that follows "because".
        cause: String,
    },
    /// `force-unlock` did not find the lock, or cannot end it.
    #[error("cannot unlock {location}: {cause}")]
    ForceUnlockFailed {
        /// The location of the state.
        location: String,
        /// The reason why the lock was not ended.
        cause: String,
    },
    /// A request had no effect, because the server could not be reached or refused it.
    #[error("cannot {action} {location}: {cause}")]
    Refused {
        /// The action that was tried, as a verb.
        action: &'static str,
        /// The location of the state.
        location: String,
        /// A description of the failure.
        cause: String,
    },
    /// A request got no clear response, so it may have taken effect.
    #[error("cannot {action} {location}: {cause}")]
    Unanswered {
        /// The action that was tried, as a verb.
        action: &'static str,
        /// The location of the state.
        location: String,
        /// A description of the failure.
        cause: String,
    },
    /// The backend's settings or credentials are unusable.
    #[error("{}", .0.summary)]
    Setup(Box<Diagnostic>),
    /// The run was interrupted before it had the lock.
    #[error("interrupted before the state was locked")]
    Cancelled,
    /// The selected workspace has this name, which is not valid.
    #[error("{0:?} is not a valid workspace name")]
    Workspace(String),
    /// A file operation failed.
    #[error("cannot {action} {location}: {source}")]
    Io {
        /// The action that was tried, as a verb.
        action: &'static str,
        /// The path of the file.
        location: String,
        /// The operating system's error.
        source: io::Error,
    },
}

impl StateError {
    /// Returns a function, for `map_err`, that turns an I/O error on `path` into a [`StateError::Io`].
    pub(crate) fn io(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { action, location: display_path(path), source }
    }
}

/// Returns `path` as the user would write it, which is relative to the current directory where possible.
pub(crate) fn display_path(path: &Path) -> String {
    let current_dir = std::env::current_dir().unwrap_or_default();
    let relative = path.strip_prefix(".").or_else(|_| path.strip_prefix(current_dir));
    relative.unwrap_or(path).display().to_string()
}

/// The hint that says how to move a state from one backend or location to another.
const MOVE_STATE_HINT: &str = "to move the state: with the old settings, `bulkhead init -reconfigure`; \
                               with the new, `bulkhead init -migrate-state`";
const PUSH_EMPTY_STATE: &str = r#"echo '{"version": 4}' | bulkhead state push -force -"#;
const LOCK_TIMEOUT_HINT: &str = "to wait for it, pass `-lock-timeout=5m`";

impl From<Diagnostic> for StateError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Setup(Box::new(diagnostic))
    }
}

impl From<StateError> for Diagnostic {
    fn from(error: StateError) -> Self {
        let diagnostic = Self::error(printable(&error.to_string()));
        match error {
            StateError::Format { problem, .. } => diagnostic.hint(format_hint(&problem)),
            StateError::Locked { holder, .. } => with_lock_holder(diagnostic.code(codes::LOCKED), holder.as_deref()),
            StateError::Missing { .. } => diagnostic.hint(format!(
                "restore the state, and the next run replays the journal\n\
                 to start afresh, and drop the journal: {PUSH_EMPTY_STATE}"
            )),
            StateError::Journal { .. } => diagnostic
                .hint("nothing has been touched; docs/concepts/recovery.md says how to recover from a damaged journal"),
            StateError::Unrecovered { copy, .. } => diagnostic
                .detail("It holds the results of a run that could not save them.")
                .hint(recovery_copy_hint(Path::new(&copy))),
            StateError::Fork { .. } => {
                diagnostic.hint("compare it with `bulkhead state pull`; `-force` overwrites anyway")
            }
            StateError::Setup(diagnostic) => *diagnostic,
            StateError::Cancelled => Diagnostic::interrupted(),
            StateError::Emptied { .. } | StateError::Lost { .. } => {
                let hint = format!(
                    "try again, or restore it with `bulkhead state push FILE`\nto start afresh: {PUSH_EMPTY_STATE}"
                );
                diagnostic.detail("Going on would create every object a second time.").hint(hint)
            }
            StateError::Replaced { .. } => diagnostic
                .detail("Going on could create objects a second time, or delete those of another project.")
                .hint("if it was put there on purpose, accept it with `bulkhead init -reconfigure`"),
            StateError::Elsewhere { .. } => {
                let detail = "Going on would create every object a second time, or delete those of another project.";
                let hint = "if this is another environment, or a fresh start: `bulkhead init -reconfigure`";
                diagnostic.detail(detail).hint(format!("{hint}\n{MOVE_STATE_HINT}"))
            }
            StateError::SeenUnusable { .. } => diagnostic.hint("`bulkhead init -reconfigure` discards it"),
            StateError::Workspace(_) => diagnostic.hint("check TF_WORKSPACE and .terraform/environment"),
            _ => diagnostic,
        }
    }
}

fn format_hint(problem: &FormatError) -> &'static str {
    match problem {
        FormatError::Version(..4) => "apply once with Terraform or OpenTofu, which upgrades it",
        FormatError::Version(_) | FormatError::Encrypted | FormatError::ProviderPerInstance(_) => {
            "it has not been touched; keep using the tool that wrote it"
        }
        _ => "it has not been touched; repair it, or restore it from a backup",
    }
}

/// Adds to `diagnostic` who holds the lock, and what the user can do about it.
fn with_lock_holder(diagnostic: Diagnostic, holder: Option<&LockInfo>) -> Diagnostic {
    let Some(holder) = holder else {
        return diagnostic.detail("The lock does not say who holds it.").hint(LOCK_TIMEOUT_HINT);
    };
    let id = printable(&holder.id);
    match &holder.expires {
        // A lock that expires does not need `force-unlock`.
        Some(time) => {
            let time = printable(time);
            let detail = format!("It is held by {holder}.\nIt expires at {time}, unless it is renewed.\nLock ID: {id}");
            diagnostic.detail(detail).hint(LOCK_TIMEOUT_HINT)
        }
        None => {
            let hint = format!("{LOCK_TIMEOUT_HINT}\nif its holder is gone: bulkhead force-unlock {}", shell_word(&id));
            diagnostic.detail(format!("It is held by {holder}.\nLock ID: {id}")).hint(hint)
        }
    }
}

fn recovery_copy_hint(copy: &Path) -> String {
    // `state push` looks for its file in the project, wherever the command is typed.
    let is_in_temp_dir = copy.parent() == Some(&std::env::temp_dir());
    let name = if is_in_temp_dir { copy.as_os_str() } else { copy.file_name().unwrap_or_default() };
    format!("store it with `bulkhead state push {}`, or delete it to discard those results", name.display())
}
