//! The `s3` backend: a state object, Terraform's lock file with an expiry added, and a folder for the journal.

mod api;
mod bucket;
mod dynamodb;
mod endpoint;
mod headers;
mod held;
mod journal;
mod lock_file;
mod padding;
mod schema;
mod settings;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bytes::Bytes;

use self::api::AwsApi;
use self::bucket::{Bucket, Depth, Object};
use self::dynamodb::DynamoDbTable;
use self::held::S3Lock;
use self::journal::S3JournalFolder;
use self::lock_file::{LockFile, UnlockOutcome};
pub(crate) use self::schema::schema;
use self::settings::WorkspaceKeys;
use crate::lease::lease_duration;
use crate::remote::read_journal;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{BackendSetup, FormatError, LockInfo, StateError};

pub(crate) fn open(setup: &BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic> {
    Ok(Arc::new(S3Store { objects: Arc::new(StateObjects::new(setup)?), workspace_keys: WorkspaceKeys::new(setup)? }))
}

struct S3Store {
    /// The objects, which a held lock and its renewal task share.
    objects: Arc<StateObjects>,
    workspace_keys: WorkspaceKeys,
}

/// One state object, and everything that is stored beside it.
struct StateObjects {
    bucket: Bucket,
    /// The key of the state object.
    key: String,
    /// Terraform's name for the state, which is `<bucket>/<key>`.
    path: String,
    lock_file: LockFile,
    journal: S3JournalFolder,
    dynamodb_table: Option<DynamoDbTable>,
}

impl StateObjects {
    fn new(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        schema::refuse_unsupported(setup.settings)?;
        let lease_duration = lease_duration(setup, Duration::from_secs(1)..=Duration::from_secs(3600))?;
        let key = settings::state_key(setup)?;
        let path = format!("{}/{key}", settings::bucket_name(setup)?);
        let api = Arc::new(AwsApi::new(setup, format!("s3://{path}"))?);

        let bucket_with_tags = |tags_setting| Bucket::new(api.clone(), setup, tags_setting);
        let bucket = bucket_with_tags("state_tags")?;
        let lock_file = LockFile::new(&key, bucket_with_tags("lock_tags")?, lease_duration);
        let journal = S3JournalFolder::new(&key, bucket_with_tags("state_tags")?);
        let dynamodb_table = match setup.string("dynamodb_table") {
            Some(name) => Some(DynamoDbTable::new(api, setup, name, &path)?),
            None => None,
        };
        Ok(Self { bucket, key, path, lock_file, journal, dynamodb_table })
    }

    fn location(&self) -> String {
        self.bucket.location()
    }

    fn report_key(&self) -> String {
        format!("{}.report", self.key)
    }

    async fn get_state(&self) -> Result<Option<Object>, StateError> {
        self.bucket.get("read", &self.key).await
    }

    /// Combines a state object and a journal that have been read.
    fn contents(&self, state_object: Option<Object>, journal: Vec<u8>) -> Result<StoreContents, StateError> {
        let state = match state_object {
            // On other backends, taking the lock creates an empty state. Here no tool does, so it is damage.
            Some(object) if object.body().is_empty() => return Err(self.damaged_error("it is empty".into())),
            Some(object) => padding::strip(object.body()).to_vec(),
            None => Vec::new(),
        };
        Ok(StoreContents { state, journal, ..StoreContents::default() })
    }

    fn damaged_error(&self, problem: String) -> StateError {
        StateError::Format { location: self.location(), problem: FormatError::Invalid(problem) }
    }

    /// Ends the lock with this ID, both in the DynamoDB table and in the lock file.
    async fn force_unlock(&self, id: &str) -> Result<(), StateError> {
        let table_result = match &self.dynamodb_table {
            Some(table) => table.unlock(id).await,
            None => Ok(UnlockOutcome::NotLocked),
        };
        // The lock file is removed even if the table has failed.
        let file_outcome = self.lock_file.remove(id).await?;
        let table_outcome = table_result?;
        let cause = match (file_outcome, table_outcome) {
            (UnlockOutcome::Removed, _) | (_, UnlockOutcome::Removed) => return Ok(()),
            (UnlockOutcome::NotLocked, UnlockOutcome::NotLocked) => "it is not locked".into(),
            (UnlockOutcome::OtherLock(Some(holder)), _) | (_, UnlockOutcome::OtherLock(Some(holder))) => {
                format!("its lock has the ID {}, and is held by {holder}", holder.id)
            }
            _ => "its lock has no ID that can be read, and can only be deleted by hand".into(),
        };
        Err(StateError::ForceUnlockFailed { location: self.location(), cause })
    }
}

impl Store for S3Store {
    fn location(&self) -> String {
        self.objects.location()
    }

    fn workspace_names(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(async {
            let start = &self.workspace_keys.start;
            let keys = self.objects.bucket.list_keys("list the workspaces of", start, Depth::AllLevels).await?;
            Ok(keys.iter().filter_map(|key| self.workspace_keys.workspace_of(key)).collect())
        })
    }

    fn exists(&self) -> StoreFuture<'_, bool> {
        Box::pin(async {
            match self.objects.bucket.list_keys("look for", &self.objects.key, Depth::OneLevel).await {
                Ok(keys) => Ok(keys.contains(&self.objects.key)),
                // Someone who only reads outputs may not be allowed to list.
                Err(StateError::Refused { .. }) => Ok(self.objects.get_state().await?.is_some()),
                Err(error) => Err(error),
            }
        })
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let journal = read_journal(&self.objects.journal).await?;
            let state_object = self.objects.get_state().await?;
            self.objects.contents(state_object, journal)
        })
    }

    fn read_without_journal(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let state_object = self.objects.get_state().await?;
            self.objects.contents(state_object, Vec::new())
        })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        let info = LockInfo { path: self.objects.path.clone(), ..info.clone() };
        Box::pin(async {
            let lock = S3Lock::acquire(self.objects.clone(), info).await?;
            Ok(Box::new(lock) as Box<dyn HeldLock>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(self.objects.force_unlock(id))
    }

    fn read_report(&self) -> StoreFuture<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let object = self.objects.bucket.get("read the report beside", &self.objects.report_key()).await?;
            Ok(object.map(|object| object.response.body.into()))
        })
    }

    fn write_report(&self, report: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async {
            self.objects.bucket.overwrite("write the report beside", &self.objects.report_key(), report).await
        })
    }
}
