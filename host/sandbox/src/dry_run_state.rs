//! What the dry runs of one provider configuration know about each other, and about the reads of the same run.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;
use url::Url;

/// The number of reads that are remembered.
const MAX_SENT_READS: usize = 1 << 20;

/// The state that the dry runs of one provider configuration share.
#[derive(Default)]
pub(crate) struct DryRunState {
    /// A hash of the URL of each request that a read or a plan has sent.
    sent_reads: Mutex<HashSet<u64>>,
    hasher: RandomState,
    has_timed_out: AtomicBool,
    has_connected: AtomicBool,
}

impl DryRunState {
    /// Notes that a read or a plan has requested `url`, which shows that requesting it again does no harm.
    pub(crate) fn note_read(&self, url: &Url) {
        let mut sent_reads = self.sent_reads.lock();
        if sent_reads.len() < MAX_SENT_READS {
            sent_reads.insert(self.hasher.hash_one(url));
        }
    }

    pub(crate) fn was_read(&self, url: &Url) -> bool {
        self.sent_reads.lock().contains(&self.hasher.hash_one(url))
    }

    /// Notes that a write has computed or slept for too long before it asked for anything.
    pub(crate) fn note_timeout(&self) {
        self.has_timed_out.store(true, Ordering::Relaxed);
    }

    pub(crate) fn has_timed_out(&self) -> bool {
        self.has_timed_out.load(Ordering::Relaxed)
    }

    /// Returns `true` for the first caller only, whose dry run is then the one that may open TCP connections.
    pub(crate) fn claim_connection(&self) -> bool {
        !self.has_connected.swap(true, Ordering::Relaxed)
    }
}
