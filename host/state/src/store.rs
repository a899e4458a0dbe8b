//! What each kind of backend has to do: lock, and keep bytes.
//!
//! Waiting, cancelling, serials, the journal's format and recovery are the same for all, and live
//! in [`Backend`](crate::Backend) and [`Lock`](crate::Lock).
//!
//! Any future here may be dropped before it ends. None may wait on a server without a timeout.

use std::path::PathBuf;

use bulkhead_model::Diagnostics;
use bytes::Bytes;
use futures::future::BoxFuture;

use crate::{LockInfo, StateError};

/// The result of something that a store has been asked to do.
pub(crate) type Pending<'a, T> = BoxFuture<'a, Result<T, StateError>>;

/// One workspace's state in one kind of backend.
pub(crate) trait Store: Send + Sync {
    /// Where the state is, for messages. It holds no secret.
    fn location(&self) -> String;

    /// The files on this machine that it uses.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Whether it keeps a copy of an earlier state, and that copy is not empty. This blocks.
    fn backup_has_objects(&self) -> Result<bool, StateError> {
        Ok(false)
    }

    /// Whether it has a place for a journal. If not, every change is a write of the whole state.
    fn has_journal(&self) -> bool {
        true
    }

    /// Creates whatever it needs on its server and may create itself, for `init`.
    fn prepare(&self) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Reads without the lock, and changes nothing. The journal must be read before the state, so
    /// that a fold in between hides nothing.
    fn read(&self) -> Pending<'_, Contents>;

    /// Reads the state alone, which takes no more rights than it does in Terraform.
    fn read_without_journal(&self) -> Pending<'_, Contents> {
        self.read()
    }

    /// Takes the lock in the name of `info`, or fails at once with [`StateError::Locked`].
    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>>;

    /// Ends the lock that has this id, whoever holds it, and no other.
    fn force_unlock<'a>(&'a self, id: &'a str) -> Pending<'a, ()>;

    /// Clears up after an attempt of ours whose outcome is unknown. It must end nobody else's lock.
    fn withdraw<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, ()> {
        self.force_unlock(&info.id)
    }

    /// Reads the report that `reconcile` keeps beside the state, if there is a place for one.
    fn read_report(&self) -> Pending<'_, Option<Vec<u8>>> {
        Box::pin(async { Ok(None) })
    }

    /// Replaces it, all at once. It only informs, so it need not be fenced or durable.
    fn write_report(&self, _report: Bytes) -> Pending<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

/// What a store holds.
#[derive(Default)]
pub(crate) struct Contents {
    /// The state file, or nothing if there is none yet.
    pub(crate) state: Vec<u8>,
    /// The lines of the journal, oldest first.
    pub(crate) journal: Vec<u8>,
    /// What had to be put right to read them.
    pub(crate) warnings: Diagnostics,
}

/// A store's lock while we hold it. Dropping it must not leave the lock held for good, as far as
/// the backend allows.
///
/// [`read`](Self::read) comes first. Only [`check`](Self::check) is called while another call is
/// under way. A call that succeeds is durable, and was made under the lock.
pub(crate) trait Held: Send + Sync {
    /// Fails with [`StateError::LockLost`] if the lock may be somebody else's by now. It asks no
    /// server, since it comes before every change.
    fn check(&self) -> Result<(), StateError>;

    fn read(&self) -> Pending<'_, Contents>;

    /// Replaces the state file.
    fn write(&self, state: Bytes) -> Pending<'_, ()>;

    /// Adds one line to the journal.
    fn append(&self, line: Bytes) -> Pending<'_, ()>;

    /// Drops the journal's lines, oldest first, or all at once. If `last` is given, that is the
    /// line which was appended last, and it stays.
    fn trim(&self, last: Option<Bytes>) -> Pending<'_, ()>;

    /// Gives the lock up, unless it is somebody else's by now.
    fn release(&self) -> Pending<'_, ()>;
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
