//! The state lock as a value, and the writes that only it can make.

use std::fmt;
use std::path::PathBuf;
use std::sync::{Arc, Weak};
use std::time::Duration;

use bulkhead_model::Diagnostics;

use crate::journal::{Line, sha256};
use crate::replay::Loaded;
use crate::seen::Reading;
use crate::store::{Contents, Held, blocking};
use crate::{Backend, Entry, State, StateError, recovery};

/// Why the lock is wanted, and how badly.
#[derive(Debug, Clone, Copy)]
pub struct LockRequest {
    /// What others are told, in Terraform's words, such as `OperationTypeApply`.
    pub operation: &'static str,
    /// How long to wait for another holder.
    pub timeout: Duration,
}

/// The lock on a state, held. Nothing else can write a state.
pub struct Lock {
    backend: Backend,
    held: Arc<dyn Held>,
    /// All that is durable: the state file, and the journal on top of it.
    saved: Arc<State>,
    /// Whether the journal may have lines.
    has_lines: bool,
    /// Whether it may have some that the next write must fold, though that changes nothing.
    needs_fold: bool,
    /// Whether the state file is known to be one that this holder wrote. Only such a one can be
    /// followed by entries: other tools do not see the journal, but they do see the serial.
    is_ours: bool,
    warnings: Diagnostics,
}

/// Tells whether a lock is still held, without being able to write. Cloning is cheap.
#[derive(Clone)]
pub struct LockWatch {
    held: Weak<dyn Held>,
    location: String,
}

impl Lock {
    pub(crate) async fn open(backend: Backend, held: Arc<dyn Held>, contents: Contents) -> Result<Self, StateError> {
        let (has_lines, there) = (!contents.journal.is_empty(), backend.clone());
        let (loaded, warnings) = blocking(move || {
            let loaded = Loaded::parse(&contents, &there.location())?;
            let warnings = contents.warnings.into_iter().chain(recovery::review(&there, &loaded)?).collect();
            there.check_not_lost(&loaded, Reading::Locked)?;
            Ok::<_, StateError>((loaded, warnings))
        })
        .await?;
        let Loaded { current, needs_fold, .. } = loaded;
        let mut lock =
            Self { backend, held, saved: Arc::new(current), has_lines, needs_fold, is_ours: false, warnings };
        // Even a plan folds, so that other tools can carry on from here.
        if needs_fold {
            lock.fold(State::clone(&lock.saved)).await?;
        }
        Ok(lock)
    }

    /// A lock on a state that is about to be overwritten, whatever it and its journal hold.
    pub(crate) fn overwriting(backend: Backend, held: Arc<dyn Held>, follows: State, has_lines: bool) -> Self {
        let (saved, warnings) = (Arc::new(follows), Diagnostics::default());
        Self { backend, held, saved, has_lines, needs_fold: true, is_ours: false, warnings }
    }

    /// The state as it is stored.
    pub fn state(&self) -> &Arc<State> {
        &self.saved
    }

    /// What had to be put right after an earlier run that crashed.
    pub fn warnings(&self) -> &Diagnostics {
        &self.warnings
    }

    /// For those who must know that the lock still holds before they change anything.
    pub fn watch(&self) -> LockWatch {
        LockWatch { held: Arc::downgrade(&self.held), location: self.backend.location() }
    }

    /// Makes `entries` durable, all together, at a cost that does not depend on the state's size
    /// wherever there is a journal.
    pub async fn record(&mut self, entries: Vec<Entry>) -> Result<(), StateError> {
        if !self.is_ours {
            self.fold(State::clone(&self.saved)).await?;
        }
        if !self.backend.store.has_journal() {
            let mut state = State::clone(&self.saved);
            entries.iter().for_each(|entry| state.apply(entry));
            return self.write(state).await;
        }
        let line = Line::new(&self.saved, None, entries);
        (self.has_lines, self.needs_fold) = (true, true);
        self.held.append(line.encode()).await?;
        let saved = Arc::make_mut(&mut self.saved);
        line.entries.iter().for_each(|entry| saved.apply(entry));
        self.note_seen();
        Ok(())
    }

    fn note_seen(&self) {
        if let Some(seen) = &self.backend.seen {
            seen.note(&self.saved);
        }
    }

    /// Stores `state` under the next serial and empties the journal, unless that says nothing new.
    pub async fn write(&mut self, state: State) -> Result<(), StateError> {
        if self.needs_fold || !state.same_contents(&self.saved) { self.fold(state).await } else { Ok(()) }
    }

    async fn fold(&mut self, state: State) -> Result<(), StateError> {
        let state = Arc::new(state.succeeding(&self.saved));
        let (carried, inline) = match (self.backend.store.has_journal(), state.unsettled_entries()) {
            (true, unsettled) => (unsettled, Vec::new()),
            (false, unsettled) => (Vec::new(), unsettled),
        };
        let (next, carries, is_first) = (state.clone(), !carried.is_empty(), self.saved.lineage.is_empty());
        let is_announced = self.has_lines || carries;
        let (json, line) = blocking(move || {
            let json = next.to_json_with(inline);
            let line = is_announced.then(|| Line::new(&next, Some(sha256(&json)), carried).encode());
            (json, line)
        })
        .await;

        // If this fails, the state file may be the old one or the new.
        (self.is_ours, self.needs_fold, self.has_lines) = (false, true, is_announced);
        // A journal with no state counts as damage, so the very first state comes before its line.
        let (before, after) = if is_first { (None, line.clone()) } else { (line.clone(), None) };
        if let Some(line) = before {
            self.held.append(line).await?;
        }
        self.held.write(json.into()).await?;
        if let Some(line) = after {
            self.held.append(line).await?;
        }
        (self.saved, self.is_ours, self.needs_fold) = (state, true, false);
        self.note_seen();
        // Lines that stay behind do no harm, and go with the next fold.
        if is_announced && self.held.trim(line.filter(|_| carries)).await.is_ok() {
            self.has_lines = carries;
        }
        Ok(())
    }

    /// Writes a state that the backend will not take to `errored.tfstate` in the project or, failing
    /// that, in the directory for temporary files. An earlier copy is never overwritten.
    pub async fn write_recovery_copy(&self, state: State) -> Result<PathBuf, StateError> {
        let (project, state) = (self.backend.project.clone(), state.succeeding(&self.saved));
        blocking(move || recovery::write_copy(&project, &state)).await
    }

    /// Leaves a report beside the state, for others who work on it. Nothing may depend on its being kept.
    pub async fn write_report(&self, report: Vec<u8>) -> Result<(), StateError> {
        self.held.check()?;
        self.backend.store.write_report(report.into()).await
    }

    /// Gives the lock up. Dropping it does that too, but cannot wait for a server or report failure.
    pub async fn release(self) -> Result<(), StateError> {
        self.held.release().await
    }
}

impl LockWatch {
    /// Fails if the lock may be somebody else's by now. It asks no server.
    pub fn check(&self) -> Result<(), StateError> {
        let released = || StateError::LockLost { location: self.location.clone(), cause: "it was released".into() };
        self.held.upgrade().ok_or_else(released)?.check()
    }
}

impl fmt::Debug for Lock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Lock").field("serial", &self.saved.serial()).finish_non_exhaustive()
    }
}
