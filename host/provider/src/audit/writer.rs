//! Appends entries and their outcomes to the audit log.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::{Instant, SystemTime};

use bulkhead_model::file_names::is_configuration;
use bulkhead_model::secret_files::has_secret_name;
use bulkhead_model::{Diagnostic, codes};
use bulkhead_sys::files::open_regular_file;
use bulkhead_sys::permissions::append_to_private_file;
use serde::Serialize;

use super::{Entry, VERSION};

/// The bound on the first `id` of a run. Ids stay below 2^53, so that any reader of JSON can hold them exactly.
const MAX_FIRST_ID: u64 = 1 << 52;

/// An open audit log. Several processes can append to the same file, since each line is one write.
pub struct AuditLog {
    file: File,
    path: PathBuf,
    /// The id of the next entry. It starts at random, so that the runs which share a file do not share ids.
    next_id: AtomicU64,
    /// Whether the file may end in half a line, as it does after the disk was full.
    may_be_torn: AtomicBool,
}

/// What came of something that was allowed.
#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
pub enum Outcome {
    /// A server answered a request.
    Answered {
        /// The HTTP status of the answer.
        status: u16,
    },
    /// A connection was made, or a file was used.
    Done,
    /// The attempt failed.
    Failed {
        /// The code of the error.
        error: &'static str,
    },
    /// The operation ended before the outcome was known.
    Abandoned,
}

/// The outcome that an entry is still owed. Dropping this records that the outcome is not known.
pub struct PendingOutcome {
    log: Arc<AuditLog>,
    id: u64,
    started: Instant,
    outcome: Outcome,
}

/// The fields that every line starts with.
#[derive(Serialize)]
struct Line<T> {
    version: u64,
    time: String,
    id: u64,
    #[serde(flatten)]
    rest: T,
}

#[derive(Serialize)]
struct TimedOutcome<'a> {
    #[serde(flatten)]
    outcome: &'a Outcome,
    milliseconds: u64,
}

impl AuditLog {
    /// Opens the log at `path`, and creates it if it is missing.
    ///
    /// With an `operator_policy`, the path must not be a symbolic link, since an untrusted change may have made it.
    pub fn open(path: &Path, operator_policy: Option<&Path>) -> Result<Self, Diagnostic> {
        let cannot_open = |cause: &str| {
            Diagnostic::error(format!("cannot open the audit log `{}`: {cause}", path.display())).code(codes::AUDIT)
        };
        let name = Path::new(path.file_name().unwrap_or_default());
        let is_policy = name == "bulkhead.toml" || operator_policy.is_some_and(|policy| is_same_file(policy, path));
        if is_policy || is_configuration(&name.to_string_lossy()) || has_secret_name(name, Path::new("")) {
            return Err(cannot_open("that is the name of a policy, a configuration, a state or a plan")
                .hint("give `-audit` another name, such as `audit.jsonl`"));
        }
        if operator_policy.is_some() && path.is_symlink() {
            return Err(cannot_open("it is a symbolic link, which an operator's policy does not allow"));
        }

        let to_diagnostic = |error: io::Error| cannot_open(&error.to_string());
        Ok(Self {
            file: append_to_private_file(path, operator_policy.is_none()).map_err(to_diagnostic)?,
            path: std::path::absolute(path).map_err(to_diagnostic)?,
            next_id: AtomicU64::new(fastrand::u64(1..MAX_FIRST_ID)),
            may_be_torn: AtomicBool::new(last_byte(path).is_ok_and(|byte| byte != b'\n')),
        })
    }

    /// Returns the absolute path of the log.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes an entry that has no outcome. If this fails, the caller must not do what the entry says.
    pub fn record(&self, entry: &Entry) -> Result<(), Diagnostic> {
        self.write_entry(entry).map(drop)
    }

    /// Writes an entry whose outcome is to follow. If this fails, the caller must not do what the entry says.
    pub fn begin(self: &Arc<Self>, entry: &Entry) -> Result<PendingOutcome, Diagnostic> {
        let id = self.write_entry(entry)?;
        Ok(PendingOutcome { log: self.clone(), id, started: Instant::now(), outcome: Outcome::Abandoned })
    }

    fn write_entry(&self, entry: &Entry) -> Result<u64, Diagnostic> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        self.write_line(id, entry).map_err(|error| {
            Diagnostic::error(format!("cannot write the audit log `{}`: {error}", self.path.display()))
                .hint("providers do nothing that cannot be logged, so make room for the log and run the command again")
                .code(codes::AUDIT)
        })?;
        Ok(id)
    }

    fn write_line(&self, id: u64, rest: impl Serialize) -> io::Result<()> {
        let mut bytes = Vec::with_capacity(512);
        if self.may_be_torn.swap(false, Ordering::Relaxed) {
            bytes.push(b'\n');
        }
        let time = humantime::format_rfc3339_millis(SystemTime::now()).to_string();
        serde_json::to_writer(&mut bytes, &Line { version: VERSION, time, id, rest })?;
        bytes.push(b'\n');
        (&self.file).write_all(&bytes).inspect_err(|_| self.may_be_torn.store(true, Ordering::Relaxed))
    }
}

impl PendingOutcome {
    /// Writes the outcome.
    pub fn finish(mut self, outcome: Outcome) {
        self.outcome = outcome;
    }
}

impl Drop for PendingOutcome {
    fn drop(&mut self) {
        let milliseconds = self.started.elapsed().as_millis() as u64;
        // The thing has been done by now. Failing its operation could only lose track of what it changed.
        if let Err(error) = self.log.write_line(self.id, TimedOutcome { outcome: &self.outcome, milliseconds }) {
            tracing::warn!("cannot write an outcome to the audit log: {error}");
        }
    }
}

fn is_same_file(left: &Path, right: &Path) -> bool {
    left.canonicalize().is_ok_and(|left| right.canonicalize().is_ok_and(|right| left == right))
}

fn last_byte(path: &Path) -> io::Result<u8> {
    let mut file = open_regular_file(path)?;
    let mut byte = [0];
    file.seek(SeekFrom::End(-1))?;
    file.read_exact(&mut byte)?;
    Ok(byte[0])
}
