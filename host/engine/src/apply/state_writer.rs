//! The state as an apply changes it, and keeping that durable.
//!
//! Changes queue their entries, and one writer commits all that have gathered while it was busy.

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

/// How long saving the state may take after a second signal. The journal has what it would save.
const LAST_SAVE: Duration = Duration::from_secs(1);

/// The least time between two folds of the journal into the state.
const FOLD_INTERVAL: Duration = Duration::from_secs(20);

/// A fold costs in proportion to the whole state. So a larger one waits one interval for each this
/// many objects, which keeps the cost of an apply linear.
const OBJECTS_PER_INTERVAL: usize = 250;

pub(crate) struct StateWriter {
    open: Mutex<Open>,
    wake: Notify,
    durable: watch::Sender<Durable>,
    lock: LockWatch,
    /// Set as soon as nothing more can be recorded.
    pub(super) halt: CancellationToken,
}

struct Open {
    state: State,
    /// The state that the next entries follow, unless that is the stored one. That may, for one,
    /// have an object under the address that it is moving from.
    opening: Option<State>,
    /// The entries that are not known to be durable.
    queue: Vec<Entry>,
    /// How many commits there have been.
    count: u64,
}

#[derive(Default)]
struct Durable {
    count: u64,
    failure: Option<String>,
}

impl StateWriter {
    pub(crate) fn new(state: State, lock: LockWatch, halt: CancellationToken) -> Self {
        let open = Mutex::new(Open { state, opening: None, queue: Vec::new(), count: 0 });
        Self { open, wake: Notify::new(), durable: watch::Sender::default(), lock, halt }
    }

    /// Looks at the state, or changes what a crash may lose: outputs, data, marks.
    pub(crate) fn with_state<T>(&self, work: impl FnOnce(&mut State) -> T) -> T {
        work(&mut self.open.lock().state)
    }

    /// Changes the state in ways that no entry tells of. It is written whole before the next entry is.
    pub(crate) fn rebase(&self, change: impl FnOnce(&mut State)) {
        let open = &mut *self.open.lock();
        change(&mut open.state);
        open.opening = Some(open.state.clone());
    }

    /// The entries that the backend may lack.
    pub(crate) fn unrecorded(&self) -> Vec<Entry> {
        self.open.lock().queue.clone()
    }

    /// Takes `entries` into the state, and waits until they are durable, all or none.
    pub(super) async fn commit(&self, entries: Vec<Entry>) -> Result<(), String> {
        let number = {
            let open = &mut *self.open.lock();
            entries.iter().for_each(|entry| open.state.apply(entry));
            open.queue.extend(entries);
            open.count += 1;
            open.count
        };
        self.wake.notify_one();
        let mut durable = self.durable.subscribe();
        let durable = durable.wait_for(|it| it.count >= number || it.failure.is_some()).await;
        durable.ok().filter(|it| it.count < number).and_then(|it| it.failure.clone()).map_or(Ok(()), Err)
    }

    /// Whether the outcome of a change could still be recorded.
    pub(super) fn check(&self) -> Result<(), String> {
        if let Err(lost) = self.lock.check() {
            self.fail(lost.to_string());
        }
        self.failure().map_or(Ok(()), Err)
    }

    /// Halts the run, and fails all commits from now on.
    fn fail(&self, cause: String) {
        self.halt.cancel();
        self.durable.send_modify(|durable| _ = durable.failure.get_or_insert(cause));
    }

    pub(crate) fn failure(&self) -> Option<String> {
        self.durable.borrow().failure.clone()
    }

    /// Keeps the journal until `done` is set, and then writes the state whatever has happened.
    /// An error with no cause means that a second signal left no time for that.
    pub(crate) async fn save(
        &self,
        lock: &mut Lock,
        done: &CancellationToken,
        engine: &Engine,
    ) -> Result<(), Option<StateError>> {
        let saving = async {
            self.keep(lock, done).await.unwrap_or_else(|error| self.fail(error.to_string()));
            done.cancelled().await;
            lock.write(self.with_state(|state| state.clone())).await.map_err(Some)
        };
        tokio::select! {
            saved = saving => saved,
            () = engine.after_abort(LAST_SAVE) => {
                self.fail("the run was aborted".into());
                Err(None)
            }
        }
    }

    /// Commits entries as they come, until `done` is set or the backend fails.
    async fn keep(&self, lock: &mut Lock, done: &CancellationToken) -> Result<(), StateError> {
        let (mut interval, mut allowance) = (pin!(sleep(FOLD_INTERVAL)), 0);
        loop {
            let is_fold = tokio::select! {
                biased;
                () = done.cancelled() => return Ok(()),
                () = &mut interval => {
                    interval.set(sleep(FOLD_INTERVAL));
                    allowance += OBJECTS_PER_INTERVAL;
                    self.with_state(|state| state.addresses().nth(allowance).is_none())
                }
                () = self.wake.notified() => false,
            };
            let (entries, count, state, opening) = {
                let open = &mut *self.open.lock();
                let opening = open.opening.take_if(|_| is_fold || !open.queue.is_empty());
                (open.queue.clone(), open.count, is_fold.then(|| open.state.clone()), opening)
            };
            let taken = entries.len();
            if let Some(state) = state {
                lock.write(state).await?;
                allowance = 0;
                // An intention alone changes no state, yet must raise the serial.
                if entries.iter().any(|entry| matches!(entry, Entry::Changing(_))) {
                    lock.record(entries).await?;
                }
            } else if !entries.is_empty() {
                if let Some(state) = opening {
                    lock.write(state).await?;
                }
                lock.record(entries).await?;
            }
            self.open.lock().queue.drain(..taken);
            self.durable.send_modify(|durable| durable.count = count);
        }
    }

    pub(super) fn has_saved_nothing(&self) -> bool {
        self.durable.borrow().count == 0
    }

    /// Says that `state` could not be saved, and writes it somewhere else if the backend lacks any of it.
    pub(super) async fn rescue(
        &self,
        lock: &Lock,
        state: State,
        cause: Option<StateError>,
    ) -> (Diagnostic, Option<PathBuf>) {
        let (durable, queued) = (self.durable.borrow().count, self.open.lock().count);
        let error = Diagnostic::error("the state could not be saved");
        let is_abandoned = cause.is_none();
        let cause = cause.map_or("The backend did not answer in time.".into(), |cause| cause.to_string());
        // No change is sent before its intention is durable.
        if self.has_saved_nothing() {
            return (error.detail(cause).hint("nothing was changed"), None);
        }
        if is_abandoned && durable == queued {
            return (
                error.detail(cause).hint("all that was done is in the journal, and the next run takes it up"),
                None,
            );
        }
        match lock.write_recovery_copy(state).await {
            Ok(path) => {
                let when = if self.lock.check().is_ok() {
                    "once the backend works"
                } else {
                    "unless another run has carried on"
                };
                let hint = format!("{when}, run: bulkhead state push {}", shell_word(&path.to_string_lossy()));
                (error.detail(cause).hint(hint), Some(path))
            }
            Err(no_copy) => {
                let error = Diagnostic::error("the state could not be saved, and nor could a recovery copy");
                let hint = "every create was noted before it was sent, so the next run will find or name each";
                (error.detail(format!("{cause}\n{no_copy}")).hint(hint), None)
            }
        }
    }
}
