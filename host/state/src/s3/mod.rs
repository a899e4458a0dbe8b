//! The `s3` backend: a state object, Terraform's lock file with a lease, and a folder for the journal.

mod api;
mod bucket;
mod endpoint;
mod held;
mod journal;
mod lock_file;
mod schema;
mod settings;
mod stamp;
mod table;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bytes::Bytes;

use self::api::Api;
use self::bucket::{Bucket, Expect, Object, Put};
use self::held::Holding;
use self::journal::Folder;
use self::lock_file::{LockFile, Removal};
use self::settings::Settings;
use self::table::Table;
use crate::remote::{lease_length, read_journal};
use crate::store::{Contents, Held, Pending, Store};
use crate::{BackendKind, FormatError, LockInfo, StateError};

pub(crate) const KIND: BackendKind = BackendKind {
    name: "s3",
    schema: schema::schema,
    open: |setup| Ok(Arc::new(S3(Arc::new(Objects::new(Settings(setup))?)))),
};

struct S3(Arc<Objects>);

/// One state, and all that is kept beside it.
struct Objects {
    bucket: Bucket,
    key: String,
    /// `<bucket>/<key>`, which is Terraform's name for the state.
    path: String,
    lock: LockFile,
    journal: Folder,
    table: Option<Table>,
}

impl Objects {
    fn new(settings: Settings<'_>) -> Result<Self, Diagnostic> {
        schema::refuse_unsupported(settings.0.settings)?;
        let lease = lease_length(settings.0.env, Duration::from_secs(1)..=Duration::from_secs(3600))?;
        let key = settings.key()?;
        let path = format!("{}/{key}", settings.bucket()?);
        let api = Arc::new(Api::new(settings, format!("s3://{path}"))?);
        let bucket = |tags| Bucket::new(api.clone(), settings, tags);
        let table = settings.0.text("dynamodb_table").map(|name| Table::new(api.clone(), settings, name, &path));
        Ok(Self {
            bucket: bucket("state_tags")?,
            lock: LockFile::beside(&key, bucket("lock_tags")?, lease),
            journal: Folder::beside(&key, bucket("state_tags")?),
            table: table.transpose()?,
            key,
            path,
        })
    }

    fn location(&self) -> String {
        self.bucket.api.location.clone()
    }

    fn report_key(&self) -> String {
        format!("{}.report", self.key)
    }

    async fn get_state(&self) -> Result<Option<Object>, StateError> {
        self.bucket.get("read", &self.key).await
    }

    fn contents(&self, state: Option<Object>, journal: Vec<u8>) -> Result<Contents, StateError> {
        let state = match state {
            // No tool makes an empty object here, as locking does elsewhere.
            Some(state) if state.response.body.is_empty() => return Err(self.damaged("it is empty".into())),
            Some(state) => stamp::without(&state.response.body).to_vec(),
            None => Vec::new(),
        };
        Ok(Contents { state, journal, ..Contents::default() })
    }

    fn damaged(&self, problem: String) -> StateError {
        StateError::Format { location: self.location(), problem: FormatError::Invalid(problem) }
    }

    async fn force_unlock(&self, id: &str) -> Result<(), StateError> {
        let item = match &self.table {
            Some(table) => table.unlock(id).await,
            None => Ok(Removal::Absent),
        };
        let cause = match (self.lock.remove(id).await?, item?) {
            (Removal::Done, _) | (_, Removal::Done) => return Ok(()),
            (Removal::Absent, Removal::Absent) => "it is not locked".into(),
            (Removal::Other(Some(holder)), _) | (_, Removal::Other(Some(holder))) => {
                format!("its lock has the ID {}, and is held by {holder}", holder.id)
            }
            _ => "its lock has no ID that can be read, and can only be deleted by hand".into(),
        };
        Err(StateError::NotForced { location: self.location(), cause })
    }
}

impl Store for S3 {
    fn location(&self) -> String {
        self.0.location()
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async {
            let journal = read_journal(&self.0.journal).await?;
            self.0.contents(self.0.get_state().await?, journal)
        })
    }

    fn read_without_journal(&self) -> Pending<'_, Contents> {
        Box::pin(async { self.0.contents(self.0.get_state().await?, Vec::new()) })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        let info = LockInfo { path: self.0.path.clone(), ..info.clone() };
        Box::pin(async { Ok(Box::new(Holding::take(self.0.clone(), info).await?) as _) })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> Pending<'a, ()> {
        Box::pin(self.0.force_unlock(id))
    }

    fn read_report(&self) -> Pending<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let found = self.0.bucket.get("read the report beside", &self.0.report_key()).await?;
            Ok(found.map(|found| found.response.body.into()))
        })
    }

    fn write_report(&self, report: Bytes) -> Pending<'_, ()> {
        Box::pin(async {
            match self.0.bucket.put("write the report beside", &self.0.report_key(), report, &Expect::Anything).await? {
                Put::Stored(_) => Ok(()),
                Put::Conflict(error) => Err(error),
            }
        })
    }
}
