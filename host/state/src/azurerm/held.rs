//! The held lock of the `azurerm` backend, which is a lease on the state's blob.

use std::time::SystemTime;

use bytes::Bytes;
use tokio::time::timeout;

use super::AzureStore;
use crate::lease::{Lease, Timestamp};
use crate::lock_info::format_timestamp;
use crate::remote::JournalWriter;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{LockInfo, StateError};

pub(super) struct AzureLock {
    store: AzureStore,
    /// The ID of the blob's lease, which is also the lock's ID.
    lease_id: String,
    lease: Lease,
    journal_writer: JournalWriter,
}

impl AzureLock {
    /// Leases the blob and writes `info` to its metadata, or fails with [`StateError::Locked`].
    pub(super) async fn acquire(store: &AzureStore, info: &LockInfo) -> Result<Self, StateError> {
        store.blob.prepare_for_lease().await?;
        let requested_at = Timestamp::now();
        let response = store.blob.acquire_lease(&info.id, store.lease_duration).await?;
        let lock = Self {
            store: store.clone(),
            lease_id: info.id.clone(),
            lease: start_lease(store, info.id.clone(), requested_at),
            journal_writer: JournalWriter::new(&response),
        };
        let stored_info = info_for_metadata(store, info);
        if let Err(error) = store.blob.set_lock_info("lock", &info.id, Some(&stored_info)).await {
            // If the release fails too, the lease expires.
            lock.release().await.ok();
            return Err(error);
        }
        Ok(lock)
    }

    /// Runs a request that needs the lease. If the service says that the lease is gone, the lock is lost for good.
    async fn run_under_lease<T>(&self, request: impl Future<Output = Result<T, StateError>>) -> Result<T, StateError> {
        self.lease.ensure_held().await?;
        match request.await {
            Err(StateError::LockLost { cause, .. }) => Err(self.lease.mark_lost(&cause)),
            result => result,
        }
    }
}

/// Starts to renew the blob's lease.
fn start_lease(store: &AzureStore, lease_id: String, requested_at: Timestamp) -> Lease {
    let blob = store.blob.clone();
    Lease::start(store.location(), store.lease_duration, requested_at, move || {
        let blob = blob.clone();
        let lease_id = lease_id.clone();
        Box::pin(async move { blob.renew_lease(&lease_id).await })
    })
}

/// Returns `info` as it is stored in the blob's metadata, with the times of a lease that starts at this moment.
fn info_for_metadata(store: &AzureStore, info: &LockInfo) -> LockInfo {
    let now = SystemTime::now();
    LockInfo {
        path: format!("{}/{}", store.blob.container.name, store.blob.name),
        created: format_timestamp(now),
        expires: Some(format_timestamp(now + store.lease_duration)),
        ..info.clone()
    }
}

impl HeldLock for AzureLock {
    fn check(&self) -> Result<(), StateError> {
        self.lease.check()
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let read_state = self.run_under_lease(self.store.blob.read_with_lease(&self.lease_id));
            let read_journal = self.journal_writer.read(&self.store.journal);
            let (state, journal) = tokio::try_join!(read_state, read_journal)?;
            Ok(StoreContents { state: state.into(), journal, ..StoreContents::default() })
        })
    }

    fn write(&self, state: Bytes) -> StoreFuture<'_, ()> {
        let write = self.store.blob.write(&self.lease_id, state, self.store.takes_snapshots);
        Box::pin(self.run_under_lease(write))
    }

    fn append_to_journal(&self, line: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(self.journal_writer.append(&self.store.journal, &self.lease, line))
    }

    fn trim_journal(&self, line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        Box::pin(self.journal_writer.trim(&self.store.journal, &self.lease, line_to_keep.is_some()))
    }

    fn delete_workspace(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let AzureStore { blob, report_blob_name, .. } = &self.store;
            self.run_under_lease(blob.delete(&self.lease_id)).await?;
            blob.container
                .request("delete the report beside", http::Method::DELETE, report_blob_name)
                .send()
                .await
                .ok();
            Ok(())
        })
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            self.lease.stop_renewing().await;
            match timeout(self.store.lease_duration, self.store.blob.release_lease(&self.lease_id)).await {
                // A lease that has not been renewed for its whole duration has ended by itself.
                Err(_) => Ok(()),
                Ok(Err(StateError::LockLost { .. })) => Ok(()),
                Ok(result) => result,
            }
        })
    }
}
