//! The advisory lock on a workspace's row: taking it, and writing through the session that holds it.
//!
//! The key of the lock is the row's `id`. A row is added under other advisory locks, whose keys are called the
//! [creation keys](Tables::creation_keys).

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use tokio::time::{sleep, timeout};

use super::holder;
use super::session::Argument::{Number, Text};
use super::session::{QUERY_TIMEOUT, Session};
use super::tables::Tables;
use crate::lease::{Lease, Timestamp};
use crate::state::new_lineage;
use crate::store::{HeldLock, StoreContents, StoreFuture};
use crate::{LockInfo, State, StateError};

/// The number of attempts to lock while another session holds a creation key. Every tool holds one for a moment when it
/// locks any workspace, so that is worth waiting for.
const MAX_LOCK_ATTEMPTS: u32 = 20;
const LOCK_RETRY_DELAY: Duration = Duration::from_millis(50);
const UNLOCK_TIMEOUT: Duration = Duration::from_secs(5);
/// The time for which a write waits for a heartbeat, if the session has not answered for most of its lease.
const LATE_HEARTBEAT_TIMEOUT: Duration = Duration::from_secs(2);
/// A write's timeout grows by the time that its text would take at this rate.
const MIN_UPLOAD_BYTES_PER_SECOND: usize = 64 << 10;

const SESSION_CHANGED: &str = "the connection now leads to another session, as with a pooler in transaction mode";

/// The held lock of the `pg` backend.
pub(super) struct PostgresLock {
    session: Arc<Session>,
    tables: Tables,
    /// The `id` of the workspace's row. If there is no row, the session holds the creation keys instead.
    row_id: Option<i64>,
    lease: Lease,
}

impl PostgresLock {
    /// Takes the lock in `session`, or fails with [`StateError::Locked`].
    pub(super) async fn acquire(
        session: Session,
        tables: Tables,
        lease_duration: Duration,
    ) -> Result<Self, StateError> {
        if session.is_standby {
            let cause = "the server is a standby, where a lock would keep nobody out".into();
            return Err(StateError::Refused { action: "lock", location: session.location.clone(), cause });
        }
        let AcquiredLock { row_id, acquired_at } = lock_row(&session, &tables).await?;
        let session = Arc::new(session);
        let heartbeat_session = session.clone();
        let lease = Lease::start(session.location.clone(), lease_duration, acquired_at, move || {
            Box::pin(send_heartbeat(heartbeat_session.clone()))
        });
        Ok(Self { session, tables, row_id, lease })
    }

    /// Runs a statement that writes, and returns the number of rows that it returned.
    ///
    /// `$1` is the workspace, `$2` is the ID of the server process that holds the lock, and `$3` is `text`. The
    /// statement must have no effect unless it runs in that process.
    async fn execute_under_lock(&self, statement: &str, text: &[u8]) -> Result<usize, StateError> {
        // The statement would be safe without this check, but on a dead connection it would wait for its whole timeout.
        timeout(LATE_HEARTBEAT_TIMEOUT, self.lease.ensure_held()).await.ok();
        self.check()?;
        let time_limit = QUERY_TIMEOUT + Duration::from_secs((text.len() / MIN_UPLOAD_BYTES_PER_SECOND) as u64);
        let text = String::from_utf8_lossy(text);
        let arguments = [Text(&self.tables.workspace), Number(self.session.backend_pid.into()), Text(&text)];
        let rows = self.session.query_with_timeout(time_limit, "write", statement, &arguments).await?;
        Ok(rows.len())
    }
}

struct AcquiredLock {
    /// The `id` of the locked row, or `None` if the creation keys are held instead.
    row_id: Option<i64>,
    /// A time before the session's last statement, from which the lease is counted.
    acquired_at: Timestamp,
}

/// Takes the lock on the workspace's row, which is added if it is missing.
async fn lock_row(session: &Session, tables: &Tables) -> Result<AcquiredLock, StateError> {
    // The casts are for Terraform up to 0.14, which made the column a `SERIAL` of 32 bits.
    let try_lock =
        format!("SELECT id::bigint, pg_try_advisory_lock(id::bigint) FROM {} WHERE name = $1", tables.states);
    for _ in 0..MAX_LOCK_ATTEMPTS {
        let rows = session.query("lock", &try_lock, &[Text(&tables.workspace)]).await?;
        let acquired_at = Timestamp::now();
        if let Some(row) = rows.first() {
            let is_granted: bool = session.column(row, 1)?;
            let row_id: i64 = session.column(row, 0)?;
            if !is_granted {
                let holder = holder::find(session, [row_id, row_id]).await?;
                return Err(locked_error(session, holder));
            }
            // A session that holds a creation key may have added this row, and may still be working on it.
            if holder::find(session, tables.creation_keys()).await?.is_none() {
                return Ok(AcquiredLock { row_id: Some(row_id), acquired_at });
            }
        } else {
            match add_row(session, tables).await? {
                AddRowOutcome::Added => continue,
                AddRowOutcome::JournalWithoutRow => return Ok(AcquiredLock { row_id: None, acquired_at }),
                AddRowOutcome::CreationKeyBusy => {}
            }
        }
        unlock_all(session).await?;
        sleep(LOCK_RETRY_DELAY).await;
    }
    let holder = holder::find(session, tables.creation_keys()).await?;
    Err(locked_error(session, holder))
}

fn locked_error(session: &Session, holder: Option<LockInfo>) -> StateError {
    StateError::Locked { location: session.location.clone(), holder: holder.map(Box::new) }
}

enum AddRowOutcome {
    /// The row exists, and the session holds no lock.
    Added,
    /// Another session holds a creation key.
    CreationKeyBusy,
    /// The row has been deleted while its journal remains. No row was added, because a new row would hide the loss. The
    /// session keeps the creation keys.
    JournalWithoutRow,
}

/// Adds a row with an empty state, as Terraform does, so that the other workspaces need not wait for this whole run.
async fn add_row(session: &Session, tables: &Tables) -> Result<AddRowOutcome, StateError> {
    let Tables { states, journal, workspace, .. } = tables;
    let try_lock_keys = "SELECT WHERE pg_try_advisory_lock($1) AND pg_try_advisory_lock($2)";
    let granted = session.query("lock", try_lock_keys, &tables.creation_keys().map(Number)).await?;
    if granted.is_empty() {
        return Ok(AddRowOutcome::CreationKeyBusy);
    }

    let find_orphaned_line = format!(
        "SELECT FROM {journal} WHERE name = $1 AND name NOT IN (SELECT name FROM {states} WHERE name = $1) LIMIT 1"
    );
    let orphaned_lines = session.query("lock", &find_orphaned_line, &[Text(workspace)]).await?;
    if !orphaned_lines.is_empty() {
        return Ok(AddRowOutcome::JournalWithoutRow);
    }

    let empty_state = State { lineage: new_lineage(), ..State::default() }.to_json();
    let insert = format!("INSERT INTO {states} (name, data) VALUES ($1, $2) ON CONFLICT (name) DO NOTHING");
    session.query("lock", &insert, &[Text(workspace), Text(&String::from_utf8_lossy(&empty_state))]).await?;
    unlock_all(session).await?;
    Ok(AddRowOutcome::Added)
}

async fn unlock_all(session: &Session) -> Result<(), StateError> {
    session.query_with_timeout(UNLOCK_TIMEOUT, "unlock", "SELECT pg_advisory_unlock_all()", &[]).await?;
    Ok(())
}

/// Keeps the session from being idle, and checks that it is still the one that holds the lock.
///
/// The query has no timeout, because it may queue behind a long write. The lease decides when it is too late.
async fn send_heartbeat(session: Arc<Session>) -> Result<(), StateError> {
    let lost = |cause| StateError::LockLost { location: session.location.clone(), cause };
    let arguments = [Number(session.backend_pid.into())];
    let statement = "SELECT WHERE pg_backend_pid() = $1";
    let result = session.query_with_timeout(Duration::MAX, "reach", statement, &arguments).await;
    if let Some(cause) = session.close_cause() {
        return Err(lost(connection_ended(cause)));
    }
    if result?.is_empty() {
        return Err(lost(SESSION_CHANGED.into()));
    }
    Ok(())
}

fn connection_ended(cause: &str) -> String {
    format!("its connection ended ({cause})")
}

impl HeldLock for PostgresLock {
    fn check(&self) -> Result<(), StateError> {
        if let Some(cause) = self.session.close_cause() {
            return Err(self.lease.mark_lost(&connection_ended(cause)));
        }
        self.lease.check()
    }

    fn read(&self) -> StoreFuture<'_, StoreContents> {
        Box::pin(self.tables.read(&self.session, true))
    }

    fn write(&self, state: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let states = &self.tables.states;
            let statement = match self.row_id {
                Some(id) => format!(
                    "UPDATE {states} SET data = $3 WHERE name = $1 AND id = {id} AND pg_backend_pid() = $2 RETURNING 1"
                ),
                None => format!(
                    "INSERT INTO {states} (name, data) SELECT $1, $3 WHERE pg_backend_pid() = $2
                     ON CONFLICT (name) DO UPDATE SET data = $3 RETURNING 1"
                ),
            };
            let written_rows = self.execute_under_lock(&statement, &state).await?;
            if written_rows == 0 {
                return Err(self.lease.mark_lost(&format!("its row has been deleted, or {SESSION_CHANGED}")));
            }
            Ok(())
        })
    }

    fn append_to_journal(&self, line: Bytes) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let journal = &self.tables.journal;
            let statement =
                format!("INSERT INTO {journal} (name, line) SELECT $1, $3 WHERE pg_backend_pid() = $2 RETURNING 1");
            let written_rows = self.execute_under_lock(&statement, &line).await?;
            if written_rows == 0 {
                return Err(self.lease.mark_lost(SESSION_CHANGED));
            }
            Ok(())
        })
    }

    fn trim_journal(&self, line_to_keep: Option<Bytes>) -> StoreFuture<'_, ()> {
        Box::pin(async move {
            let journal = &self.tables.journal;
            let mut statement = format!("DELETE FROM {journal} WHERE name = $1 AND pg_backend_pid() = $2");
            if line_to_keep.is_some() {
                statement += &format!(" AND position < (SELECT max(position) FROM {journal} WHERE name = $1)");
            }
            self.execute_under_lock(&statement, &[]).await?;
            Ok(())
        })
    }

    fn delete_workspace(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            let delete_from =
                |table: &str| format!("DELETE FROM {table} WHERE name = $1 AND pg_backend_pid() = $2 RETURNING 1");
            if self.execute_under_lock(&delete_from(&self.tables.states), &[]).await? == 0 {
                return Err(self.lease.mark_lost(&format!("its row has been deleted, or {SESSION_CHANGED}")));
            }
            // The table of reports need not exist.
            self.execute_under_lock(&delete_from(&self.tables.reports), &[]).await.ok();
            Ok(())
        })
    }

    fn release(&self) -> StoreFuture<'_, ()> {
        Box::pin(async {
            // Closing the connection would release the lock too, but the next run may come before the server notices.
            let result = if self.check().is_ok() { unlock_all(&self.session).await } else { Ok(()) };
            self.lease.mark_lost("it was released");
            self.session.close("it was closed");
            result
        })
    }
}
