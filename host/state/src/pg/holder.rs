//! Who holds an advisory lock, and how to end their session.
//!
//! Bulkhead's note about itself is its session's `application_name`. Every role can see that, and
//! it cannot outlive the lock.

use std::time::{Duration, UNIX_EPOCH};

use tokio::time::{Instant, sleep};

use super::session::Argument::{Number, Text};
use super::session::{SILENCE, Session};
use super::tables::Tables;
use crate::{LockInfo, StateError};

/// The other sessions that hold one of the keys `$1` and `$2`. A process id can come round again,
/// so the lock's ID has the session's start too, where we may see that.
const HOLDERS: &str = "
    SELECT concat_ws('.', pid, (extract(epoch FROM backend_start) * 1000)::bigint) AS id, pid,
        coalesce(application_name, ''), concat_ws('@', usename, host(client_addr)),
        extract(epoch FROM backend_start)::bigint
    FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1 AND pid <> pg_backend_pid()
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
        AND (classid::bigint << 32 | objid::bigint) IN ($1, $2)";

/// `bulkhead 1769851800 apply alice@build-3`. The server keeps the first 63 bytes.
pub(super) fn note(info: &LockInfo) -> String {
    let since = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    format!("bulkhead {since} {} {}", info.operation.trim_start_matches("OperationType").to_lowercase(), info.who)
}

pub(super) fn is_id(id: &str) -> bool {
    !id.is_empty() && id.chars().all(|c| c.is_ascii_digit() || c == '.')
}

/// Whoever holds one of `keys`.
pub(super) async fn of(session: &Session, keys: [i64; 2]) -> Result<Option<LockInfo>, StateError> {
    let rows = session.query("lock", HOLDERS, &keys.map(Number)).await?;
    let Some(row) = rows.first() else { return Ok(None) };
    let (application, role): (&str, &str) = (session.get(row, 2)?, session.get(row, 3)?);
    let (since, operation, who) = match application.splitn(4, ' ').collect::<Vec<_>>()[..] {
        ["bulkhead", since, operation, who] => (since.parse().ok(), operation.into(), who),
        [""] => (session.get(row, 4)?, "another tool".into(), role),
        _ => (session.get(row, 4)?, format!("another tool ({application})"), role),
    };
    let since = since.and_then(|seconds: i64| u32::try_from(seconds).ok());
    let created = since.map_or("a time that this role may not see".into(), |seconds| {
        humantime::format_rfc3339_seconds(UNIX_EPOCH + Duration::from_secs(seconds.into())).to_string()
    });
    Ok(Some(LockInfo { id: session.get(row, 0)?, operation, who: who.into(), created, ..LockInfo::default() }))
}

/// Ends the session with this `id` if it keeps the workspace locked, and waits until it has gone.
pub(super) async fn evict(session: &Session, tables: &Tables, id: &str) -> Result<(), StateError> {
    let not_forced = |cause: &str| StateError::NotForced { location: session.location.clone(), cause: cause.into() };
    let statement = format!("SELECT id::bigint FROM {} WHERE name = $1", tables.states);
    let rows = session.query("unlock", &statement, &[Text(&tables.workspace)]).await?;
    let row = rows.first().map(|row| session.get::<i64>(row, 0)).transpose()?;

    let terminate = format!("SELECT pg_terminate_backend(pid) FROM ({HOLDERS}) AS holders WHERE id = $3");
    for keys in row.map(|row| [row; 2]).into_iter().chain([tables.creation_keys()]) {
        if session.query("unlock", &terminate, &[Number(keys[0]), Number(keys[1]), Text(id)]).await?.is_empty() {
            continue;
        }
        let deadline = Instant::now() + SILENCE;
        while of(session, keys).await?.is_some_and(|holder| holder.id == id) {
            if Instant::now() > deadline {
                return Err(not_forced("its session has been told to end, but has not yet"));
            }
            sleep(Duration::from_millis(20)).await;
        }
        return Ok(());
    }
    Err(not_forced("no session holds its lock under that ID"))
}
