//! The held state lock, and the writes that only its holder can make.
//!
//! A change is first appended to the journal, a log beside the state. To *fold* the journal is to write the whole
//! state, with those changes, under the next serial, and then to empty the journal.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bulkhead_model::Diagnostics;
use bytes::Bytes;

use crate::context::BackendContext;
use crate::journal::{JournalLine, sha256_hex};
use crate::replay::LoadedState;
use crate::seen::ReadMode;
use crate::store::{HeldLock, StoreContents, run_blocking};
use crate::unlocked::NoLock;
use crate::{Entry, State, StateError, recovery};

/// The purpose of a lock, and how long to wait for it.
#[derive(Debug, Clone, Copy)]
pub struct LockRequest {
    /// The operation that other runs are shown, in Terraform's words, such as `OperationTypeApply`.
    pub operation: &'static str,
    /// The longest time to wait while another run holds the lock.
    pub timeout: Duration,
}

/// The held lock on a state. Nothing else can write a state.
pub struct Lock {
    context: BackendContext,
    held: Arc<dyn HeldLock>,
    /// Everything that is durable: the state file with the journal applied.
    saved: Arc<State>,
    /// Whether the journal may have lines.
    journal_has_lines: bool,
    /// Whether the next write must fold the journal even if its state has the same contents as `saved`.
    needs_fold: bool,
    /// Whether the state file is known to have been written under this lock. Entries may be appended only then, because
    /// other tools cannot see the journal, and only a new serial tells them that something has changed.
    has_written_state: bool,
    warnings: Diagnostics,
}

/// A handle that tells whether a lock is still held, and cannot write. Cloning is cheap.
#[derive(Clone)]
pub struct LockWatch {
    held: Weak<dyn HeldLock>,
    location: String,
}

impl Lock {
    /// Parses and checks the `contents` that were read under `held`, and folds a journal that an earlier run left.
    pub(crate) async fn open(
        context: BackendContext,
        held: Arc<dyn HeldLock>,
        contents: StoreContents,
    ) -> Result<Self, StateError> {
        let journal_has_lines = !contents.journal.is_empty();
        let task_context = context.clone();
        let (loaded, warnings) = run_blocking(move || load_locked(&task_context, contents)).await?;
        let mut lock = Self {
            context,
            held,
            saved: Arc::new(loaded.current),
            journal_has_lines,
            needs_fold: loaded.needs_fold,
            has_written_state: false,
            warnings,
        };
        // Even a plan folds the journal, so that other tools can continue from the state.
        if lock.needs_fold {
            lock.fold(State::clone(&lock.saved)).await?;
        }
        Ok(lock)
    }

    /// Parses and checks the `contents` that were read with no lock, and returns a `Lock` that cannot write.
    pub(crate) async fn without_locking(context: BackendContext, contents: StoreContents) -> Result<Self, StateError> {
        run_blocking(move || {
            let location = context.store.location();
            let loaded = LoadedState::parse(&contents, &location)?;
            let warnings = recovery::check_recovery_copies(&context.project, &location, &loaded.stored)?;
            context.check_against_seen(&loaded, ReadMode::ReadOnly)?;
            let lock = Self::for_overwrite(context, Arc::new(NoLock), loaded.current, false);
            Ok(Self { warnings: warnings.into_iter().collect(), ..lock })
        })
        .await
    }

    /// Returns a lock whose first write replaces the state and its journal, whatever they hold. That write gets the
    /// lineage of `predecessor`, and the serial after it.
    pub(crate) fn for_overwrite(
        context: BackendContext,
        held: Arc<dyn HeldLock>,
        predecessor: State,
        journal_has_lines: bool,
    ) -> Self {
        Self {
            context,
            held,
            saved: Arc::new(predecessor),
            journal_has_lines,
            needs_fold: true,
            has_written_state: false,
            warnings: Diagnostics::default(),
        }
    }

    /// Returns the stored state, with the journal applied.
    pub fn state(&self) -> &Arc<State> {
        &self.saved
    }

    /// Returns the warnings from reading the state, such as about what was repaired after a crash.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// Returns a handle for code that must check that the lock is still held before it changes anything.
    pub fn watch(&self) -> LockWatch {
        LockWatch { held: Arc::downgrade(&self.held), location: self.context.store.location() }
    }

    /// Makes `entries` durable, all or none. If the backend has a journal, the cost does not grow with the state.
    pub async fn record(&mut self, entries: Vec<Entry>) -> Result<(), StateError> {
        if !self.has_written_state {
            self.fold(State::clone(&self.saved)).await?;
        }
        if !self.context.store.has_journal() {
            let mut state = State::clone(&self.saved);
            state.apply_all(&entries);
            return self.write(state).await;
        }
        let line = JournalLine::new(&self.saved, None, entries);
        self.journal_has_lines = true;
        self.needs_fold = true;
        self.held.append_to_journal(line.encode()).await?;
        Arc::make_mut(&mut self.saved).apply_all(&line.entries);
        self.context.record_seen(&self.saved);
        Ok(())
    }

    /// Stores `state` under the next serial and empties the journal. Does nothing if the state file is up to date.
    pub async fn write(&mut self, state: State) -> Result<(), StateError> {
        if self.needs_fold || !state.has_same_contents(&self.saved) {
            self.fold(state).await?;
        }
        Ok(())
    }

    /// Stores an empty state if there is none yet, so that every tool sees the workspace.
    pub async fn create_state(&mut self) -> Result<(), StateError> {
        if self.saved.serial == 0 { self.fold(State::clone(&self.saved)).await } else { Ok(()) }
    }

    /// Deletes the state, its journal and its workspace. The lock must still be released.
    pub async fn delete_workspace(&self) -> Result<(), StateError> {
        // A journal with no state would count as damage, so it goes first. Opening the lock has folded it.
        self.held.trim_journal(None).await?;
        self.held.delete_workspace().await
    }

    async fn fold(&mut self, state: State) -> Result<(), StateError> {
        let state = Arc::new(state.into_successor_of(&self.saved));
        let is_first_write = self.saved.lineage.is_empty();
        let encoded = self.encode_fold(state.clone()).await;

        // If a step below fails, the state file may be the old one or the new one.
        self.has_written_state = false;
        self.needs_fold = true;
        self.journal_has_lines = encoded.fold_line.is_some();
        match &encoded.fold_line {
            None => self.held.write(encoded.state_file).await?,
            // A journal with no state counts as damage, so the very first state is written before its line.
            Some(fold_line) if is_first_write => {
                self.held.write(encoded.state_file).await?;
                self.held.append_to_journal(fold_line.clone()).await?;
            }
            Some(fold_line) => {
                self.held.append_to_journal(fold_line.clone()).await?;
                self.held.write(encoded.state_file).await?;
            }
        }
        self.saved = state;
        self.has_written_state = true;
        self.needs_fold = false;
        self.context.record_seen(&self.saved);

        if let Some(fold_line) = encoded.fold_line {
            let line_to_keep = if encoded.line_has_entries { Some(fold_line) } else { None };
            // A failure is ignored. Lines that stay behind do no harm, and the next fold removes them.
            if self.held.trim_journal(line_to_keep).await.is_ok() {
                self.journal_has_lines = encoded.line_has_entries;
            }
        }
        Ok(())
    }

    /// Encodes `state` for a fold. Its unsettled creates go in the journal if there is one, and else in the state file.
    async fn encode_fold(&self, state: Arc<State>) -> EncodedFold {
        let mut entries_for_line = Vec::new();
        let mut entries_for_file = Vec::new();
        if self.context.store.has_journal() {
            entries_for_line = state.unsettled_entries();
        } else {
            entries_for_file = state.unsettled_entries();
        }
        let line_has_entries = !entries_for_line.is_empty();
        let needs_line = self.journal_has_lines || line_has_entries;
        run_blocking(move || {
            let json = state.to_json_with_unsettled(entries_for_file);
            let fold_line = if needs_line {
                Some(JournalLine::new(&state, Some(sha256_hex(&json)), entries_for_line).encode())
            } else {
                None
            };
            EncodedFold { state_file: json.into(), fold_line, line_has_entries }
        })
        .await
    }

    /// Saves a state that the backend does not accept, and returns the path of the file.
    ///
    /// The file is `errored.tfstate` in the project or, if that fails, in the directory for temporary files. An earlier
    /// copy is never overwritten.
    pub async fn write_recovery_copy(&self, state: State) -> Result<PathBuf, StateError> {
        let project = self.context.project.clone();
        let state = state.into_successor_of(&self.saved);
        run_blocking(move || recovery::write_recovery_copy(&project, &state)).await
    }

    /// Stores a report beside the state, for other processes that work on it. The report may be lost, so nothing may
    /// depend on it.
    pub async fn write_report(&self, report: Vec<u8>) -> Result<(), StateError> {
        self.held.check()?;
        self.context.store.write_report(report.into()).await
    }

    /// Releases the lock. Dropping the `Lock` does that too, but cannot wait for a server or report a failure.
    pub async fn release(self) -> Result<(), StateError> {
        self.held.release().await
    }
}

/// The bytes that one fold writes.
struct EncodedFold {
    state_file: Bytes,
    /// The journal line that announces the write of `state_file`. It is `None` if the journal is empty and can stay so.
    fold_line: Option<Bytes>,
    /// Whether `fold_line` holds unsettled creates, and so must stay in the journal after the fold.
    line_has_entries: bool,
}

/// Parses what was read under the lock, and checks it against what earlier runs left. This call blocks.
fn load_locked(context: &BackendContext, contents: StoreContents) -> Result<(LoadedState, Diagnostics), StateError> {
    let location = context.store.location();
    let loaded = LoadedState::parse(&contents, &location)?;
    let recovery_warnings = recovery::check_earlier_runs(&context.project, &location, &loaded)?;
    context.check_against_seen(&loaded, ReadMode::Locked)?;
    let warnings = contents.warnings.into_iter().chain(recovery_warnings).collect();
    Ok((loaded, warnings))
}

impl LockWatch {
    /// Fails if the lock has been released, or another run may hold it. This does not contact a server.
    pub fn check(&self) -> Result<(), StateError> {
        match self.held.upgrade() {
            Some(held) => held.check(),
            None => Err(StateError::LockLost { location: self.location.clone(), cause: "it was released".into() }),
        }
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("serial", &self.saved.serial()).finish_non_exhaustive()
    }
}
