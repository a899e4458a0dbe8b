//! What the dry runs of one provider configuration know about each other, and about the reads of the same run.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bulkhead_model::Diagnostics;
use parking_lot::Mutex;
use tokio::sync::OnceCell;
use url::Url;

use crate::operation_kind::OperationKind;

/// The number of reads that are remembered.
const MAX_SENT_READS: usize = 1 << 20;

/// What one dry run found.
#[derive(Default)]
pub(crate) struct DryRunOutcome {
    pub(crate) denials: Diagnostics,
    /// Whether the write asked to change a file, or was denied one. Another object's write asks for another file.
    pub(crate) is_about_file: bool,
}

/// The outcome of one dry run, which others wait for and repeat.
type SharedOutcome = Arc<OnceCell<DryRunOutcome>>;

/// The state that the dry runs of one provider configuration share.
#[derive(Default)]
pub(crate) struct DryRunState {
    /// A hash of the URL of each request that a read or a plan has sent.
    sent_reads: Mutex<HashSet<u64>>,
    hasher: RandomState,
    has_timed_out: AtomicBool,
    has_connected: AtomicBool,
    /// The resource types and kinds of write for which a Go provider has had a dry run, with its outcome.
    go_dry_runs: Mutex<HashMap<(String, OperationKind), SharedOutcome>>,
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

    /// Returns the cell for the outcome of a Go provider's one dry run of this `kind` of write on this type.
    pub(crate) fn go_dry_run(&self, type_name: &str, kind: OperationKind) -> SharedOutcome {
        self.go_dry_runs.lock().entry((type_name.to_owned(), kind)).or_default().clone()
    }

    /// Returns `true` for the first caller only, whose dry run is then the one that may open TCP connections.
    pub(crate) fn claim_connection(&self) -> bool {
        !self.has_connected.swap(true, Ordering::Relaxed)
    }
}
