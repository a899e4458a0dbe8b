//! The `pg` backend: a row in Terraform's table, under a PostgreSQL advisory lock.

mod conn_str;
mod held;
mod holder;
mod parameters;
mod passfile;
mod reports;
mod server;
mod session;
mod tables;
mod tls;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bytes::Bytes;
use serde_json::json;

use self::held::PostgresLock;
use self::parameters::Parameters;
use self::server::Server;
use self::session::Session;
use self::tables::Tables;
use crate::lease::lease_duration;
use crate::store::{HeldLock, Store, StoreContents, StoreFuture};
use crate::{BackendSetup, LockInfo, StateError};

pub(crate) fn schema() -> serde_json::Value {
    json!({ "attributes": {
        "conn_str": { "type": "string", "sensitive": true },
        "schema_name": { "type": "string" },
        "table_name": { "type": "string" },
        "index_name": { "type": "string" },
        "skip_schema_creation": { "type": "bool" },
        "skip_table_creation": { "type": "bool" },
        "skip_index_creation": { "type": "bool" },
    } })
}

pub(crate) fn open(setup: &BackendSetup<'_>) -> Result<Arc<dyn Store>, Diagnostic> {
    let conn_str = setting_or_env_var(setup, "conn_str").unwrap_or_default();
    let parameters = Parameters::parse(conn_str, setup.env)?;
    let servers = Server::for_each_host(&parameters, setup)?;
    let tables = Tables::new(setup)?;
    let addresses: Vec<_> = servers.iter().map(Server::address).collect();
    let location = format!("postgres://{}/{}/{tables}", addresses.join(","), parameters.database());
    let lease_duration = lease_duration(setup, Duration::from_secs(1)..=Duration::from_secs(3600))?;
    Ok(Arc::new(PostgresStore { servers, tables, location, lease_duration }))
}

/// Returns a string setting, or else the environment variable that is named after it, such as `PG_CONN_STR`.
fn setting_or_env_var<'a>(setup: &BackendSetup<'a>, name: &str) -> Option<&'a str> {
    setup.string(name).or_else(|| setup.env_var(&format!("PG_{}", name.to_uppercase())))
}

struct PostgresStore {
    /// The servers, in the order in which they are tried.
    servers: Vec<Server>,
    tables: Tables,
    location: String,
    /// The time for which a session may be idle before the server ends it, and its lock with it.
    lease_duration: Duration,
}

impl PostgresStore {
    /// Opens a session with the first server that accepts one. `application_name` overrides the configured name.
    async fn connect(&self, application_name: Option<&str>) -> Result<Session, StateError> {
        let mut causes = Vec::new();
        for server in &self.servers {
            match Session::open(server, application_name, &self.location, self.lease_duration).await {
                Ok(session) => return Ok(session),
                Err(cause) if self.servers.len() == 1 => causes.push(cause),
                Err(cause) => causes.push(format!("{}: {cause}", server.address())),
            }
        }
        Err(StateError::Refused { action: "connect to", location: self.location(), cause: causes.join("; ") })
    }

    async fn read_unlocked(&self, with_journal: bool) -> Result<StoreContents, StateError> {
        let session = self.connect(None).await?;
        self.tables.read_unlocked(&session, with_journal).await
    }
}

impl Store for PostgresStore {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn prepare(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let session = self.connect(None).await?;
            self.tables.create_missing(&session).await
        })
    }

    fn workspace_names(&self) -> StoreFuture<'_, Vec<String>> {
        Box::pin(async { self.tables.workspace_names(&self.connect(None).await?).await })
    }

    fn exists(&self) -> StoreFuture<'_, bool> {
        Box::pin(async { Ok(self.workspace_names().await?.contains(&self.tables.workspace)) })
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(self.read_unlocked(true))
    }

    fn read_without_journal(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(self.read_unlocked(false))
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> StoreFuture<'a, Box<dyn HeldLock>> {
        Box::pin(async {
            let session = self.connect(Some(&holder::application_name(info))).await?;
            self.tables.create_missing(&session).await?;
            let lock = PostgresLock::acquire(session, self.tables.clone(), self.lease_duration).await?;
            Ok(Box::new(lock) as Box<dyn HeldLock>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> StoreFuture<'a, ()> {
        Box::pin(async {
            // A lock request that is being withdrawn also stops here, since its ID is a UUID. Any lock that it took has
            // ended with its connection.
            if !holder::is_lock_id(id) {
                let cause =
                    "that is not the ID of a `pg` lock; `bulkhead plan` shows the ID of the current lock".into();
                return Err(StateError::ForceUnlockFailed { location: self.location(), cause });
            }
            let session = self.connect(None).await?;
            holder::terminate(&session, &self.tables, id).await
        })
    }

    fn read_report(&self) -> StoreFuture<'_, Option<Vec<u8>>> {
        Box::pin(async {
            let session = self.connect(None).await?;
            reports::read(&session, &self.tables).await
        })
    }

    fn write_report(&self, report: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let session = self.connect(None).await?;
            reports::write(&session, &self.tables, &report).await
        })
    }
}
