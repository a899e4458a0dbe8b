//! Finds the session that holds an advisory lock, and ends it for `force-unlock`.
//!
//! Bulkhead puts its lock info in its session's `application_name`. Every role can see that name, and it cannot outlive
//! the lock.

use std::time::{Duration, UNIX_EPOCH};

use tokio::time::{Instant, sleep};

use super::session::Argument::{Number, Text};
use super::session::{QUERY_TIMEOUT, Session};
use super::tables::Tables;
use crate::lock_info::format_timestamp;
use crate::{LockInfo, StateError};

/// The query for the other sessions that hold one of the keys `$1` and `$2`. A process ID can be used again, so the
/// lock's ID also has the session's start time, if this role may see it.
const SELECT_HOLDERS: &str = "
    SELECT concat_ws('.', pid, (extract(epoch FROM backend_start) * 1000)::bigint) AS id, pid,
        coalesce(application_name, ''), concat_ws('@', usename, host(client_addr)),
        extract(epoch FROM backend_start)::bigint
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (classid::bigint << 32 | objid::bigint) IN ($1, $2)";
const LOCK_ID_COLUMN: usize = 0;
const APPLICATION_NAME_COLUMN: usize = 2;
const ROLE_AND_HOST_COLUMN: usize = 3;
const SESSION_START_COLUMN: usize = 4;

const TERMINATION_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Returns the `application_name` for a session that takes the lock, such as `bulkhead 1769851800 apply alice@build-3`.
/// The server keeps only the first 63 bytes.
pub(super) fn application_name(info: &LockInfo) -> String {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("bulkhead {now} {} {}", info.operation_name(), info.who)
}

/// Returns whether `id` has the form of the IDs that [`find`] reports.
pub(super) fn is_lock_id(id: &str) -> bool {
    !id.is_empty() && id.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// Returns the lock info of another session that holds one of `keys`, if there is one.
pub(super) async fn find(session: &Session, keys: [i64; 2]) -> Result<Option<LockInfo>, StateError> {
    let rows = session.query("lock", SELECT_HOLDERS, &keys.map(Number)).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    let application_name: &str = session.column(row, APPLICATION_NAME_COLUMN)?;
    let role_and_host: &str = session.column(row, ROLE_AND_HOST_COLUMN)?;

    let words: Vec<_> = application_name.splitn(4, ' ').collect();
    let mut holder = LockInfo::default();
    if let ["bulkhead", locked_at, operation, who] = words[..] {
        holder.created = format_unix_time(locked_at.parse().ok());
        holder.operation = operation.into();
        holder.who = who.into();
    } else {
        holder.created = format_unix_time(session.column(row, SESSION_START_COLUMN)?);
        holder.operation = match application_name {
            "" => "another tool".into(),
            _ => format!("another tool ({application_name})"),
        };
        holder.who = role_and_host.into();
    }
    holder.id = session.column(row, LOCK_ID_COLUMN)?;
    Ok(Some(holder))
}

fn format_unix_time(seconds: Option<i64>) -> String {
    match seconds.map(u32::try_from) {
        Some(Ok(seconds)) => format_timestamp(UNIX_EPOCH + Duration::from_secs(seconds.into())),
        _ => "a time that this role may not see".into(),
    }
}

/// Ends the session whose lock has this `id`, if it keeps the workspace locked, and waits until that session is gone.
pub(super) async fn terminate(session: &Session, tables: &Tables, id: &str) -> Result<(), StateError> {
    let select_row_id = format!("SELECT id::bigint FROM {} WHERE name = $1", tables.states);
    let rows = session.query("unlock", &select_row_id, &[Text(&tables.workspace)]).await?;
    let mut key_pairs = Vec::new();
    if let Some(row) = rows.first() {
        let row_id: i64 = session.column(row, 0)?;
        key_pairs.push([row_id, row_id]);
    }
    key_pairs.push(tables.creation_keys());

    let statement = format!("SELECT pg_terminate_backend(pid) FROM ({SELECT_HOLDERS}) AS holders WHERE id = $3");
    for keys in key_pairs {
        let terminated = session.query("unlock", &statement, &[Number(keys[0]), Number(keys[1]), Text(id)]).await?;
        if !terminated.is_empty() {
            return wait_until_released(session, keys, id).await;
        }
    }
    Err(not_forced_error(session, "no session holds its lock under that ID"))
}

async fn wait_until_released(session: &Session, keys: [i64; 2], id: &str) -> Result<(), StateError> {
    let deadline = Instant::now() + QUERY_TIMEOUT;
    while find(session, keys).await?.is_some_and(|holder| holder.id == id) {
        if Instant::now() > deadline {
            return Err(not_forced_error(session, "its session has been told to end, but is still running"));
        }
        sleep(TERMINATION_POLL_INTERVAL).await;
    }
    Ok(())
}

fn not_forced_error(session: &Session, cause: &str) -> StateError {
    StateError::ForceUnlockFailed { location: session.location.clone(), cause: cause.into() }
}
