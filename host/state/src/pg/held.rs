//! A workspace's row while we hold its advisory lock. Every write goes through the session that holds it.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::holder;
use super::session::Argument::{Number, Text};
use super::session::{SILENCE, Session};
use super::tables::Tables;
use crate::remote::{Lease, Moment};
use crate::store::{Contents, Held, Pending};
use crate::{State, StateError};

/// Every tool holds a creation key for a moment as it locks any workspace, so that is waited out.
const ATTEMPTS: u32 = 20;
const PAUSE: Duration = Duration::from_millis(50);
const RELEASE: Duration = Duration::from_secs(5);
/// How long a write waits to hear from a session that has been silent for most of its lease.
const LAST_HEARTBEAT: Duration = Duration::from_secs(2);
/// Bytes a second.
const SLOWEST_UPLOAD: usize = 64 << 10;

pub(super) struct LockedRow {
    session: Arc<Session>,
    tables: Tables,
    /// The row, whose id is the lock's key. With none, the creation keys are held.
    id: Option<i64>,
    lease: Lease,
}

impl LockedRow {
    pub(super) async fn take(session: Session, tables: Tables, lease: Duration) -> Result<Self, StateError> {
        if session.is_standby {
            let cause = "the server is a standby, where a lock would keep nobody out".into();
            return Err(StateError::Refused { action: "lock", location: session.location.clone(), cause });
        }
        let (id, asked) = acquire(&session, &tables).await?;
        let session = Arc::new(session);
        let beating = session.clone();
        let lease = Lease::keep(session.location.clone(), lease, asked, move || Box::pin(heartbeat(beating.clone())));
        Ok(Self { session, tables, id, lease })
    }

    /// Runs a statement on `$1`, the workspace, and `$3`, some text, which must be conditional on
    /// `$2`, the server's process. Says how many rows it gave.
    async fn change(&self, statement: &str, text: &[u8]) -> Result<usize, StateError> {
        // The statement would be safe, but on a silent connection it would only wait.
        timeout(LAST_HEARTBEAT, self.lease.ensure()).await.ok();
        self.check()?;
        let patience = SILENCE + Duration::from_secs((text.len() / SLOWEST_UPLOAD) as u64);
        let text = String::from_utf8_lossy(text);
        let arguments = [Text(&self.tables.workspace), Number(self.session.pid.into()), Text(&text)];
        Ok(self.session.query_within(patience, "write", statement, &arguments).await?.len())
    }

    fn check_connection(&self) -> Result<(), StateError> {
        self.session.ended().map_or(Ok(()), |cause| Err(self.lease.lose(&connection_ended(cause))))
    }
}

/// Takes the lock on the workspace's row, which is added if need be. Also gives a time from
/// before the server last heard from us.
async fn acquire(session: &Session, tables: &Tables) -> Result<(Option<i64>, Moment), StateError> {
    let locked =
        |holder: Option<_>| StateError::Locked { location: session.location.clone(), holder: holder.map(Box::new) };
    // Terraform up to 0.14 made the column a `SERIAL`, which has 32 bits.
    let try_row = format!("SELECT id::bigint, pg_try_advisory_lock(id::bigint) FROM {} WHERE name = $1", tables.states);
    for _ in 0..ATTEMPTS {
        let rows = session.query("lock", &try_row, &[Text(&tables.workspace)]).await?;
        let asked = Moment::now();
        match rows.first() {
            Some(row) if !session.get::<bool>(row, 1)? => {
                return Err(locked(holder::of(session, [session.get(row, 0)?; 2]).await?));
            }
            // Whoever has a creation key may have added this row, and still be at work on it.
            Some(row) if holder::of(session, tables.creation_keys()).await?.is_none() => {
                return Ok((Some(session.get(row, 0)?), asked));
            }
            Some(_) => {}
            None => match add_row(session, tables).await? {
                Addition::Made => continue,
                Addition::Withheld => return Ok((None, asked)),
                Addition::Blocked => {}
            },
        }
        unlock_all(session).await?;
        sleep(PAUSE).await;
    }
    Err(locked(holder::of(session, tables.creation_keys()).await?))
}

enum Addition {
    /// There is a row now.
    Made,
    /// Somebody else has a creation key.
    Blocked,
    /// The row has been deleted from under its journal, and a new one would hide that. The creation keys stay held.
    Withheld,
}

/// Adds an empty state, as Terraform does, so that the other workspaces need not wait for this run.
async fn add_row(session: &Session, tables: &Tables) -> Result<Addition, StateError> {
    let Tables { states, journal, workspace, .. } = tables;
    let try_keys = "SELECT WHERE pg_try_advisory_lock($1) AND pg_try_advisory_lock($2)";
    if session.query("lock", try_keys, &tables.creation_keys().map(Number)).await?.is_empty() {
        return Ok(Addition::Blocked);
    }
    let orphans = format!(
        "SELECT FROM {journal} WHERE name = $1 AND name NOT IN (SELECT name FROM {states} WHERE name = $1) LIMIT 1"
    );
    if !session.query("lock", &orphans, &[Text(workspace)]).await?.is_empty() {
        return Ok(Addition::Withheld);
    }
    let empty = State { lineage: uuid::Uuid::new_v4().to_string(), ..State::default() }.to_json();
    let insert = format!("INSERT INTO {states} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING");
    session.query("lock", &insert, &[Text(workspace), Text(&String::from_utf8_lossy(&empty))]).await?;
    unlock_all(session).await.map(|()| Addition::Made)
}

async fn unlock_all(session: &Session) -> Result<(), StateError> {
    session.query_within(RELEASE, "unlock", "SELECT pg_advisory_unlock_all()", &[]).await.map(drop)
}

/// It may queue behind a long write, so it is the lease that judges how late it is.
async fn heartbeat(session: Arc<Session>) -> Result<(), StateError> {
    let pid = [Number(session.pid.into())];
    let beat = session.query_within(Duration::MAX, "reach", "SELECT WHERE pg_backend_pid() = $1", &pid).await;
    let cause = match (beat, session.ended()) {
        (_, Some(cause)) => connection_ended(cause),
        (Ok(rows), None) if rows.is_empty() => POOLED.into(),
        (beat, None) => return beat.map(drop),
    };
    Err(StateError::LockLost { location: session.location.clone(), cause })
}

const POOLED: &str = "the connection now leads to another session, as with a pooler in transaction mode";

fn connection_ended(cause: &str) -> String {
    format!("its connection ended ({cause})")
}

impl Held for LockedRow {
    fn check(&self) -> Result<(), StateError> {
        self.check_connection().and_then(|()| self.lease.check())
    }

    fn read(&self) -> Pending<'_, Contents> {
        Box::pin(self.tables.read(&self.session, true))
    }

    fn write(&self, state: Bytes) -> Pending<'_, ()> {
        Box::pin(async move {
            let states = &self.tables.states;
            let statement = match self.id {
                Some(id) => format!(
                    "UPDATE {states} SET data = $3 WHERE name = $1 AND id = {id} AND pg_backend_pid() = $2 RETURNING 1"
                ),
                None => format!(
                    "INSERT INTO {states} (name, data) SELECT $1, $3 WHERE pg_backend_pid() = $2
                     ON CONFLICT (name) DO UPDATE SET data = $3 RETURNING 1"
                ),
            };
            match self.change(&statement, &state).await? {
                0 => Err(self.lease.lose(&format!("its row has been deleted, or {POOLED}"))),
                _ => Ok(()),
            }
        })
    }

    fn append(&self, line: Bytes) -> Pending<'_, ()> {
        Box::pin(async move {
            let journal = &self.tables.journal;
            let statement =
                format!("INSERT INTO {journal} (name, line) SELECT $1, $3 WHERE pg_backend_pid() = $2 RETURNING 1");
            match self.change(&statement, &line).await? {
                0 => Err(self.lease.lose(POOLED)),
                _ => Ok(()),
            }
        })
    }

    fn trim(&self, last: Option<Bytes>) -> Pending<'_, ()> {
        Box::pin(async move {
            let journal = &self.tables.journal;
            let mut statement = format!("DELETE FROM {journal} WHERE name = $1 AND pg_backend_pid() = $2");
            if last.is_some() {
                statement += &format!(" AND position < (SELECT max(position) FROM {journal} WHERE name = $1)");
            }
            self.change(&statement, &[]).await.map(drop)
        })
    }

    /// Closing would do, but the next run may be quicker than the server is to notice.
    fn release(&self) -> Pending<'_, ()> {
        Box::pin(async {
            let released = if self.check().is_ok() { unlock_all(&self.session).await } else { Ok(()) };
            self.lease.lose("it was released");
            self.session.close("it was closed");
            released
        })
    }
}
