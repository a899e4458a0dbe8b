//! The state lock, held on behalf of another program that reads and writes the state itself, as under `bulkhead exec`.

use std::sync::Arc;

use bulkhead_model::{Diagnostics, InstanceAddr};
use tokio_util::sync::CancellationToken;

use crate::backend::read_unless_cancelled;
use crate::context::BackendContext;
use crate::store::HeldLock;
use crate::{Backend, Lock, LockInfo, LockRequest, State, StateError};

/// A held lock on a state whose journal has been written into the state file, where another program can see it.
///
/// Unlike a [`Lock`], a guard can be taken on a state that only the other program can read, such as an encrypted one.
pub struct Guard {
    context: BackendContext,
    held: Arc<dyn HeldLock>,
    summary: StateSummary,
}

/// The results of reading the state when the guard was taken. The default stands for a state that could not be used.
#[derive(Default)]
struct StateSummary {
    is_missing: bool,
    unsettled: Vec<InstanceAddr>,
    warnings: Diagnostics,
}

impl Backend {
    /// Takes the lock as [`lock`](Self::lock) does.
    ///
    /// `overwrites` says that the other program replaces the whole state. In that case an `errored.tfstate` that is
    /// newer than the state, or a state file that has been emptied, is not an error.
    pub async fn guard(
        &self,
        request: LockRequest,
        overwrites: bool,
        cancel: &CancellationToken,
        on_wait: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Guard, StateError> {
        let held = self.acquire(request, cancel, on_wait).await?;
        match self.read_summary(&held, overwrites, cancel).await {
            Ok(summary) => Ok(Guard { context: self.context.clone(), held, summary }),
            Err(error) => {
                held.release().await.ok();
                Err(error)
            }
        }
    }

    /// Reads the state under the lock, and writes into it the journal that an earlier run left.
    async fn read_summary(
        &self,
        held: &Arc<dyn HeldLock>,
        overwrites: bool,
        cancel: &CancellationToken,
    ) -> Result<StateSummary, StateError> {
        let contents = match read_unless_cancelled(&**held, cancel).await {
            Err(StateError::Emptied { .. }) if overwrites => return Ok(StateSummary::default()),
            result => result?,
        };
        let is_missing = contents.state.is_empty();
        let is_journal_empty = contents.journal.is_empty();
        match Lock::open(self.context.clone(), held.clone(), contents).await {
            Ok(lock) => {
                let unsettled = lock.state().unsettled().map(|(addr, ..)| addr).collect();
                Ok(StateSummary { is_missing, unsettled, warnings: lock.warnings().clone() })
            }
            Err(StateError::Format { .. }) if is_journal_empty => Ok(StateSummary::default()),
            Err(StateError::Unrecovered { .. }) if overwrites => Ok(StateSummary::default()),
            Err(error) => Err(error),
        }
    }
}

impl Guard {
    /// Returns the warnings from reading the state, such as about what was repaired after a crash.
    pub fn warnings(&self) -> &Diagnostics {
        &self.summary.warnings
    }

    /// Returns the instances for which an earlier run sent a create and never learned the result. Other tools know
    /// nothing of those creates.
    pub fn unsettled(&self) -> &[InstanceAddr] {
        &self.summary.unsettled
    }

    /// Stores an empty state if there is none.
    pub async fn create_state(&self) -> Result<(), StateError> {
        if !self.summary.is_missing {
            return Ok(());
        }
        let journal_has_lines = false;
        let mut lock =
            Lock::for_overwrite(self.context.clone(), self.held.clone(), State::default(), journal_has_lines);
        lock.write(State::default()).await
    }

    /// Fails if another run may hold the lock. This does not contact a server.
    pub fn check(&self) -> Result<(), StateError> {
        self.held.check()
    }

    /// Releases the lock.
    pub async fn release(self) -> Result<(), StateError> {
        self.held.release().await
    }
}
