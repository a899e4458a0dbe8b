//! The `azurerm` backend: a blob, locked by a short blob lease that is renewed for as long as the process runs.

mod blob;
mod container;
mod encryption;
mod held;
mod journal;
mod listing;
mod schema;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bulkhead_net::azure::Account;
use bulkhead_net::http_client;
use bulkhead_net::retry::RetryPolicy;
use bulkhead_net::tls::{self, Trust};
use bytes::Bytes;

use self::blob::StateBlob;
use self::container::Container;
use self::encryption::EncryptionHeaders;
use self::held::AzureLock;
use self::journal::AzureJournalFolder;
pub(crate) use self::schema::schema;
use crate::lease::lease_duration;
use crate::remote::{Client, read_journal};
use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{BackendSetup, LockInfo};

#[derive(Clone)]
struct AzureStore {
    blob: StateBlob,
    journal: AzureJournalFolder,
    report_blob_name: String,
    /// The start of the name of each workspace's blob, other than the default's.
    workspace_prefix: String,
    /// The duration of a lease, in whole seconds.
    lease_duration: Duration,
    /// Whether a snapshot of the state's blob is taken before each write.
    takes_snapshots: bool,
}

pub(crate) fn open(setup: &BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic> {
    let account = Account::new(setup.settings, setup.project, setup.env)?;
    let account_name = setup.string("storage_account_name").unwrap_or_default();
    let container_name = setup.string("container_name").unwrap_or_default();
    let key = setup.string("key").unwrap_or_default();
    // Both names become part of a URL, in which they must have no other meaning.
    check_container_name(container_name)?;
    check_key(key)?;
    let workspace = setup.workspace.as_str();
    let workspace_prefix = format!("{key}env:");
    let blob_name = if setup.workspace.is_default() { key.into() } else { format!("{workspace_prefix}{workspace}") };
    let location = format!("azurerm://{account_name}/{container_name}/{blob_name}");

    let client_builder = http_client(setup.env, tls::config(Trust::System, None)?)?.no_gzip();
    let client = Client::new(client_builder, location.clone(), RetryPolicy::STANDARD)?;
    let timeout = match setup.whole_number("timeout_seconds")? {
        None | Some(0) => Duration::MAX,
        Some(seconds) => Duration::from_secs(seconds.into()),
    };
    let encryption = EncryptionHeaders::new(setup)?;
    let container = Arc::new(Container { account, name: container_name.into(), client, encryption, location, timeout });
    let lease_duration = lease_duration(setup, Duration::from_secs(15)..=Duration::from_secs(60))?;
    Ok(Arc::new(AzureStore {
        // These two names start with `key` and not with the name of the workspace's blob, because Terraform takes every
        // blob that starts with `<key>env:` for a workspace.
        journal: AzureJournalFolder { container: container.clone(), prefix: format!("{key}.journal/{workspace}/") },
        report_blob_name: format!("{key}.report/{workspace}"),
        workspace_prefix,
        blob: StateBlob { container, name: blob_name },
        lease_duration: Duration::from_secs(lease_duration.as_secs()),
        takes_snapshots: setup.boolean("snapshot") == Some(true),
    }))
}

fn check_container_name(name: &str) -> Result<(), Diagnostic> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !(3..=63).contains(&name.len()) || !name.split('-').all(is_word) {
        return Err(Diagnostic::error(format!("{name:?} is not the name of a container"))
            .hint("`container_name` has 3 to 63 lower-case letters and digits, with single hyphens between"));
    }
    Ok(())
}

fn check_key(key: &str) -> Result<(), Diagnostic> {
    let has_invalid_segment = key.split('/').any(|segment| matches!(segment, "" | "." | ".."));
    let has_invalid_character = key.contains(|c: char| c.is_control() || c == '\\');
    if has_invalid_segment || has_invalid_character {
        return Err(Diagnostic::error(format!("{key:?} is not a usable `key`"))
            .hint("it can have no backslash or control character, and no part that is empty, `.` or `..`"));
    }
    Ok(())
}

impl Store for AzureStore {
    fn location(&self) -> String {
        self.blob.container.location.clone()
    }

    fn workspace_names(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(self.blob.container.list_names("list the workspaces of", &self.workspace_prefix))
    }

    fn exists(&self) -> StoreFuture<'_, bool> {
        Box::pin(async { Ok(self.blob.get_properties("look for").await?.is_some()) })
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let journal = read_journal(&self.journal).await?;
            let state = self.blob.read().await?;
            Ok(StoreContents { state: state.into(), journal, ..StoreContents::default() })
        })
    }

    fn read_without_journal(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(async {
            let state = self.blob.read().await?;
            Ok(StoreContents { state: state.into(), ..StoreContents::default() })
        })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        Box::pin(async move {
            let lock = AzureLock::acquire(self, info).await?;
            Ok(Box::new(lock) as Box<dyn HeldLock>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(self.blob.force_unlock(id))
    }

    fn read_report(&self) -> StoreFuture<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let report = self.blob.container.get_blob("read the report beside", &self.report_blob_name).await?;
            Ok(report.map(Vec::from))
        })
    }

    fn write_report(&self, report: Bytes) -> StoreFuture<'_, ()> {
        let container = &self.blob.container;
        Box::pin(container.put_blob("write the report beside", &self.report_blob_name, "application/json", report))
    }
}
