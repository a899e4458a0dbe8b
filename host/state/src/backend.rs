//! An open backend: reading its state without the lock, and waiting for the lock and taking it.

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::context::BackendContext;
use crate::replay::LoadedState;
use crate::seen::ReadMode;
use crate::store::{HeldLock, Store, StoreContents, run_blocking};
use crate::{Lock, LockInfo, LockRequest, SeenStates, State, StateError, Workspace};

const FIRST_RETRY_DELAY: Duration = Duration::from_millis(20);
const MAX_RETRY_DELAY: Duration = Duration::from_secs(1);
/// The time that a request in flight may still take after an interrupt. Together with [`WITHDRAW_TIMEOUT`], it has to
/// fit in the four seconds that the process has left after a second signal.
const GRACE_PERIOD: Duration = Duration::from_secs(2);
/// The time limit for withdrawing a lock request whose result is not known.
const WITHDRAW_TIMEOUT: Duration = Duration::from_secs(2);

/// The place where one workspace's state is stored. Cloning is cheap.
#[derive(Clone)]
pub struct Backend {
    pub(crate) context: BackendContext,
}

impl Backend {
    pub(crate) fn new(store: Arc<dyn Store>, project: &Path) -> Self {
        Self { context: BackendContext { store, project: project.into(), seen: None } }
    }

    /// Makes the backend refuse a state that cannot follow the state recorded in `seen`, and keep `seen` up to date.
    pub fn with_seen_states(mut self, seen: Arc<SeenStates>) -> Self {
        self.context.seen = Some(seen);
        self
    }

    fn store(&self) -> &dyn Store {
        &*self.context.store
    }

    /// Returns the location of the state, for messages.
    pub fn location(&self) -> String {
        self.store().location()
    }

    /// Returns the files on this machine that belong to the backend, whether or not they exist yet.
    pub fn files(&self) -> Vec<PathBuf> {
        self.store().files()
    }

    /// Returns whether the backend keeps a journal. If it does, creates whose result is not known are recorded beside
    /// the state, so they survive when another tool writes the state.
    pub fn has_journal(&self) -> bool {
        self.store().has_journal()
    }

    /// Creates what the backend needs on its server, such as tables. Taking the lock does that too.
    pub async fn prepare(&self) -> Result<(), StateError> {
        self.store().prepare().await
    }

    /// Returns all workspaces of the backend: the default one, and then the others by name.
    pub async fn workspaces(&self) -> Result<Vec<Workspace>, StateError> {
        let names = self.store().workspace_names().await?;
        let others: BTreeSet<Workspace> = names.iter().filter_map(|name| name.parse().ok()).collect();
        Ok([Workspace::default()].into_iter().chain(others.into_iter().filter(|other| !other.is_default())).collect())
    }

    /// Returns whether this workspace, which must not be the default one, exists.
    pub async fn exists(&self) -> Result<bool, StateError> {
        self.store().exists().await
    }

    /// Reads the state for a plan that takes no lock. Every write through the result fails, and this writes nothing.
    pub async fn pretend_to_lock(&self) -> Result<Lock, StateError> {
        Lock::without_locking(self.context.clone(), self.store().read().await?).await
    }

    /// Reads the state and applies its journal, without the lock. If there is no state, the result is empty.
    pub async fn read(&self) -> Result<State, StateError> {
        let contents = self.store().read().await?;
        self.load_unlocked(contents).await
    }

    /// Reads a state whose outputs are current. Its objects may be out of date, because a reader of outputs may lack
    /// the permission to read the journal.
    pub async fn read_outputs(&self) -> Result<State, StateError> {
        let contents = self.store().read_without_journal().await?;
        let state = match self.load_unlocked(contents).await {
            // The objects that earlier runs have seen may all be in the journal.
            Err(StateError::Lost { .. }) => return self.read().await,
            result => result?,
        };
        if !state.lineage.is_empty() {
            return Ok(state);
        }
        // There is no state. If there is a journal all the same, the state has gone missing.
        match self.read().await {
            Err(StateError::Refused { .. }) => Ok(state),
            result => result,
        }
    }

    async fn load_unlocked(&self, contents: StoreContents) -> Result<State, StateError> {
        let context = self.context.clone();
        run_blocking(move || {
            let loaded = LoadedState::parse(&contents, &context.store.location())?;
            context.check_against_seen(&loaded, ReadMode::Unlocked)?;
            Ok(loaded.current)
        })
        .await
    }

    /// Reads the report that any process last gave to [`Lock::write_report`]. The `http` backend keeps none.
    pub async fn read_report(&self) -> Result<Option<Vec<u8>>, StateError> {
        self.store().read_report().await
    }

    /// Takes the lock, reads the state, and repairs what a crash left.
    ///
    /// If another run holds the lock, `on_wait` is called once with that holder before the wait starts. Once `cancel`
    /// is set, no lock is taken and the wait ends.
    pub async fn lock(
        &self,
        request: LockRequest,
        cancel: &CancellationToken,
        on_wait: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Lock, StateError> {
        let held = self.acquire(request, cancel, on_wait).await?;
        match self.read_and_open(&held, cancel).await {
            Ok(lock) if !cancel.is_cancelled() => Ok(lock),
            Ok(_) | Err(StateError::Cancelled) => {
                held.release().await?;
                Err(StateError::Cancelled)
            }
            Err(error) => {
                held.release().await.ok();
                Err(error)
            }
        }
    }

    async fn read_and_open(&self, held: &Arc<dyn HeldLock>, cancel: &CancellationToken) -> Result<Lock, StateError> {
        let contents = read_unless_cancelled(&**held, cancel).await?;
        // Opening may write. Dropping that write half-way would leave a file that other tools cannot read.
        with_grace_period(cancel, Lock::open(self.context.clone(), held.clone(), contents)).await
    }

    /// Returns the holder of the lock, or `None` if the state is not locked. Fails if the holder is not known.
    ///
    /// This takes the lock for a moment if it is free, since some backends name the holder only to those who try.
    pub async fn holder(&self, cancel: &CancellationToken) -> Result<Option<LockInfo>, StateError> {
        let request = LockRequest { operation: "inspection", timeout: Duration::ZERO };
        match self.acquire(request, cancel, |_| ()).await {
            Ok(held) => {
                held.release().await?;
                Ok(None)
            }
            Err(StateError::Locked { holder: Some(holder), .. }) => Ok(Some(*holder)),
            Err(error) => Err(error),
        }
    }

    /// Ends the lock with this ID, whoever holds it.
    pub async fn force_unlock(&self, id: &str) -> Result<(), StateError> {
        self.store().force_unlock(id).await
    }

    /// Waits for the lock and takes it, as [`lock`](Self::lock) does, but reads nothing.
    pub(crate) async fn acquire(
        &self,
        request: LockRequest,
        cancel: &CancellationToken,
        on_wait: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Arc<dyn HeldLock>, StateError> {
        let started = Instant::now();
        let mut retry_delay = FIRST_RETRY_DELAY;
        let mut on_wait = Some(on_wait);
        while !cancel.is_cancelled() {
            let info = LockInfo::for_this_process(request.operation, self.location());
            let attempt = self.try_acquire(&info, cancel).await;
            let time_left = request.timeout.saturating_sub(started.elapsed());
            match attempt {
                Ok(held) if cancel.is_cancelled() => held.release().await?,
                Ok(held) => return Ok(held.into()),
                Err(StateError::Locked { holder, .. }) if !time_left.is_zero() => {
                    if let Some(on_wait) = on_wait.take() {
                        on_wait(holder.as_deref());
                    }
                    cancel.run_until_cancelled(sleep(retry_delay.min(time_left))).await;
                    retry_delay = MAX_RETRY_DELAY.min(retry_delay * 2);
                }
                Err(error) => return Err(error),
            }
        }
        Err(StateError::Cancelled)
    }

    /// Asks for the lock once. An interrupt does not drop the request at once, because nobody would release the lock if
    /// the server had granted it.
    async fn try_acquire(&self, info: &LockInfo, cancel: &CancellationToken) -> Result<Box<dyn HeldLock>, StateError> {
        let error = match with_grace_period(cancel, self.store().try_lock(info)).await {
            Err(error @ (StateError::Cancelled | StateError::Unanswered { .. })) => error,
            result => return result,
        };
        // The server may have granted the lock. If it has not, no lock has this ID, and withdrawing does no harm.
        let withdrawal = timeout(WITHDRAW_TIMEOUT, self.store().withdraw_lock_request(info)).await;
        let may_still_be_locked = matches!(withdrawal, Err(_) | Ok(Err(StateError::Unanswered { .. })));
        if may_still_be_locked && matches!(error, StateError::Cancelled) {
            return Err(StateError::Unanswered {
                action: "withdraw the request for the lock on",
                location: self.location(),
                cause: format!("there was no answer; if it stays locked, run `bulkhead force-unlock {}`", info.id),
            });
        }
        Err(error)
    }
}

/// Reads under the lock, or fails with [`StateError::Cancelled`] as soon as `cancel` is set.
pub(crate) async fn read_unless_cancelled(
    held: &dyn HeldLock,
    cancel: &CancellationToken,
) -> Result<StoreContents, StateError> {
    match cancel.run_until_cancelled(held.read()).await {
        Some(result) => result,
        None => Err(StateError::Cancelled),
    }
}

/// Runs `work`, and drops it if it has not ended within [`GRACE_PERIOD`] after `cancel` is set.
async fn with_grace_period<T>(
    cancel: &CancellationToken,
    work: impl Future<Output = Result<T, StateError>>,
) -> Result<T, StateError> {
    let grace_period_over = async {
        cancel.cancelled().await;
        sleep(GRACE_PERIOD).await;
    };
    tokio::select! {
        result = work => result,
        () = grace_period_over => Err(StateError::Cancelled),
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backend").field(&self.location()).finish()
    }
}
