//! The state lock, held for another program that reads and writes the state itself.

use std::sync::Arc;

use bulkhead_model::{Diagnostics, InstanceAddr};
use tokio_util::sync::CancellationToken;

use crate::store::Held;
use crate::{Backend, Lock, LockInfo, LockRequest, State, StateError};

/// A held lock on a state that has no journal left to fold.
///
/// Unlike a [`Lock`], it can be had on a state that only the other program can read, such as an encrypted one.
pub struct Guard {
    backend: Backend,
    held: Arc<dyn Held>,
    found: Found,
}

#[derive(Default)]
struct Found {
    is_missing: bool,
    unsettled: Vec<InstanceAddr>,
    warnings: Diagnostics,
}

impl Backend {
    /// Takes the lock as [`lock`](Self::lock) does. A recovery copy, or a file that has been emptied, is no
    /// obstacle to a program that `overwrites`.
    pub async fn guard(
        &self,
        request: LockRequest,
        overwrites: bool,
        cancel: &CancellationToken,
        waiting: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Guard, StateError> {
        let held = self.acquire(request, cancel, waiting).await?;
        let found = async {
            let contents = match cancel.run_until_cancelled(held.read()).await.ok_or(StateError::Cancelled)? {
                Err(StateError::Emptied { .. }) if overwrites => return Ok(Found::default()),
                read => read?,
            };
            let (is_missing, has_lines) = (contents.state.is_empty(), !contents.journal.is_empty());
            match Lock::open(self.clone(), held.clone(), contents).await {
                Ok(lock) => {
                    let unsettled = lock.state().unsettled().map(|(addr, ..)| addr).collect();
                    Ok(Found { is_missing, unsettled, warnings: lock.warnings().clone() })
                }
                Err(StateError::Format { .. }) if !has_lines => Ok(Found::default()),
                Err(StateError::Unrecovered { .. }) if overwrites => Ok(Found::default()),
                Err(error) => Err(error),
            }
        };
        match found.await {
            Ok(found) => Ok(Guard { backend: self.clone(), held, found }),
            Err(error) => {
                held.release().await.ok();
                Err(error)
            }
        }
    }

    /// Who holds the lock, if anybody does and says so. Some backends only tell those who try to take it.
    pub async fn holder(&self, cancel: &CancellationToken) -> Result<Option<LockInfo>, StateError> {
        let request = LockRequest { operation: "inspection", timeout: std::time::Duration::ZERO };
        match self.acquire(request, cancel, |_| ()).await {
            Ok(held) => held.release().await.map(|()| None),
            Err(StateError::Locked { holder: Some(holder), .. }) => Ok(Some(*holder)),
            Err(error) => Err(error),
        }
    }

    /// Whether creates that are not settled are noted beside the state, where another tool's write leaves them.
    pub fn has_journal(&self) -> bool {
        self.store.has_journal()
    }
}

impl Guard {
    /// What had to be put right after an earlier run that crashed.
    pub fn warnings(&self) -> &Diagnostics {
        &self.found.warnings
    }

    /// The creates whose outcome an earlier run never learned. Other tools know nothing of them.
    pub fn unsettled(&self) -> &[InstanceAddr] {
        &self.found.unsettled
    }

    /// Stores an empty state if there is none.
    pub async fn create_state(&self) -> Result<(), StateError> {
        if !self.found.is_missing {
            return Ok(());
        }
        Lock::overwriting(self.backend.clone(), self.held.clone(), State::default(), false)
            .write(State::default())
            .await
    }

    /// Fails if the lock may be somebody else's by now. It asks no server.
    pub fn check(&self) -> Result<(), StateError> {
        self.held.check()
    }

    /// Gives the lock up.
    pub async fn release(self) -> Result<(), StateError> {
        self.held.release().await
    }
}

impl LockInfo {
    /// Whether another tool than Bulkhead took the lock, under the user's and the host's name that this process has.
    pub fn is_from_a_neighbour(&self) -> bool {
        let ours = Self::ours("", String::new());
        self.who == ours.who && self.info != ours.info
    }
}
