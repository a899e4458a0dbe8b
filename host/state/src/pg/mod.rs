//! The `pg` backend: a row in Terraform's table, under a PostgreSQL advisory lock.

mod held;
mod holder;
mod parameters;
mod passfile;
mod reports;
mod server;
mod session;
mod tables;

use std::sync::Arc;
use std::time::Duration;

use bulkhead_model::Diagnostic;
use bytes::Bytes;
use serde_json::json;

use self::held::LockedRow;
use self::parameters::Parameters;
use self::server::Server;
use self::session::Session;
use self::tables::Tables;
use crate::remote::lease_length;
use crate::store::{Contents, Held, Pending, Store};
use crate::{BackendKind, BackendSetup, LockInfo, StateError};

pub(crate) const KIND: BackendKind = BackendKind {
    name: "pg",
    schema: || {
        json!({ "attributes": {
            "conn_str": { "type": "string", "sensitive": true },
            "schema_name": { "type": "string" },
            "table_name": { "type": "string" },
            "index_name": { "type": "string" },
            "skip_schema_creation": { "type": "bool" },
            "skip_table_creation": { "type": "bool" },
            "skip_index_creation": { "type": "bool" },
        } })
    },
    open: |setup| Ok(Arc::new(Postgres::open(setup)?)),
};

struct Postgres {
    /// In the order in which they are tried.
    servers: Vec<Server>,
    tables: Tables,
    location: String,
    /// How long a session may be silent before the server ends it, and its lock with it.
    lease: Duration,
}

impl Postgres {
    fn open(setup: &BackendSetup<'_>) -> Result<Self, Diagnostic> {
        let parameters = Parameters::read(setting(setup, "conn_str").unwrap_or_default(), setup.env)?;
        let (servers, tables) = (Server::all(&parameters, setup)?, Tables::new(setup)?);
        let addresses: Vec<_> = servers.iter().map(Server::address).collect();
        let location = format!("postgres://{}/{}/{tables}", addresses.join(","), parameters.database());
        let lease = lease_length(setup.env, Duration::from_secs(1)..=Duration::from_secs(3600))?;
        Ok(Self { servers, tables, location, lease })
    }

    /// A session with the first server that will have one.
    async fn connect(&self, note: Option<&str>) -> Result<Session, StateError> {
        let mut causes = Vec::new();
        for server in &self.servers {
            match Session::open(server, note, &self.location, self.lease).await {
                Ok(session) => return Ok(session),
                Err(cause) if self.servers.len() == 1 => causes.push(cause),
                Err(cause) => causes.push(format!("{}: {cause}", server.address())),
            }
        }
        Err(StateError::Refused { action: "connect to", location: self.location(), cause: causes.join("; ") })
    }
}

/// A setting, or else its variable, which is named after it.
fn setting<'a>(setup: &'a BackendSetup<'_>, name: &str) -> Option<&'a str> {
    let variable = || setup.env.get(&format!("PG_{}", name.to_uppercase())).map(String::as_str);
    setup.text(name).or_else(variable).filter(|text| !text.is_empty())
}

impl Store for Postgres {
    fn location(&self) -> String {
        self.location.clone()
    }

    fn prepare(&self) -> Pending<'_, ()> {
        Box::pin(async { self.tables.create(&self.connect(None).await?).await })
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(async { self.tables.read_unlocked(&self.connect(None).await?, true).await })
    }

    fn read_without_journal(&self) -> Pending<'_, Contents> {
        Box::pin(async { self.tables.read_unlocked(&self.connect(None).await?, false).await })
    }

    fn try_lock<'a>(&'a self, info: &'a LockInfo) -> Pending<'a, Box<dyn Held>> {
        Box::pin(async {
            let session = self.connect(Some(&holder::note(info))).await?;
            self.tables.create(&session).await?;
            Ok(Box::new(LockedRow::take(session, self.tables.clone(), self.lease).await?) as Box<dyn Held>)
        })
    }

    fn force_unlock<'a>(&'a self, id: &'a str) -> Pending<'a, ()> {
        Box::pin(async {
            // An attempt of ours has an id of another form, and has ended with its connection.
            if !holder::is_id(id) {
                let cause = "that is not the ID of a `pg` lock; `bulkhead plan` shows the holder's".into();
                return Err(StateError::NotForced { location: self.location(), cause });
            }
            holder::evict(&self.connect(None).await?, &self.tables, id).await
        })
    }

    fn read_report(&self) -> Pending<'_, Option<Vec<u8>>> {
        Box::pin(async { reports::read(&self.connect(None).await?, &self.tables).await })
    }

    fn write_report(&self, report: Bytes) -> Pending<'_, ()> {
        Box::pin(async move { reports::write(&self.connect(None).await?, &self.tables, &report).await })
    }
}
