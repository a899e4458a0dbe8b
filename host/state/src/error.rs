//! What can go wrong with a state, and what to tell the user about it.

use std::io;
use std::path::Path;

use bulkhead_model::{Diagnostic, codes, printable, shell_word};

use crate::LockInfo;

/// Why some text is not a state that Bulkhead can use.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FormatError {
    /// It is cut short, or not JSON at all.
    #[error("it is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    /// A shell or an editor on Windows has saved it.
    #[error("it is UTF-16 or starts with a byte order mark; save it as plain UTF-8")]
    Encoding,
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
    /// There is no state, though a journal shows that there was one.
    #[error("the state in {location} is missing, but its journal is still there")]
    Missing {
        /// Where it should be.
        location: String,
    },
    /// The state is empty or missing, and something shows that it had objects.
    #[error("the state in {location} is empty or missing, but {evidence}")]
    Lost {
        /// Where it should be.
        location: String,
        /// What shows it, to follow "but".
        evidence: &'static str,
    },
    /// Another state, or an earlier version, has taken the place of the one that was used last.
    #[error("the state in {location} {difference} the one that an earlier run in this directory found there")]
    Replaced {
        /// Where it is stored.
        location: String,
        /// How it compares.
        difference: &'static str,
    },
    /// The backend's settings lead to another state than the one that was used last.
    #[error("the state was in {earlier}, but the backend now leads to {location}")]
    Elsewhere {
        /// Where the settings lead.
        location: String,
        /// Where they led.
        earlier: String,
    },
    /// The note of which state was last seen cannot be read.
    #[error("{file}, which says where the state was last seen, {problem}")]
    SeenUnusable {
        /// The note's path.
        file: String,
        /// What is wrong with it, as the end of a sentence.
        problem: &'static str,
    },
    /// The journal is damaged, or newer than this program.
    #[error("the journal of {location} cannot be used: {problem}")]
    Journal {
        /// Where its state is stored.
        location: String,
        /// What is wrong with it.
        problem: String,
    },
    /// An earlier run could not save its results, and they are still only in its recovery copy.
    #[error("{copy} is newer than the state in {location}")]
    Unrecovered {
        /// Where the state is stored.
        location: String,
        /// The copy's path.
        copy: String,
    },
    /// A pushed state does not follow the stored one.
    #[error("that would overwrite the state in {location}, which {why}")]
    Fork {
        /// Where the state is stored.
        location: String,
        /// How the two differ, to follow "which".
        why: String,
    },
    /// The lock no longer guards the state.
    #[error("the lock on {location} was lost, because {cause}")]
    LockLost {
        /// Where it is stored.
        location: String,
        /// How, to follow "because".
        cause: String,
    },
    /// The lock that was to be forced is not there, or cannot be forced.
    #[error("cannot unlock {location}: {cause}")]
    NotForced {
        /// Where the state is stored.
        location: String,
        /// Why not.
        cause: String,
    },
    /// A server could not be reached or said no, and so did nothing.
    #[error("cannot {action} {location}: {cause}")]
    Refused {
        /// What was tried, as a verb.
        action: &'static str,
        /// Where the state is stored.
        location: String,
        /// What happened.
        cause: String,
    },
    /// A request got no clear answer, and may have had its effect.
    #[error("cannot {action} {location}: {cause}")]
    Unanswered {
        /// What was tried, as a verb.
        action: &'static str,
        /// Where the state is stored.
        location: String,
        /// What happened.
        cause: String,
    },
    /// The backend's settings or credentials are unusable.
    #[error("{}", .0.summary)]
    Setup(Box<Diagnostic>),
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

/// How to move a state from one backend or location to another.
pub const MOVE_STATE: &str = "to move the state: with the old settings, `bulkhead state pull > moved.tfstate`; \
                              with the new, `bulkhead init -reconfigure` and `bulkhead state push moved.tfstate`";
const START_AFRESH: &str = r#"echo '{"version": 4}' | bulkhead state push -force -"#;
const DUPLICATES: &str = "Going on would create every object a second time.";
const WAIT: &str = "to wait for it, pass `-lock-timeout=5m`";

impl From<Diagnostic> for StateError {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Setup(Box::new(diagnostic))
    }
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
                let Some(holder) = holder else {
                    return diagnostic.code(codes::LOCKED).detail("The holder left no word of who it is.").hint(WAIT);
                };
                let expiry = holder
                    .expires
                    .iter()
                    .map(|time| format!("\nIt expires at {}, unless it is renewed.", printable(time)));
                let (id, expiry) = (printable(&holder.id), expiry.collect::<String>());
                let force = format!("\nif its holder is gone: bulkhead force-unlock {}", shell_word(&id));
                let hint = format!("{WAIT}{}", if expiry.is_empty() { &force } else { "" });
                diagnostic
                    .code(codes::LOCKED)
                    .detail(format!("It is held by {holder}.{expiry}\nLock ID: {id}"))
                    .hint(hint)
            }
            StateError::Missing { .. } => diagnostic.hint(format!(
                "restore the state, and the journal is taken up\nto start afresh, and drop the journal: {START_AFRESH}"
            )),
            StateError::Journal { .. } => diagnostic
                .hint("nothing has been touched; docs/concepts/recovery.md says how to read the journal and settle it"),
            StateError::Unrecovered { copy, .. } => {
                // `state push` looks for its file in the project, wherever the command is typed.
                let path = Path::new(&copy);
                let is_temporary = path.parent() == Some(&std::env::temp_dir());
                let name = if is_temporary { path.as_os_str() } else { path.file_name().unwrap_or_default() }.display();
                diagnostic
                    .detail("It holds the results of a run that could not save them.")
                    .hint(format!("store it with `bulkhead state push {name}`, or delete it to give them up"))
            }
            StateError::Fork { .. } => {
                diagnostic.hint("compare it with `bulkhead state pull`; `-force` overwrites anyway")
            }
            StateError::Setup(diagnostic) => *diagnostic,
            StateError::Cancelled => Diagnostic::interrupted(),
            StateError::Emptied { .. } | StateError::Lost { .. } => diagnostic.detail(DUPLICATES).hint(format!(
                "try again, or restore it with `bulkhead state push FILE`\nto start afresh: {START_AFRESH}"
            )),
            StateError::Replaced { .. } => diagnostic
                .detail("Going on could create objects a second time, or delete those of another project.")
                .hint("if it was put there on purpose, accept it with `bulkhead init -reconfigure`"),
            StateError::Elsewhere { .. } => {
                let detail = "Going on would create every object a second time, or delete those of another project.";
                let hint = "if this is another environment, or a fresh start: `bulkhead init -reconfigure`";
                diagnostic.detail(detail).hint(format!("{hint}\n{MOVE_STATE}"))
            }
            StateError::SeenUnusable { .. } => diagnostic.hint("`bulkhead init -reconfigure` discards it"),
            StateError::Workspace(_) => diagnostic.hint("check TF_WORKSPACE and .terraform/environment"),
            _ => diagnostic,
        }
    }
}
