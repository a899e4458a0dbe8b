//! Where a state is kept.
//!
//! Each kind of backend is a [`Store`], which knows only how to read, try the lock once, and write.
//! Waiting, cancelling, serials and skipping needless writes are the same for all, and live here
//! and in [`Lock`].

use std::fmt::Debug;
use std::path::{Path, PathBuf};
use std::pin::Pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bulkhead_model::Diagnostics;
use tokio_util::sync::CancellationToken;

use crate::local::Local;
use crate::{Lock, LockInfo, LockRequest, State, StateError, Workspace};

const FIRST_RETRY: Duration = Duration::from_millis(20);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

/// The result of something that a store has been asked to do.
pub(crate) type Pending<'a, T> = Pin<Box<dyn Future<Output = Result<T, StateError>> + Send + 'a>>;

/// One workspace's state in one kind of backend.
pub(crate) trait Store: Debug + Send + Sync {
    fn location(&self) -> String;

    /// The files on this machine that it uses.
    fn files(&self) -> Vec<PathBuf>;

    fn read(&self) -> Pending<'_, State>;

    /// Takes the lock and reads the state under it, or fails at once with [`StateError::Locked`].
    fn try_lock(&self, info: LockInfo) -> Pending<'_, Taken>;
}

/// What taking a lock gives.
pub(crate) struct Taken {
    pub(crate) held: Box<dyn Held>,
    pub(crate) state: State,
    pub(crate) warnings: Diagnostics,
}

/// A store's lock while we hold it. Dropping it must not leave the lock held for good.
pub(crate) trait Held: Send + Sync {
    /// Stores `state` durably, unless the lock has been lost.
    fn write(&mut self, state: Arc<State>) -> Pending<'_, ()>;

    fn release(self: Box<Self>) -> Pending<'static, ()>;
}

/// The place where one workspace's state is kept. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Backend(Arc<dyn Store>);

impl Backend {
    /// The `local` backend, with its two settings. Relative paths start at `project`.
    pub fn local(project: &Path, path: Option<&str>, workspace_dir: Option<&str>, workspace: &Workspace) -> Self {
        const FILE: &str = "terraform.tfstate";
        let path = if workspace.is_default() {
            project.join(path.unwrap_or(FILE))
        } else {
            project.join(workspace_dir.unwrap_or("terraform.tfstate.d")).join(workspace.as_str()).join(FILE)
        };
        Self(Arc::new(Local::new(path)))
    }

    /// Where the state is, for messages.
    pub fn location(&self) -> String {
        self.0.location()
    }

    /// The files on this machine that belong to the backend, whether or not they exist yet.
    pub fn files(&self) -> Vec<PathBuf> {
        self.0.files()
    }

    /// The state as it is now, without the lock. Where there is none, it is empty.
    pub async fn read(&self) -> Result<State, StateError> {
        self.0.read().await
    }

    /// Takes the lock and reads the state. If it has to wait, it first tells `waiting` who for.
    ///
    /// Once `cancel` is set, no lock is taken and a wait ends.
    pub async fn lock(
        &self,
        request: LockRequest,
        cancel: &CancellationToken,
        waiting: impl FnOnce(Option<&LockInfo>),
    ) -> Result<Lock, StateError> {
        let (started, mut pause, mut waiting) = (Instant::now(), FIRST_RETRY, Some(waiting));
        while !cancel.is_cancelled() {
            // An attempt is never abandoned: nobody would be left to release a lock that it won.
            let attempt = self.0.try_lock(LockInfo::ours(request.operation, self.location())).await;
            let left = request.timeout.saturating_sub(started.elapsed());
            match attempt {
                Ok(taken) if cancel.is_cancelled() => taken.held.release().await?,
                Ok(taken) => return Ok(Lock::new(taken)),
                Err(StateError::Locked { holder, .. }) if !left.is_zero() => {
                    if let Some(waiting) = waiting.take() {
                        waiting(holder.as_deref());
                    }
                    cancel.run_until_cancelled(tokio::time::sleep(pause.min(left))).await;
                    pause = SLOWEST_RETRY.min(pause * 2);
                }
                Err(error) => return Err(error),
            }
        }
        Err(StateError::Cancelled)
    }
}

/// Runs file I/O, or work in proportion to the state, off the threads that serve timers and signals.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    match tokio::task::spawn_blocking(work).await.map_err(tokio::task::JoinError::try_into_panic) {
        Ok(result) => result,
        Err(Ok(panic)) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(Err(_)) => std::future::pending().await,
    }
}
