//! The `azurerm` backend: a blob, locked by a short lease that is renewed for as long as we live.

mod blob;
mod container;
mod encryption;
mod journal;
mod schema;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use bulkhead_model::Diagnostic;
use bulkhead_net::azure::Account;
use bulkhead_net::http_client;
use bulkhead_net::retry::RetryPolicy;
use bulkhead_net::tls::{self, Trust};
use bytes::Bytes;
use http::Method;
use tokio::time::timeout;

use self::blob::Blob;
use self::container::Container;
use self::encryption::Encryption;
use self::journal::Folder;
use crate::remote::{Client, Lease, Moment, Segments, lease_length, read_journal};
use crate::store::{Contents, Held, Pending, Store};
use crate::{BackendKind, BackendSetup, LockInfo, StateError};

pub(crate) const KIND: BackendKind =
    BackendKind { name: "azurerm", schema: schema::schema, open: |setup| Ok(Arc::new(Azurerm::open(setup)?)) };

#[derive(Clone)]
struct Azurerm {
    blob: Blob,
    journal: Folder,
    /// The name of the report's blob.
    report: String,
    lease_length: Duration,
    takes_snapshots: bool,
}

struct Leased {
    store: Azurerm,
    id: String,
    lease: Lease,
    segments: Segments,
}

impl Azurerm {
    fn open(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let account = Account::new(setup.settings, setup.project, setup.env)?;
        let [account_name, container, key] =
            ["storage_account_name", "container_name", "key"].map(|name| setup.text(name).unwrap_or_default());
        check_names(container, key)?;
        let workspace = setup.workspace.as_str();
        let name = if setup.workspace.is_default() { key.into() } else { format!("{key}env:{workspace}") };

        let location = format!("azurerm://{account_name}/{container}/{name}");
        let client = http_client(setup.env, tls::config(Trust::System, None)?)?.no_gzip();
        let client = Client::new(client, location.clone(), RetryPolicy::STANDARD)?;
        let timeout = setup.count("timeout_seconds")?.filter(|seconds| *seconds > 0);
        let timeout = timeout.map_or(Duration::MAX, |seconds| Duration::from_secs(seconds.into()));
        let encryption = Encryption::new(setup)?;
        let container = Arc::new(Container { account, name: container.into(), client, encryption, location, timeout });
        let lease_length = lease_length(setup.env, Duration::from_secs(15)..=Duration::from_secs(60))?;
        Ok(Self {
            // Terraform takes what starts with `KEYenv:` for a workspace.
            journal: Folder { container: container.clone(), prefix: format!("{key}.journal/{workspace}/") },
            report: format!("{key}.report/{workspace}"),
            blob: Blob { container, name },
            lease_length: Duration::from_secs(lease_length.as_secs()),
            takes_snapshots: setup.settings.field("snapshot").as_bool() == Some(true),
        })
    }

    /// `info` as it goes in the blob's metadata.
    fn note(&self, info: &LockInfo) -> LockInfo {
        let now = SystemTime::now();
        let [created, expires] =
            [now, now + self.lease_length].map(|it| humantime::format_rfc3339_seconds(it).to_string());
        let path = format!("{}/{}", self.blob.container.name, self.blob.name);
        LockInfo { path, created, expires: Some(expires), ..info.clone() }
    }
}

/// Both become part of a URL, where they must mean nothing else.
fn check_names(container: &str, key: &str) -> Result<(), Diagnostic> {
    let is_word = |word: &str| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit());
    if !(3..=63).contains(&container.len()) || !container.split('-').all(is_word) {
        let error = Diagnostic::error(format!("{container:?} is not the name of a container"));
        return Err(
            error.hint("`container_name` has 3 to 63 lower-case letters and digits, with single hyphens between")
        );
    }
    if key.split('/').any(|part| matches!(part, "" | "." | "..")) || key.contains(|c: char| c.is_control() || c == '\\')
    {
        let error = Diagnostic::error(format!("{key:?} is not a usable `key`"));
        return Err(error.hint("it can have no backslash or control character, and no part that is empty, `.` or `..`"));
    }
    Ok(())
}

impl Store for Azurerm {
    fn location(&self) -> String {
        self.blob.container.location.clone()
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async {
            let journal = read_journal(&self.journal).await?;
            Ok(Contents { journal, state: self.blob.read(None).await?.into(), ..Contents::default() })
        })
    }

    fn read_without_journal(&self) -> Pending<'_, Contents> {
        Box::pin(async { Ok(Contents { state: self.blob.read(None).await?.into(), ..Contents::default() }) })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        Box::pin(async move {
            self.blob.prepare_for_lease().await?;
            let asked = Moment::now();
            let granted = self.blob.acquire(&info.id, self.lease_length).await?;
            let (blob, id) = (self.blob.clone(), info.id.clone());
            let lease = Lease::keep(self.location(), self.lease_length, asked, move || {
                let (blob, id) = (blob.clone(), id.clone());
                Box::pin(async move { blob.renew(&id).await })
            });
            let held = Leased { store: self.clone(), id: info.id.clone(), lease, segments: Segments::new(&granted) };
            if let Err(error) = self.blob.sign("lock", &info.id, Some(&self.note(info))).await {
                // If this fails too, the lease runs out.
                held.release().await.ok();
                return Err(error);
            }
            Ok(Box::new(held) as Box<dyn Held>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> Pending<'a, ()> {
        Box::pin(self.blob.force(id))
    }

    fn read_report(&self) -> Pending<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let (action, container) = ("read the report beside", &self.blob.container);
            let response = container.call(action, Method::GET, &self.report).send().await?;
            Ok(container.found(action, response)?.map(|found| found.body.into()))
        })
    }

    fn write_report(&self, report: Bytes) -> Pending<'_, ()> {
        Box::pin(async {
            let (action, container) = ("write the report beside", &self.blob.container);
            let call = container.call(action, Method::PUT, &self.report).upload("application/json", report);
            container.success(action, call.send().await?).map(drop)
        })
    }
}

impl Leased {
    /// Runs a request that needs the lease. Once the service says that is gone, nothing more is done under it.
    async fn fenced<T>(&self, request: impl Future<Output = Result<T, StateError>>) -> Result<T, StateError> {
        self.lease.ensure().await?;
        request.await.map_err(|error| match error {
            StateError::LockLost { cause, .. } => self.lease.lose(&cause),
            error => error,
        })
    }
}

impl Held for Leased {
    fn check(&self) -> Result<(), StateError> {
        self.lease.check()
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async {
            let state = self.fenced(self.store.blob.read(Some(&self.id)));
            let (state, journal) = tokio::try_join!(state, self.segments.read(&self.store.journal))?;
            Ok(Contents { state: state.into(), journal, ..Contents::default() })
        })
    }

    fn write(&self, state: Bytes) -> Pending<'_, ()> {
        Box::pin(self.fenced(self.store.blob.write(&self.id, state, self.store.takes_snapshots)))
    }

    fn append(&self, line: Bytes) -> Pending<'_, ()> {
        Box::pin(self.segments.append(&self.store.journal, &self.lease, line))
    }

    fn trim(&self, last: Option<Bytes>) -> Pending<'_, ()> {
        Box::pin(self.segments.trim(&self.store.journal, &self.lease, last.is_some()))
    }

    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async {
            self.lease.stop().await;
            // A lease that is not renewed for its whole length has ended by itself.
            match timeout(self.store.lease_length, self.store.blob.release(&self.id)).await {
                Err(_) | Ok(Err(StateError::LockLost { .. })) => Ok(()),
                Ok(released) => released,
            }
        })
    }
}
