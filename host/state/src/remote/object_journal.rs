//! The journal in an object store, where each line is a separate object in a folder beside the state.
//!
//! An object's name is `GENERATION-WRITER-NUMBER`, so names sort in the order of their lines. Each holder of the lock
//! has a higher generation and a random writer ID, so a delayed write by an earlier holder replaces nothing.

use std::time::UNIX_EPOCH;

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio::sync::Mutex;

use super::Response;
use crate::StateError;
use crate::journal::is_intact;
use crate::lease::Lease;
use crate::store::StoreFuture;

const MAX_CONCURRENT_REQUESTS: usize = 16;
/// The number of times that a reader starts again because objects were deleted while it read.
const MAX_REREADS: usize = 3;
/// The highest generation that fits in a name. A name that has it is ignored, since no generation could follow it.
const MAX_GENERATION: u64 = 999_999_999_999;
/// The number of digits of the generation, the writer ID and the line number in a name.
const NAME_PART_LENGTHS: [usize; 3] = [12, 8, 10];

/// The folder that holds a journal's objects. Names are relative to the folder, and need no escaping.
pub(crate) trait JournalFolder: Send + Sync {
    /// Returns the location of the state, for messages.
    fn location(&self) -> String;

    /// Returns the names of all objects, in any order.
    fn list(&self) -> StoreFuture<'_, Vec<String>>;

    /// Returns an object's content, or `None` if the object certainly does not exist.
    fn get<'a>(&'a self, name: &'a str) -> StoreFuture<'a, Option<Bytes>>;

    /// Stores an object. A name is only ever given one content, so the request is safe to repeat.
    fn put<'a>(&'a self, name: &'a str, line: Bytes) -> StoreFuture<'a, ()>;

    /// Deletes an object. It also succeeds if the object does not exist.
    fn delete<'a>(&'a self, name: &'a str) -> StoreFuture<'a, ()>;
}

/// Reads, appends to and trims the journal for one holder of the lock.
pub(crate) struct JournalWriter {
    writer_id: String,
    state: Mutex<WriterState>,
}

struct WriterState {
    generation: u64,
    /// The number of lines that this writer has tried to append.
    appended_lines: u64,
    /// The name of every object that may exist, oldest first.
    names: Vec<String>,
}

/// Reads the journal's lines without the lock.
pub(crate) async fn read_journal(folder: &dyn JournalFolder) -> Result<Vec<u8>, StateError> {
    read_lines(folder, &mut Vec::new()).await
}

impl JournalWriter {
    /// Returns a writer for the lock that `lock_response` granted. The generation starts from the date of that
    /// response, which keeps generations rising even if the journal is empty between two holders.
    pub(crate) fn new(lock_response: &Response) -> Self {
        let generation = date_in_unix_seconds(lock_response).unwrap_or(0);
        let (random_bits, ..) = uuid::Uuid::new_v4().as_fields();
        Self {
            writer_id: format!("{random_bits:08x}"),
            state: Mutex::new(WriterState { generation, appended_lines: 0, names: Vec::new() }),
        }
    }

    /// Reads the lines that earlier holders left. Even if it fails because they are damaged, they can then be trimmed.
    pub(crate) async fn read(&self, folder: &dyn JournalFolder) -> Result<Vec<u8>, StateError> {
        let mut state = self.state.lock().await;
        let result = read_lines(folder, &mut state.names).await;
        if let Some(last_generation) = state.names.last().and_then(|name| parse_generation(name)) {
            state.generation = state.generation.max(last_generation + 1);
        }
        result
    }

    /// Appends a line. It fails if the lease is lost by then, since the next holder might not see the line.
    pub(crate) async fn append(
        &self,
        folder: &dyn JournalFolder,
        lease: &Lease,
        line: Bytes,
    ) -> Result<(), StateError> {
        let mut state = self.state.lock().await;
        lease.ensure_held().await?;
        state.appended_lines += 1;
        let name = format!("{:012}-{}-{:010}", state.generation, self.writer_id, state.appended_lines);
        state.names.push(name.clone());
        folder.put(&name, line).await?;
        lease.ensure_held().await
    }

    /// Deletes all lines, or all but the last.
    pub(crate) async fn trim(
        &self,
        folder: &dyn JournalFolder,
        lease: &Lease,
        keep_last: bool,
    ) -> Result<(), StateError> {
        let mut state = self.state.lock().await;
        lease.ensure_held().await?;
        let Some((last, earlier)) = state.names.split_last() else { return Ok(()) };
        // The last line says that the state file has the changes of the earlier lines. So those can be deleted in any
        // order, as long as the last line is deleted after them.
        let deletions: Vec<_> = earlier.iter().map(|name| folder.delete(name)).collect();
        stream::iter(deletions).buffer_unordered(MAX_CONCURRENT_REQUESTS).try_collect::<()>().await?;
        if keep_last {
            let deleted = earlier.len();
            state.names.drain(..deleted);
        } else {
            folder.delete(last).await?;
            state.names.clear();
        }
        Ok(())
    }
}

fn date_in_unix_seconds(response: &Response) -> Option<u64> {
    let date = httpdate::parse_http_date(response.header("date")?).ok()?;
    Some(date.duration_since(UNIX_EPOCH).ok()?.as_secs())
}

/// Reads the journal's lines. It leaves the names of their objects in `names`, even if it then fails.
async fn read_lines(folder: &dyn JournalFolder, names: &mut Vec<String>) -> Result<Vec<u8>, StateError> {
    let mut lines = Vec::new();
    for _ in 0..=MAX_REREADS {
        *names = folder.list().await?;
        // Anything else in the folder is not Bulkhead's to read or to delete.
        names.retain(|name| parse_generation(name).is_some());
        names.sort_unstable();
        let reads: Vec<_> = names.iter().map(|name| folder.get(name)).collect();
        lines = stream::iter(reads).buffered(MAX_CONCURRENT_REQUESTS).try_collect().await?;
        if lines.iter().all(Option::is_some) {
            break;
        }
    }
    let mut journal = Vec::new();
    for (name, line) in names.iter().zip(lines) {
        let Some(line) = line else { continue };
        // An object is stored whole or not at all, so a crash cannot explain damage even to the last line.
        if !is_intact(&line) {
            let problem = format!("its object {name} is damaged");
            return Err(StateError::Journal { location: folder.location(), problem });
        }
        journal.extend_from_slice(&line);
    }
    Ok(journal)
}

/// Returns the generation in `name`, or `None` if that is not the name of a journal line.
fn parse_generation(name: &str) -> Option<u64> {
    let parts: Vec<_> = name.split('-').collect();
    let has_right_lengths = parts.iter().map(|part| part.len()).eq(NAME_PART_LENGTHS);
    let is_all_hex = parts.iter().all(|part| part.bytes().all(|byte| byte.is_ascii_hexdigit()));
    if !has_right_lengths || !is_all_hex {
        return None;
    }
    let generation = parts[0].parse().ok()?;
    if generation < MAX_GENERATION { Some(generation) } else { None }
}
