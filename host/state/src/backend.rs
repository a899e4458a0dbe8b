//! A place where state is kept, and how its lock is waited for and won.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::replay::Loaded;
use crate::seen::Reading;
use crate::store::{Contents, Held, Store, blocking};
use crate::{Lock, LockInfo, LockRequest, SeenStates, State, StateError};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);
/// How long a request that is on the wire may still take after an interrupt. With a withdrawal
/// after it, this has to fit in the four seconds that a second signal leaves the process.
const GRACE: Duration = Duration::from_secs(2);
/// How long it may take to withdraw a request whose outcome is unknown.
const WITHDRAWAL: Duration = Duration::from_secs(2);

/// The place where one workspace's state is kept. Cloning is cheap.
#[derive(Clone)]
pub struct Backend {
    pub(crate) store: Arc<dyn Store>,
    /// Where recovery copies go.
    pub(crate) project: Arc<Path>,
    pub(crate) seen: Option<Arc<SeenStates>>,
}

impl Backend {
    /// The same backend, which refuses a state that cannot follow what has been `seen`, and keeps that up to date.
    pub fn comparing_with(self, seen: Arc<SeenStates>) -> Self {
        Self { seen: Some(seen), ..self }
    }

    /// Fails if what is `loaded` only looks like a fresh start. This blocks.
    pub(crate) fn check_not_lost(&self, loaded: &Loaded, reading: Reading) -> Result<(), StateError> {
        self.seen.as_ref().map_or(Ok(()), |seen| seen.check(loaded, &*self.store, reading))
    }

    /// Where the state is, for messages.
    pub fn location(&self) -> String {
        self.store.location()
    }

    /// The files on this machine that belong to the backend, whether or not they exist yet.
    pub fn files(&self) -> Vec<PathBuf> {
        self.store.files()
    }

    /// Creates what the backend needs on its server, such as tables. Taking the lock does that too.
    pub async fn prepare(&self) -> Result<(), StateError> {
        self.store.prepare().await
    }

    /// The state as it is now, with its journal, without the lock. Where there is none, it is empty.
    pub async fn read(&self) -> Result<State, StateError> {
        self.load_unlocked(self.store.read().await?).await
    }

    /// A state whose outputs are the present ones. Its objects may not be, since a reader of outputs may have no
    /// right to the journal.
    pub async fn read_outputs(&self) -> Result<State, StateError> {
        match self.load_unlocked(self.store.read_without_journal().await?).await {
            // The objects that this directory has seen may all be in the journal.
            Err(StateError::Lost { .. }) => self.read().await,
            // A journal that is still there shows that the state has gone missing.
            Ok(stored) if stored.lineage.is_empty() => match self.read().await {
                Err(StateError::Refused { .. }) => Ok(stored),
                whole => whole,
            },
            stored => stored,
        }
    }

    async fn load_unlocked(&self, contents: Contents) -> Result<State, StateError> {
        let backend = self.clone();
        blocking(move || {
            let loaded = Loaded::parse(&contents, &backend.location())?;
            backend.check_not_lost(&loaded, Reading::Unlocked)?;
            Ok(loaded.current)
        })
        .await
    }

    /// What was last given to [`Lock::write_report`], by any process. The `http` backend keeps none.
    pub async fn read_report(&self) -> Result<Option<Vec<u8>>, StateError> {
        self.store.read_report().await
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
        let open = async {
            let contents = cancel.run_until_cancelled(held.read()).await.ok_or(StateError::Cancelled)??;
            // This may write, and to drop that half-way would leave a file that other tools cannot read.
            with_grace(cancel, Lock::open(self.clone(), held.clone(), contents)).await
        };
        match open.await {
            Ok(lock) if !cancel.is_cancelled() => Ok(lock),
            Ok(_) | Err(StateError::Cancelled) => held.release().await.and(Err(StateError::Cancelled)),
            Err(error) => {
                held.release().await.ok();
                Err(error)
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
        let doubt = match with_grace(cancel, self.store.try_lock(info)).await {
            Err(doubt @ (StateError::Cancelled | StateError::Unanswered { .. })) => doubt,
            attempt => return attempt,
        };
        // The server may have granted it. If it has not, there is no lock with this id to end.
        let withdrawn = timeout(WITHDRAWAL, self.store.withdraw(info)).await;
        Err(match (doubt, withdrawn) {
            (StateError::Cancelled, Err(_) | Ok(Err(StateError::Unanswered { .. }))) => StateError::Unanswered {
                action: "withdraw the request for the lock on",
                location: self.location(),
                cause: format!("there was no answer; if it stays locked, run `bulkhead force-unlock {}`", info.id),
            },
            (doubt, _) => doubt,
        })
    }
}

/// Lets `work` go on for a moment after an interrupt.
async fn with_grace<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, StateError>>,
) -> Result<T, StateError> {
    let grace = async {
        cancel.cancelled().await;
        sleep(GRACE).await;
    };
    tokio::select! {
        result = work => result,
        () = grace => Err(StateError::Cancelled),
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backend").field(&self.location()).finish()
    }
}
