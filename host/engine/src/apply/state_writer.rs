//! Holds the state as an apply changes it, and keeps those changes durable.
//!
//! Each change *commits* its journal entries: it queues them, and waits. One writer appends to the journal all the
//! entries that were queued while it was busy. From time to time it *folds* the journal, which is to write the whole
//! state and so empty the journal.

use std::fmt;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use bulkhead_model::{Diagnostic, shell_word};
use bulkhead_state::{Entry, Lock, LockWatch, State, StateError};
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::Engine;

/// The time that saving the state may take after a second signal. The journal has what the save would write.
const SAVE_GRACE_PERIOD: Duration = Duration::from_secs(1);

/// The shortest time between two folds of the journal into the state.
const FOLD_INTERVAL: Duration = Duration::from_secs(20);

/// The number of objects in the state for each of which a fold waits one [`FOLD_INTERVAL`].
///
/// The cost of a fold is in proportion to the whole state, so this keeps the cost of an apply linear.
const OBJECTS_PER_INTERVAL: usize = 250;

/// The state during an apply, and the queue of journal entries that its one writer works through.
pub(crate) struct StateWriter {
    in_memory: Mutex<InMemory>,
    /// This wakes the writer when entries have been queued.
    entries_queued: Notify,
    durable: watch::Sender<Durable>,
    lock_watch: LockWatch,
    /// This token is cancelled as soon as nothing more can be recorded. An interrupt cancels it too.
    pub(super) cancellation: CancellationToken,
}

/// What the apply has done, whether or not the backend has it yet.
struct InMemory {
    state: State,
    /// The state that the next entries follow, if it differs from the state in the backend. It has to be written before
    /// those entries. For example, the backend's state may still have an object under the address that it is moving
    /// from.
    unwritten_base: Option<State>,
    /// The entries that are not known to be durable.
    queue: Vec<Entry>,
    /// The number of commits so far.
    commit_count: u64,
}

/// What the writer has achieved, which is what commits wait on.
#[derive(Default)]
struct Durable {
    /// The number of commits that are durable.
    commit_count: u64,
    /// The first reason why nothing more can be recorded, if there is one.
    failure: Option<String>,
}

/// The work for one turn of the writer.
struct Batch {
    entries: Vec<Entry>,
    /// The number of commits that will be durable once this batch is written.
    commit_count: u64,
    /// The whole state, if the journal is to be folded.
    state_to_fold: Option<State>,
    /// The state that `entries` follow, if the backend does not have it yet.
    unwritten_base: Option<State>,
}

/// The reason why the last write of the state did not succeed.
pub(crate) enum SaveError {
    Backend(StateError),
    /// A second signal left no time for the write.
    Aborted,
}

impl fmt::Display for SaveError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Backend(error) => write!(f, "{error}"),
            Self::Aborted => f.write_str("The backend did not answer in time."),
        }
    }
}

impl StateWriter {
    pub(crate) fn new(state: State, lock_watch: LockWatch, cancellation: CancellationToken) -> Self {
        Self {
            in_memory: Mutex::new(InMemory { state, unwritten_base: None, queue: Vec::new(), commit_count: 0 }),
            entries_queued: Notify::new(),
            durable: watch::Sender::default(),
            lock_watch,
            cancellation,
        }
    }

    /// Gives `access` the state, to read it or to make a change that a crash may lose: to outputs, data sources or
    /// sensitive marks.
    pub(crate) fn with_state<T>(&self, access: impl FnOnce(&mut State) -> T) -> T {
        access(&mut self.in_memory.lock().state)
    }

    /// Changes the state in ways that no journal entry describes. The whole state is written before the next entry is.
    pub(crate) fn rebase(&self, change: impl FnOnce(&mut State)) {
        let mut in_memory = self.in_memory.lock();
        change(&mut in_memory.state);
        in_memory.unwritten_base = Some(in_memory.state.clone());
    }

    /// Returns the entries that the backend may lack.
    pub(crate) fn pending_entries(&self) -> Vec<Entry> {
        self.in_memory.lock().queue.clone()
    }

    /// Applies `entries` to the state, and waits until they are durable, all or none. An error has the reason why they
    /// cannot be.
    pub(super) async fn commit(&self, entries: Vec<Entry>) -> Result<(), String> {
        let commit_number = self.enqueue(entries);
        self.entries_queued.notify_one();

        let mut receiver = self.durable.subscribe();
        let is_decided = |durable: &Durable| durable.commit_count >= commit_number || durable.failure.is_some();
        // The channel cannot be closed, because `self` owns its sender.
        let Ok(durable) = receiver.wait_for(is_decided).await else { return Ok(()) };
        match &durable.failure {
            Some(cause) if durable.commit_count < commit_number => Err(cause.clone()),
            // A failure that came after this commit was written does not undo it.
            _ => Ok(()),
        }
    }

    /// Applies `entries` to the state and queues them. Returns the number of this commit, counting from 1.
    fn enqueue(&self, entries: Vec<Entry>) -> u64 {
        let mut in_memory = self.in_memory.lock();
        for entry in &entries {
            in_memory.state.apply(entry);
        }
        in_memory.queue.extend(entries);
        in_memory.commit_count += 1;
        in_memory.commit_count
    }

    /// Fails if the outcome of a change could not be recorded any more, because the lock is lost or a write has failed.
    pub(super) fn check_can_record(&self) -> Result<(), String> {
        if let Err(lock_lost) = self.lock_watch.check() {
            self.fail(lock_lost.to_string());
        }
        match self.failure() {
            Some(cause) => Err(cause),
            None => Ok(()),
        }
    }

    /// Cancels the run, and fails every commit that is not durable yet.
    fn fail(&self, cause: String) {
        self.cancellation.cancel();
        self.durable.send_modify(|durable| {
            if durable.failure.is_none() {
                durable.failure = Some(cause);
            }
        });
    }

    /// Returns the first reason why nothing more could be recorded, if there is one.
    pub(crate) fn failure(&self) -> Option<String> {
        self.durable.borrow().failure.clone()
    }

    /// Runs the writer. It writes the journal until `done` is cancelled, and then writes the state
    /// whatever has happened.
    pub(crate) async fn run(
        &self,
        lock: &mut Lock,
        done: &CancellationToken,
        engine: &Engine,
    ) -> Result<(), SaveError> {
        let write_everything = async {
            if let Err(error) = self.write_journal(lock, done).await {
                self.fail(error.to_string());
            }
            done.cancelled().await;
            let state = self.with_state(|state| state.clone());
            lock.write(state).await.map_err(SaveError::Backend)
        };
        tokio::select! {
            saved = write_everything => saved,
            () = engine.after_abort(SAVE_GRACE_PERIOD) => {
                self.fail("the run was aborted".into());
                Err(SaveError::Aborted)
            }
        }
    }

    /// Writes entries as they are queued, until `done` is cancelled or the backend fails.
    async fn write_journal(&self, lock: &mut Lock, done: &CancellationToken) -> Result<(), StateError> {
        let mut fold_timer = pin!(sleep(FOLD_INTERVAL));
        // The most objects that a state may have for a fold to be due. It grows with each interval since the last fold.
        let mut max_objects = 0;
        loop {
            let should_fold = tokio::select! {
                biased;
                () = done.cancelled() => return Ok(()),
                () = &mut fold_timer => {
                    fold_timer.set(sleep(FOLD_INTERVAL));
                    max_objects += OBJECTS_PER_INTERVAL;
                    self.with_state(|state| state.addresses().nth(max_objects).is_none())
                }
                () = self.entries_queued.notified() => false,
            };
            let batch = self.next_batch(should_fold);
            let entry_count = batch.entries.len();
            let commit_count = batch.commit_count;
            batch.write(lock).await?;
            if should_fold {
                max_objects = 0;
            }
            self.in_memory.lock().queue.drain(..entry_count);
            self.durable.send_modify(|durable| durable.commit_count = commit_count);
        }
    }

    /// Returns what there is to write. The entries stay in the queue until they are durable.
    fn next_batch(&self, should_fold: bool) -> Batch {
        let mut in_memory = self.in_memory.lock();
        let will_write = should_fold || !in_memory.queue.is_empty();
        Batch {
            entries: in_memory.queue.clone(),
            commit_count: in_memory.commit_count,
            state_to_fold: if should_fold { Some(in_memory.state.clone()) } else { None },
            unwritten_base: if will_write { in_memory.unwritten_base.take() } else { None },
        }
    }

    pub(super) fn has_saved_nothing(&self) -> bool {
        self.durable.borrow().commit_count == 0
    }

    /// Returns the error that says that `state` could not be saved. If the backend lacks any of the changes, this also
    /// writes the state to a recovery copy, and returns the path of that.
    pub(super) async fn handle_save_error(
        &self,
        lock: &Lock,
        state: State,
        cause: SaveError,
    ) -> (Diagnostic, Option<PathBuf>) {
        let durable_count = self.durable.borrow().commit_count;
        let queued_count = self.in_memory.lock().commit_count;
        let error = Diagnostic::error("the state could not be saved").detail(cause.to_string());
        // No change is sent before the journal durably says that it is about to be.
        if self.has_saved_nothing() {
            return (error.hint("nothing was changed"), None);
        }
        if matches!(cause, SaveError::Aborted) && durable_count == queued_count {
            let hint = "everything that was done is in the journal, and the next run recovers it from there";
            return (error.hint(hint), None);
        }
        match lock.write_recovery_copy(state).await {
            Ok(path) => {
                let has_lock = self.lock_watch.check().is_ok();
                let condition =
                    if has_lock { "once the backend works" } else { "unless another run has changed the state since" };
                let hint = format!("{condition}, run: bulkhead state push {}", shell_word(&path.to_string_lossy()));
                (error.hint(hint), Some(path))
            }
            Err(copy_error) => {
                let hint = "the journal lists every create that was sent, so the next run will find or report each";
                let error = Diagnostic::error("the state could not be saved, and nor could a recovery copy")
                    .detail(format!("{cause}\n{copy_error}"))
                    .hint(hint);
                (error, None)
            }
        }
    }
}

impl Batch {
    async fn write(self, lock: &mut Lock) -> Result<(), StateError> {
        if let Some(state) = self.state_to_fold {
            lock.write(state).await?;
            // An entry that only announces a change leaves the state as it is, but must still raise the serial.
            if self.entries.iter().any(|entry| matches!(entry, Entry::Changing(_))) {
                lock.record(self.entries).await?;
            }
        } else if !self.entries.is_empty() {
            if let Some(base) = self.unwritten_base {
                lock.write(base).await?;
            }
            lock.record(self.entries).await?;
        }
        Ok(())
    }
}
