//! The journal as objects beside the state, one for each line.
//!
//! A name is `GENERATION-HOLDER-NUMBER`, and names sort in the order of their lines. Each holder of
//! the lock has a generation of its own, so a late write by an earlier one replaces nothing.

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::{Lease, Response};
use crate::StateError;
use crate::journal::is_whole;
use crate::store::Pending;

/// How many requests are under way together.
const AT_ONCE: usize = 16;
/// How often a reader starts again because the journal was trimmed under it.
const REREADS: usize = 3;
const LAST_GENERATION: u64 = 999_999_999_999;

/// The folder that a journal's objects are in. Names are relative to it, and need no escaping.
pub(crate) trait JournalFolder: Send + Sync {
    /// Where the state is, for messages.
    fn location(&self) -> String;

    /// All names, in any order.
    fn list(&self) -> Pending<'_, Vec<String>>;

    /// An object, or `None` if it is definitely not there.
    fn get<'a>(&'a self, name: &'a str) -> Pending<'a, Option<Bytes>>;

    /// Stores an object. A name only ever gets one content, so this is safe to repeat.
    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> Pending<'a, ()>;

    /// Removes an object, and succeeds if it is not there.
    fn delete<'a>(&'a self, name: &'a str) -> Pending<'a, ()>;
}

/// The journal of one holding of the lock.
pub(crate) struct Segments {
    holder: String,
    known: Mutex<Known>,
}

struct Known {
    generation: u64,
    appended: u64,
    /// Every object that may exist, oldest first.
    names: Vec<String>,
}

/// The journal's lines, for a reader without the lock.
pub(crate) async fn read_journal(folder: &dyn JournalFolder) -> Result<Vec<u8>, StateError> {
    read(folder, &mut Vec::new()).await
}

impl Segments {
    /// `granted` is the answer that gave us the lock. Its date keeps generations rising even when
    /// the journal is empty in between.
    pub(crate) fn new(granted: &Response) -> Self {
        let date = granted.header("date").and_then(|date| httpdate::parse_http_date(date).ok());
        let generation = date.and_then(|date| date.duration_since(std::time::UNIX_EPOCH).ok()).unwrap_or_default();
        let known = Known { generation: generation.as_secs(), appended: 0, names: Vec::new() };
        Self { holder: format!("{:08x}", uuid::Uuid::new_v4().as_fields().0), known: Mutex::new(known) }
    }

    /// The lines that earlier holders left. Even if they are damaged, they can be trimmed afterwards.
    pub(crate) async fn read(&self, folder: &dyn JournalFolder) -> Result<Vec<u8>, StateError> {
        let known = &mut *self.known.lock().await;
        let lines = read(folder, &mut known.names).await;
        let latest = known.names.last().and_then(|name| generation(name));
        known.generation = known.generation.max(latest.map_or(0, |latest| latest + 1));
        lines
    }

    /// Adds a line. It counts only if the lease outlasts it, since the next holder might not see it otherwise.
    pub(crate) async fn append(
        &self,
        folder: &dyn JournalFolder,
        lease: &Lease,
        line: Bytes,
    ) -> Result<(), StateError> {
        let mut known = self.known.lock().await;
        lease.ensure().await?;
        known.appended += 1;
        let name = format!("{:012}-{}-{:010}", known.generation, self.holder, known.appended);
        known.names.push(name.clone());
        folder.put(&name, line).await?;
        lease.ensure().await
    }

    /// Drops all lines, or all but the last.
    pub(crate) async fn trim(
        &self,
        folder: &dyn JournalFolder,
        lease: &Lease,
        keep_last: bool,
    ) -> Result<(), StateError> {
        let mut known = self.known.lock().await;
        lease.ensure().await?;
        let Some((last, earlier)) = known.names.split_last() else { return Ok(()) };
        // The last line is the fold that makes the others void, so they may go in any order, but before it.
        let deletions: Vec<_> = earlier.iter().map(|name| folder.delete(name)).collect();
        stream::iter(deletions).buffer_unordered(AT_ONCE).try_collect::<()>().await?;
        if !keep_last {
            folder.delete(last).await?;
        }
        let gone = known.names.len() - usize::from(keep_last);
        known.names.drain(..gone);
        Ok(())
    }
}

async fn read(folder: &dyn JournalFolder, names: &mut Vec<String>) -> Result<Vec<u8>, StateError> {
    let mut lines = Vec::new();
    for _ in 0..=REREADS {
        *names = folder.list().await?;
        // Anything else in the folder is not ours to read or delete.
        names.retain(|name| generation(name).is_some());
        names.sort_unstable();
        let reads: Vec<_> = names.iter().map(|name| folder.get(name)).collect();
        lines = stream::iter(reads).buffered(AT_ONCE).try_collect().await?;
        if lines.iter().all(Option::is_some) {
            break;
        }
    }
    let mut journal = Vec::new();
    for (name, line) in names.iter().zip(lines) {
        let Some(line) = line else { continue };
        // An object is stored whole or not at all, so not even the last one can be torn.
        if !is_whole(&line) {
            let problem = format!("its object {name} is damaged");
            return Err(StateError::Journal { location: folder.location(), problem });
        }
        journal.extend_from_slice(&line);
    }
    Ok(journal)
}

/// The generation of a name that has the form of ours.
fn generation(name: &str) -> Option<u64> {
    let parts: Vec<_> = name.split('-').collect();
    let is_ours = parts.iter().map(|part| part.len()).eq([12, 8, 10])
        && parts.iter().all(|part| part.bytes().all(|byte| byte.is_ascii_hexdigit()));
    parts.first()?.parse().ok().filter(|generation| is_ours && *generation < LAST_GENERATION)
}
