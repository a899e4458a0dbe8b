//! The traits that each kind of backend implements. A backend only has to lock, and to store bytes.
//!
//! Waiting, cancelling, serials, the journal's format and recovery are the same for all backends, and are in
//! [`Backend`](crate::Backend) and [`Lock`](crate::Lock).
//!
//! Any future that these traits return may be dropped before it ends. None may wait on a server without a timeout.

use std::path::PathBuf;

use bulkhead_model::{Diagnostic, Diagnostics};
use bytes::Bytes;
use futures::future::BoxFuture;

use crate::{LockInfo, StateError};

/// The future that a method of [`Store`] or [`HeldLock`] returns.
pub(crate) type StoreFuture<'a, T> = BoxFuture<'a, Result<T, StateError>>;

/// The storage of one workspace's state in one kind of backend.
pub(crate) trait Store: Send + Sync {
    /// Returns the location of the state, for messages. It must hold no secret.
    fn location(&self) -> String;

    /// Returns the files on this machine that the store uses.
    fn files(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Returns whether the store has a backup of an earlier state, and that backup is not empty. This call blocks.
    fn backup_has_objects(&self) -> Result<bool, StateError> {
        Ok(false)
    }

    /// Returns whether the store can keep a journal. If it cannot, every change is a write of the whole state.
    fn has_journal(&self) -> bool {
        true
    }

    /// Creates whatever the store needs on its server and is allowed to create. `init` calls this.
    fn prepare(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Returns the names of the backend's workspaces, in any order. It may leave out the default one.
    fn workspace_names(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(async { Ok(Vec::new()) })
    }

    /// Returns whether this workspace, which is not the default one, exists. Its state may be empty.
    fn exists(&self) -> StoreFuture<'_, bool> {
        Box::pin(async { Ok(false) })
    }

    /// Reads the state and the journal without the lock, and changes nothing.
    ///
    /// The journal must be read before the state. Otherwise the lock's holder could move changes from the journal to
    /// the state between the two reads, and the reader would miss them.
    fn read(&self) -> StoreFuture<'_, StoreContents>;

    /// Reads only the state, which needs no more permissions than it does in Terraform.
    fn read_without_journal(&self) -> StoreFuture<'_, StoreContents> {
        self.read()
    }

    /// Takes the lock for the holder that `info` describes, or fails at once with [`StateError::Locked`].
    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>>;

    /// Ends the lock that has this ID, whoever holds it. It must end no other lock.
    fn force_unlock<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()>;

    /// Releases the lock that a [`try_lock`](Self::try_lock) with an unknown result may have taken. It must not end
    /// another holder's lock.
    fn withdraw_lock_request<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, ()> {
        self.force_unlock(&info.id)
    }

    /// Reads the report that `reconcile` keeps beside the state. Returns `None` if the store cannot keep one.
    fn read_report(&self) -> StoreFuture<'_, Option<Vec<u8>>> {
        Box::pin(async { Ok(None) })
    }

    /// Replaces the report atomically. The report only informs, so the write need not check the lock or be durable.
    fn write_report(&self, _report: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async { Ok(()) })
    }
}

/// The bytes that were read from a store.
#[derive(Default)]
pub(crate) struct StoreContents {
    /// The text of the state file, which is empty if there is no state yet.
    pub(crate) state: Vec<u8>,
    /// The lines of the journal, oldest first.
    pub(crate) journal: Vec<u8>,
    /// Warnings for the user, such as about what had to be repaired before the read.
    pub(crate) warnings: Diagnostics,
}

/// A store's lock while this process holds it. As far as the backend allows, dropping it must not leave the state
/// locked for ever.
///
/// [`read`](Self::read) is called first. Only [`check`](Self::check) is called while another call is in progress. A
/// write that succeeds is durable, and was made under the lock.
pub(crate) trait HeldLock: Send + Sync {
    /// Fails with [`StateError::LockLost`] if another run may hold the lock. It is called before every change, so it
    /// must not contact a server.
    fn check(&self) -> Result<(), StateError>;

    /// Reads the state and the journal.
    fn read(&self) -> StoreFuture<'_, StoreContents>;

    /// Replaces the state file.
    fn write(&self, state: Bytes) -> StoreFuture<'_, ()>;

    /// Adds one line to the journal.
    fn append_to_journal(&self, line: Bytes) -> StoreFuture<'_, ()>;

    /// Removes the journal's lines, either oldest first or all at once. If `line_to_keep` is given, it is the line that
    /// was appended last, and it stays.
    fn trim_journal(&self, line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()>;

    /// Removes the workspace, which is not the default one, and whose journal is empty. Only `release` follows.
    fn delete_workspace(&self) -> StoreFuture<'_, ()> {
        Box::pin(async { Err(Diagnostic::error("this workspace cannot be deleted").into()) })
    }

    /// Releases the lock, unless another run has taken it over.
    fn release(&self) -> StoreFuture<'_, ()>;
}

/// Runs file I/O, or work that grows with the state, away from the threads that serve timers and signals.
pub(crate) async fn run_blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let error = match tokio::task::spawn_blocking(work).await {
        Ok(result) => return result,
        Err(error) => error,
    };
    match error.try_into_panic() {
        Ok(panic) => std::panic::resume_unwind(panic),
        // The runtime is shutting down, and is about to drop this future too.
        Err(_) => std::future::pending().await,
    }
}
