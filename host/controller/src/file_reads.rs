//! Tracks the files that functions such as `file()` read, so that no change is based on a half-written file.
//!
//! A file is *stable* once it has had the same contents for [`STABLE_AFTER`].

use std::collections::HashMap;
use std::mem;
use std::time::Duration;

use bulkhead_engine::comparable_text;
use bulkhead_model::Value;
use tokio::time::Instant;

use crate::digest::digest;

/// How long a file must have the same contents before a change may be based on it.
const STABLE_AFTER: Duration = Duration::from_secs(2);
/// The wait doubles each time that a file changes before it is stable, up to this many times.
const MAX_DOUBLINGS: u32 = 6;
/// The age at which a result is forgotten, unless the latest pass has made its call.
const FORGET_AFTER: Duration = Duration::from_secs(24 * 3600);

/// The latest result of each call of a file function.
#[derive(Default)]
pub(crate) struct FileReads {
    by_call_digest: HashMap<u64, LatestResult>,
}

struct LatestResult {
    digest: u64,
    first_seen: Instant,
    /// How many times in a row the result has changed before it was stable.
    unstable_changes: u32,
    is_stable: bool,
    was_read_in_this_pass: bool,
}

/// One call of a file function, and its result.
pub(crate) struct FileRead {
    call_digest: u64,
    result_digest: u64,
}

/// Whether a file has stopped changing.
pub(crate) enum Stability {
    Stable,
    Changing {
        /// How long to wait before reading the file again.
        retry_after: Duration,
        /// Whether this read is the first to see the current contents.
        is_new_change: bool,
    },
}

impl FileRead {
    pub(crate) fn new(function: &str, arguments: &[Value], result: Option<&Value>) -> Self {
        let arguments: Vec<_> = arguments.iter().map(comparable_text).collect();
        Self { call_digest: digest(&(function, arguments)), result_digest: digest(&result.map(comparable_text)) }
    }
}

impl LatestResult {
    fn new(digest: u64, first_seen: Instant, unstable_changes: u32) -> Self {
        Self { digest, first_seen, unstable_changes, is_stable: false, was_read_in_this_pass: true }
    }
}

impl FileReads {
    /// Records a read, and returns whether its file is stable.
    pub(crate) fn record(&mut self, read: FileRead, now: Instant) -> Stability {
        let FileRead { call_digest, result_digest } = read;
        let is_new_change = self.by_call_digest.get(&call_digest).is_none_or(|latest| latest.digest != result_digest);
        let latest = self.by_call_digest.entry(call_digest).or_insert_with(|| LatestResult::new(result_digest, now, 0));
        if latest.digest != result_digest {
            let unstable_changes = if latest.is_stable { 0 } else { latest.unstable_changes + 1 };
            *latest = LatestResult::new(result_digest, now, unstable_changes);
        }
        latest.was_read_in_this_pass = true;

        let age = now.duration_since(latest.first_seen);
        latest.is_stable = age >= STABLE_AFTER;
        if latest.is_stable {
            return Stability::Stable;
        }
        let backoff = STABLE_AFTER * 2_u32.pow(latest.unstable_changes.min(MAX_DOUBLINGS));
        Stability::Changing { retry_after: backoff - age, is_new_change }
    }

    /// Forgets the old results that this pass has not read. They would pile up if a path has a date in it.
    pub(crate) fn end_pass(&mut self, now: Instant) {
        self.by_call_digest.retain(|_, latest| {
            let was_read = mem::take(&mut latest.was_read_in_this_pass);
            was_read || now.duration_since(latest.first_seen) < FORGET_AFTER
        });
    }
}
