//! `state push`, which replaces the stored state with one that the user supplies.

use std::sync::Arc;

use tokio_util::sync::CancellationToken;

use crate::backend::read_unless_cancelled;
use crate::replay::LoadedState;
use crate::store::{HeldLock, StoreContents};
use crate::{Backend, Lock, LockInfo, LockRequest, State, StateError};

impl Backend {
    /// Replaces the stored state and its journal with `state`. Unless `force` is set, `state` must be a later state of
    /// the same lineage.
    ///
    /// Once `cancel` is set, no write starts. A write that has started is awaited until `abort` completes. The lock is
    /// released in any case.
    pub async fn push(
        &self,
        state: State,
        force: bool,
        request: LockRequest,
        cancel: &CancellationToken,
        abort: impl Future<Output = ()>,
        on_wait: impl FnOnce(Option<&LockInfo>),
    ) -> Result<(), StateError> {
        let held = self.acquire(request, cancel, on_wait).await?;
        let push_result = tokio::select! {
            result = self.overwrite(held.clone(), state, force, cancel) => result,
            () = abort => {
                let cause = "interrupted before the backend answered, so the state may or may not have changed".into();
                Err(StateError::Unanswered { action: "write", location: self.location(), cause })
            }
        };
        let release_result = held.release().await;
        push_result.and(release_result)
    }

    async fn overwrite(
        &self,
        held: Arc<dyn HeldLock>,
        state: State,
        force: bool,
        cancel: &CancellationToken,
    ) -> Result<(), StateError> {
        let contents = match read_unless_cancelled(&*held, cancel).await {
            Err(StateError::Emptied { .. } | StateError::Format { .. }) if force => StoreContents::default(),
            Err(StateError::Journal { .. }) if force => {
                held.trim_journal(None).await?;
                StoreContents::default()
            }
            result => result?,
        };
        let stored = match LoadedState::parse(&contents, &self.location()) {
            Ok(loaded) => loaded.stored,
            Err(_) if force => {
                held.trim_journal(None).await?;
                // If only the journal is damaged, the state file still has a serial to continue from.
                State::from_json(&contents.state).unwrap_or_default()
            }
            Err(error) => return Err(error),
        };
        let journal_has_lines = !contents.journal.is_empty();
        if !force {
            match check_push(&state, &stored, journal_has_lines) {
                PushCheck::Allowed => {}
                PushCheck::AlreadyStored => return Ok(()),
                PushCheck::Conflict(why) => return Err(StateError::Fork { location: self.location(), why }),
            }
        }
        // The serial never goes back. If it did, a plan that was saved in the meantime would look current.
        let serial = stored.serial.max(state.serial.saturating_sub(1));
        let predecessor = State { lineage: state.lineage.clone(), serial, ..State::default() };
        let mut lock = Lock::for_overwrite(self.context.clone(), held, predecessor, journal_has_lines);
        lock.write(state).await
    }
}

/// The result of comparing a pushed state with the stored one.
enum PushCheck {
    Allowed,
    AlreadyStored,
    /// The push needs `-force`. The text says how the stored state differs, as a clause that follows "which".
    Conflict(String),
}

fn check_push(pushed: &State, stored: &State, journal_has_lines: bool) -> PushCheck {
    if stored.lineage.is_empty() {
        return PushCheck::Allowed;
    }
    if stored.lineage != pushed.lineage {
        // Terraform's `init` leaves an empty state with a new lineage, and so does the first lock on `pg`.
        if stored.is_empty() && !journal_has_lines {
            return PushCheck::Allowed;
        }
        return PushCheck::Conflict("has another lineage".into());
    }
    if stored.serial == pushed.serial && stored.has_same_contents(pushed) {
        return PushCheck::AlreadyStored;
    }
    if stored.serial >= pushed.serial {
        let why = format!("has serial {}, while the pushed state has serial {}", stored.serial, pushed.serial);
        return PushCheck::Conflict(why);
    }
    PushCheck::Allowed
}
