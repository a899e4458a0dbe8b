//! A place where state is kept, and how its lock is waited for and won.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::replay::Loaded;
use crate::store::{Held, Store, blocking};
use crate::{Lock, LockInfo, LockRequest, State, StateError};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);
/// How long a request for the lock that is on the wire may still take after an interrupt.
const GRACE: Duration = Duration::from_secs(5);
/// How long it may take to withdraw a request whose outcome is unknown.
const WITHDRAWAL: Duration = Duration::from_secs(2);

/// The place where one workspace's state is kept. Cloning is cheap.
#[derive(Clone)]
pub struct Backend {
    pub(crate) store: Arc<dyn Store>,
    /// Where recovery copies go.
    pub(crate) project: Arc<Path>,
}

impl Backend {
    /// Where the state is, for messages.
    pub fn location(&self) -> String {
        self.store.location()
    }

    /// The files on this machine that belong to the backend, whether or not they exist yet.
    pub fn files(&self) -> Vec<PathBuf> {
        self.store.files()
    }

    /// The state as it is now, with its journal, without the lock. Where there is none, it is empty.
    pub async fn read(&self) -> Result<State, StateError> {
        let (contents, location) = (self.store.read().await?, self.location());
        Ok(blocking(move || Loaded::parse(&contents, &location)).await?.current)
    }

    /// Takes the lock, reads the state, and puts right what a crash left. If it has to wait, it
    /// first tells `waiting` who for.
    ///
    /// Once `cancel` is set, no lock is taken and a wait ends.
    pub async fn lock(
        &self,
        request: LockRequest,
        cancel: &CancellationToken,
        waiting: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Lock, StateError> {
        let held = self.acquire(request, cancel, waiting).await?;
        match cancel.run_until_cancelled(Lock::open(self.clone(), held.clone())).await {
            Some(Ok(lock)) if !cancel.is_cancelled() => Ok(lock),
            opened => {
                let released = held.release().await;
                Err(opened.and_then(Result::err).or(released.err()).unwrap_or(StateError::Cancelled))
            }
        }
    }

    /// Ends the lock with this id, whoever holds it.
    pub async fn force_unlock(&self, id: &str) -> Result<(), StateError> {
        self.store.force_unlock(id).await
    }

    /// Wins the lock, and reads nothing.
    pub(crate) async fn acquire(
        &self,
        request: LockRequest,
        cancel: &CancellationToken,
        waiting: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Arc<dyn Held>, StateError> {
        let (started, mut pause, mut waiting) = (Instant::now(), FIRST_RETRY, Some(waiting));
        while !cancel.is_cancelled() {
            let attempt = self.attempt(&LockInfo::ours(request.operation, self.location()), cancel).await;
            let left = request.timeout.saturating_sub(started.elapsed());
            match attempt {
                Ok(held) if cancel.is_cancelled() => held.release().await?,
                Ok(held) => return Ok(held.into()),
                Err(StateError::Locked { holder, .. }) if !left.is_zero() => {
                    if let Some(waiting) = waiting.take() {
                        waiting(holder.as_deref());
                    }
                    cancel.run_until_cancelled(sleep(pause.min(left))).await;
                    pause = SLOWEST_RETRY.min(pause * 2);
                }
                Err(error) => return Err(error),
            }
        }
        Err(StateError::Cancelled)
    }

    /// An interrupt does not drop a request at once: nobody would release the lock that it won.
    async fn attempt(&self, info: &LockInfo, cancel: &CancellationToken) -> Result<Box<dyn Held>, StateError> {
        let grace = async {
            cancel.cancelled().await;
            sleep(GRACE).await;
        };
        let attempt = tokio::select! {
            attempt = self.store.try_lock(info) => attempt,
            () = grace => Err(StateError::Cancelled),
        };
        if matches!(attempt, Err(StateError::Cancelled | StateError::Unanswered { .. })) {
            // The server may have granted it. If it has not, there is no lock with this id to end.
            timeout(WITHDRAWAL, self.store.force_unlock(&info.id)).await.ok();
        }
        attempt
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backend").field(&self.location()).finish()
    }
}
